//! Telling from a file's keys which format it has, and which agent and release it was written for.

use std::collections::HashSet;

use super::settings::JAVA_SECTIONS;
use crate::cipher::{is_secret_box, sealed};
use crate::yaml::{Node, Shape};
use crate::{Dialect, Format, Origin};

const CPP_PACKAGE: &str = "org.apache.nifi.minifi";

pub fn format_of(root: &Node) -> Format {
    let Shape::Map(entries) = &root.shape else { return Format::Native };
    let has_any = |keys: &[&str]| entries.iter().any(|entry| keys.contains(&&*entry.key));
    if has_any(&["rootGroup", "flowContents"]) {
        Format::Json
    } else if has_any(&["Flow Controller", "MiNiFi Config Version", "Connections"]) {
        Format::ConfigYml
    } else {
        Format::Native
    }
}

/// MiNiFi C++ loads the Java agent's files, but not the other way round: of those, only C++ can be proved.
pub fn origin(root: &Node) -> Origin {
    if root.get("flowContents").is_some() {
        return Origin::Known(Dialect::Java);
    }
    let (is_cpp, looks_java) = match root.get("rootGroup") {
        Some(group) => {
            let is_sparse = root.get("encodingVersion").or(group.get("componentType")).is_none();
            (is_sparse || any_group(group, &has_cpp_type), true)
        }
        None => {
            let has_ids = root.text_of("MiNiFi Config Version").is_some_and(|version| version != "1");
            let has_parameters = root.get("Parameter Contexts").or(root.get("Parameter Providers")).is_some();
            let is_cpp = has_parameters || any_group(root, &|it| has_cpp_type(it) || has_cpp_keys(it, has_ids));
            (is_cpp, JAVA_SECTIONS.iter().chain(&["Core Properties"]).any(|section| root.get(section).is_some()))
        }
    };
    match () {
        () if is_cpp || has_cpp_secret(root) => Origin::Known(Dialect::Cpp),
        () if looks_java => Origin::LikelyJava,
        () => Origin::Unknown,
    }
}

fn any_group(group: &Node, test: &dyn Fn(&Node) -> bool) -> bool {
    test(group) || group.list_of("Process Groups").iter().any(|child| any_group(child, test))
}

fn has_cpp_type(group: &Node) -> bool {
    group.list_of("Processors").iter().chain(group.list_of("Controller Services")).any(|component| {
        let class = component.text_of("class").or(component.text_of("type"));
        class.is_some_and(|class| !class.contains('.') || class.starts_with(CPP_PACKAGE))
            || bundle(component, "artifact").is_some_and(|it| it.starts_with("minifi-") && !it.ends_with("-nar"))
    })
}

/// Whether a group of a `config.yml` has anything that the Java agent would refuse, or that only MiNiFi C++ reads.
fn has_cpp_keys(group: &Node, has_ids: bool) -> bool {
    let has_any = |node: &Node, keys: &[&str]| keys.iter().any(|key| node.get(key).is_some());
    group.list_of("Processors").iter().any(|processor| {
        has_any(processor, &["type", "bulletin level"])
            || ["scheduling strategy", "scheduling period"].iter().any(|key| processor.get(key).is_none())
    }) || group.list_of("Controller Services").iter().any(|service| has_any(service, &["class"]))
        || group.list_of("Connections").iter().any(|connection| {
            has_any(connection, &["drop empty", "swap threshold"]) || (!has_ids && has_any(connection, &["source id"]))
        })
}

fn has_cpp_secret(node: &Node) -> bool {
    match &node.shape {
        Shape::Null => false,
        Shape::Text(text) => sealed(text).is_some_and(is_secret_box),
        Shape::List(items) => items.iter().any(has_cpp_secret),
        Shape::Map(entries) => entries.iter().any(|entry| has_cpp_secret(&entry.value)),
    }
}

/// Whether a component of a JSON flow comes from NiFi 1, whose cron is Quartz's.
pub fn is_from_nifi_1(component: &Node) -> bool {
    bundle(component, "version").is_some_and(|version| version.starts_with("1."))
}

fn bundle<'a>(component: &'a Node, key: &str) -> Option<&'a str> {
    component.get("bundle")?.text_of(key)
}

/// The identifiers that several components share.
pub fn repeated_ids(root: &Node) -> HashSet<String> {
    let (mut seen, mut repeated) = (HashSet::new(), HashSet::new());
    let mut pending = Vec::from_iter(root.get("rootGroup").or(root.get("flowContents")));
    while let Some(node) = pending.pop() {
        repeated.extend(node.text_of("identifier").filter(|id| !seen.insert(*id)).map(str::to_owned));
        let Shape::Map(entries) = &node.shape else { continue };
        let lists = entries.iter().filter(|entry| matches!(entry.value.shape, Shape::List(_)));
        pending.extend(lists.flat_map(|entry| entry.value.items()));
    }
    repeated
}
