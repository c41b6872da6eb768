//! Reads a flow on a machine that may lack its secrets.

use std::path::Path;

use weir_flow::yaml::{self, Entry, Node, Shape};
use weir_flow::{Findings, Flow, Kind, Place, advice, normalize};

use crate::flow_file::FlowFile;

/// The value of a secret whose file or environment variable is not here.
const ABSENT: &str = "absent-secret";

/// Reads the flow with other values for some of its parameters. Those that it lacks are reported in `strays`.
pub fn read(file: &FlowFile, parameters: &[Entry], findings: &mut Findings, strays: &mut Findings) -> Option<Flow> {
    let text = file.text();
    let text = text.map_err(|cause| findings.error(Kind::Syntax, Place::default(), cause)).ok()?;
    let directory = file.path.parent().unwrap_or(Path::new(""));
    let mut of_tree = Findings::default();
    // Only weir's own format has references to secrets. Its processors are a mapping, and MiNiFi's are a list.
    let tree = yaml::parse(&text, &mut of_tree);
    let Some(mut root) = tree.filter(|root| section(&mut root.clone(), "processors").is_some()) else {
        if let Some(first) = parameters.first() {
            strays.error(Kind::Unsupported, Place::line(first.line), "only a native flow's parameters can be replaced");
        }
        return weir_flow::read(&text, file.context(), findings);
    };
    *findings = of_tree;
    let declared = section(&mut root, "parameters").unwrap_or_default();
    for Entry { key, line, value } in parameters {
        match declared.iter_mut().find(|it| it.key == *key) {
            Some(parameter) => parameter.value.shape = value.shape.clone(),
            None => {
                let advice = advice(key, declared.iter().map(|it| it.key.as_str()), "remove it");
                strays.error(Kind::Wiring, Place::line(*line), format!("the flow has no parameter `{key}`; {advice}"));
            }
        }
    }
    // The names of parameters and components are the user's, and may be `file` or `env`.
    declared.iter_mut().for_each(|parameter| fill_in(&mut parameter.value, directory));
    for key in ["services", "processors"] {
        let components = section(&mut root, key).unwrap_or_default();
        components.iter_mut().for_each(|component| fill_in_below(&mut component.value, directory));
    }
    let mut flow = Flow { directory: directory.to_owned(), ..Flow::default() };
    weir_flow::read_native(&root, &mut flow, file.dialect, findings);
    Some(flow)
}

fn section<'a>(root: &'a mut Node, key: &str) -> Option<&'a mut [Entry]> {
    let Shape::Map(entries) = &mut root.shape else { return None };
    match &mut entries.iter_mut().find(|entry| normalize(&entry.key) == key)?.value.shape {
        Shape::Map(entries) => Some(entries),
        _ => None,
    }
}

fn fill_in(node: &mut Node, directory: &Path) {
    let is_absent = matches!(&node.shape, Shape::Map(entries) if match &entries[..] {
        [Entry { key, value: Node { shape: Shape::Text(name), .. }, .. }] => match key.as_str() {
            "file" => std::fs::File::open(directory.join(name)).is_err(),
            "env" => std::env::var(name).is_err(),
            _ => false,
        },
        _ => false,
    });
    if is_absent { node.shape = Shape::Text(ABSENT.to_owned()) } else { fill_in_below(node, directory) }
}

fn fill_in_below(node: &mut Node, directory: &Path) {
    let Shape::Map(entries) = &mut node.shape else { return };
    for Entry { key, value, .. } in entries {
        if key == "dynamic" { fill_in_below(value, directory) } else { fill_in(value, directory) }
    }
}
