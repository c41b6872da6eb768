//! The reader of MiNiFi's `config.yml`, versions 1 to 3, for the Java and the C++ agent.

mod contexts;
mod evidence;
mod graph;
mod group;
mod remote;
mod settings;

use crate::fields::Fields;
use crate::yaml::Node;
use crate::{Dialect, Findings, Flow, Kind, Origin, Place, Severity};

/// Any of these at the top marks a file as MiNiFi's.
pub const MARKERS: &[&str] = &["Flow Controller", "MiNiFi Config Version", "Connections"];

pub fn read(root: &Node, flow: &mut Flow, dialect: Option<Dialect>, findings: &mut Findings) {
    flow.imported = true;
    flow.origin = dialect.map_or_else(|| evidence::origin(root), Origin::Known);
    if dialect == Some(Dialect::Native) {
        findings.error(Kind::Dialect, Place::default(), "this is a MiNiFi flow; give `--dialect java` or `cpp`");
    }
    let mut top = Fields::of(root, "a flow", None, findings);
    settings::read(&mut top, flow, findings);
    let contexts = contexts::Contexts::read(&mut top, findings);
    let mut reader = group::Reader { flow, findings, contexts, graph: graph::Graph::default() };
    reader.group(top, None);
    reader.graph.flatten(flow, findings);
}

/// MiNiFi skips keys that it does not know, so they only earn a warning.
fn finish(mut fields: Fields, findings: &mut Findings) {
    fields.skip(&["comment", "comments", "description"]);
    fields.finish(Severity::Warning, findings);
}

fn unsupported(place: Place, what: &str, instead: &str, findings: &mut Findings) {
    findings.error(Kind::Unsupported, place, format!("weir does not support {what}; {instead}"));
}

/// Whether `text` is usable; a value that the agent encrypted is reported.
fn is_clear_text(key: &str, text: &str, place: Place, findings: &mut Findings) -> bool {
    let encrypted = text.starts_with("enc{") && text.ends_with('}');
    if encrypted {
        unsupported(place, "encrypted `enc{}` values", &format!("give `{key}` in plain text"), findings);
    }
    !encrypted
}
