//! Only what a sink sends can be limited.

use weir_flow::{Findings, Flow, Kind, Place};

use super::nodes::Draft;

/// Call it for a flow without other errors: the shape of a processor is known only if it could be built.
pub fn check(flow: &Flow, drafts: &[Option<Draft>], findings: &mut Findings) {
    for link in &flow.links {
        for (processor, draft) in link.sinks.iter().map(|&sink| (&flow.processors[sink], &drafts[sink])) {
            if !processor.disabled && draft.as_ref().is_some_and(|draft| !draft.is_sink) {
                let message = format!("`{}` is not a sink; remove it from `sinks`", processor.component.name);
                findings.error(Kind::Wiring, Place::new(&link.name, link.line), message);
            }
        }
    }
}
