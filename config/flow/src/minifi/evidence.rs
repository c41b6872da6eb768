//! Telling from a file's keys which MiNiFi agent it was written for.

use super::settings::JAVA_SECTIONS;
use crate::yaml::{Node, Shape};
use crate::{Dialect, Origin};

/// MiNiFi C++ loads the Java agent's files, but not the other way round: only C++ can be proved.
pub fn origin(root: &Node) -> Origin {
    let has_ids = text(root, "MiNiFi Config Version").is_some_and(|version| version != "1");
    if get(root, "Parameter Contexts").or(get(root, "Parameter Providers")).is_some() || needs_cpp(root, has_ids) {
        Origin::Known(Dialect::Cpp)
    } else if JAVA_SECTIONS.iter().chain(&["Core Properties"]).any(|section| get(root, section).is_some()) {
        Origin::LikelyJava
    } else {
        Origin::Unknown
    }
}

/// Whether a group has anything that the Java agent would refuse, or that only MiNiFi C++ reads.
fn needs_cpp(group: &Node, has_ids: bool) -> bool {
    let any = |list, test: &dyn Fn(&Node) -> bool| get(group, list).is_some_and(|list| list.items().iter().any(test));
    let is_cpp_class = |class: &str| !class.contains('.') || class.starts_with("org.apache.nifi.minifi.");
    any("Processors", &|processor| {
        text(processor, "class").is_some_and(is_cpp_class)
            || ["type", "bulletin level"].iter().any(|key| get(processor, key).is_some())
            || ["scheduling strategy", "scheduling period"].iter().any(|key| get(processor, key).is_none())
    }) || any("Controller Services", &|service| {
        get(service, "class").is_some() || text(service, "type").is_some_and(is_cpp_class)
    }) || any("Connections", &|connection| {
        ["drop empty", "swap threshold"].iter().any(|key| get(connection, key).is_some())
            || (!has_ids && get(connection, "source id").is_some())
    }) || any("Process Groups", &|child| needs_cpp(child, has_ids))
}

fn get<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    let Shape::Map(entries) = &node.shape else { return None };
    entries.iter().find(|entry| entry.key.eq_ignore_ascii_case(key)).map(|it| &it.value).filter(|it| !it.is_blank())
}

fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    if let Shape::Text(text) = &get(node, key)?.shape { Some(text) } else { None }
}
