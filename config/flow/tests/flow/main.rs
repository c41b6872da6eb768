//! The readers, from text to the model.

mod config_yml;
mod json;
mod links;
mod native;
mod print;
mod secrets;
mod syntax;

use std::path::Path;

use weir_flow::{Finding, Findings, Flow, Severity};

fn read_in(directory: &Path, text: &str) -> (Option<Flow>, Vec<Finding>) {
    let mut findings = Findings::default();
    (weir_flow::parse(text, directory, None, &mut findings), findings.into_sorted())
}

fn read(text: &str) -> (Option<Flow>, Vec<Finding>) {
    read_in(Path::new("."), text)
}

#[track_caller]
fn valid(text: &str) -> Flow {
    let (flow, findings) = read(text);
    assert!(findings.iter().all(|finding| finding.severity != Severity::Error), "{findings:#?}");
    flow.unwrap()
}

/// Expects an error on `line` that says `part`.
#[track_caller]
fn refused(text: &str, line: usize, part: &str) {
    let (_, findings) = read(text);
    let fits = |it: &Finding| it.severity == Severity::Error && it.line == Some(line) && it.message.contains(part);
    assert!(findings.iter().any(fits), "no `{part}` on line {line}: {findings:#?}");
}

/// The properties of the first processor.
fn properties(flow: &Flow) -> Vec<(&str, &str)> {
    flow.processors[0].component.properties.iter().map(|it| (it.name.as_str(), it.value.text.as_str())).collect()
}
