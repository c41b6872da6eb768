//! Turns a flow into a [`Plan`], or says what is wrong with it. Nothing here touches the network.

mod catalog;
mod components;
mod dialect;
mod digests;
mod nodes;
mod redact;
mod routes;
mod wiring;

use std::collections::BTreeMap;
use std::path::Path;

pub use catalog::{Catalog, LeftOut, is_service, native_name};
pub use redact::redact;
use weir_flow::{Dialect, Finding, Findings, Flow};

use crate::plan::{Plan, Settings};

/// The verdict on a flow.
#[derive(Default)]
pub struct Checked {
    /// Present unless a finding is an error.
    pub plan: Option<Plan>,
    /// In the order of the file.
    pub findings: Vec<Finding>,
    /// The outputs that each processor of a known type uses, by its id, even if the flow has errors.
    pub outputs: BTreeMap<String, Vec<String>>,
}

/// Reads and checks a flow in any format. Its secret files are found relative to `directory`, and `dialect`
/// overrides what the text says or suggests.
pub fn check(text: &str, directory: &Path, dialect: Option<Dialect>, catalog: &Catalog) -> Checked {
    let mut findings = Findings::default();
    match weir_flow::parse(text, directory, dialect, &mut findings) {
        Some(flow) => check_parsed(&flow, findings, catalog),
        None => Checked { findings: findings.into_sorted(), ..Checked::default() },
    }
}

/// Like [`check`], for a flow that has been read, with what reading it has found.
pub fn check_parsed(flow: &Flow, mut findings: Findings, catalog: &Catalog) -> Checked {
    let mut outputs = BTreeMap::new();
    let plan = plan(flow, catalog, &mut findings, &mut outputs);
    Checked { plan, findings: findings.into_sorted(), outputs }
}

fn plan(
    flow: &Flow,
    catalog: &Catalog,
    findings: &mut Findings,
    outputs: &mut BTreeMap<String, Vec<String>>,
) -> Option<Plan> {
    let dialect = dialect::decide(flow, catalog, findings);
    let mut builder = components::Builder::new(flow, catalog, dialect, findings);
    builder.services();
    let mut drafts: Vec<_> = (0..flow.processors.len()).map(|index| nodes::draft(&mut builder, index)).collect();
    for (processor, draft) in flow.processors.iter().zip(&drafts) {
        let used = draft.iter().flat_map(|draft| &draft.routes.all).filter(|route| route.is_used);
        outputs.insert(processor.component.id.clone(), used.map(|route| route.output.name.clone()).collect());
    }
    let components::Builder { digests, secrets, .. } = builder;
    let connections = wiring::connect(flow, dialect, &mut drafts, findings);
    if findings.errors() > 0 {
        return None;
    }
    let defaults = Settings::default();
    let settings = Settings {
        quota: flow.agent.quota,
        dead_letter_quota: flow.agent.dead_letter_quota,
        threads: flow.agent.threads.unwrap_or(defaults.threads),
        stop_timeout: flow.agent.stop_timeout.unwrap_or(defaults.stop_timeout),
    };
    let nodes = drafts.into_iter().map(|draft| draft.map(nodes::Draft::finish)).collect::<Option<_>>()?;
    Some(Plan { settings, nodes, connections, services: digests.services, secrets })
}
