//! Turns a flow into a [`Plan`], or says what is wrong with it. Nothing here touches the network.

mod catalog;
mod components;
mod convert;
mod dialect;
mod digests;
mod disabled;
mod links;
mod nodes;
mod redact;
mod routes;
mod wiring;

use std::collections::BTreeMap;
use std::path::Path;

pub use catalog::{Catalog, LeftOut, is_service, native_key, native_name};
pub use convert::convert;
pub use redact::redact;
use weir_flow::{Component, Context, Dialect, Finding, Findings, Flow, Origin, without_package};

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
    /// The processors and services of an imported flow, for a report on each.
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: String,
    pub type_name: String,
    pub line: usize,
    /// A disabled processor, or a service that nothing uses.
    pub is_idle: bool,
    /// The members that are its services.
    pub services: Vec<usize>,
}

/// Reads and checks a flow in any format. Its secret files are found relative to `directory`, and `dialect`
/// overrides what the text says or suggests.
pub fn check(text: &str, directory: &Path, dialect: Option<Dialect>, catalog: &Catalog) -> Checked {
    check_with(text, Context { dialect, ..Context::new(directory) }, catalog)
}

/// Like [`check`], with all that a flow may be read with: a MiNiFi installation, a key, assets.
pub fn check_with(text: &str, context: Context, catalog: &Catalog) -> Checked {
    match read(text, context, catalog) {
        (Some(flow), findings) => check_parsed(&flow, findings, catalog),
        (None, findings) => Checked { findings: findings.into_sorted(), ..Checked::default() },
    }
}

/// Reads a flow, and once more if only its types show it to be for MiNiFi C++, which reads a file differently.
fn read(text: &str, context: Context, catalog: &Catalog) -> (Option<Flow>, Findings) {
    let (mut findings, mut verdict) = (Findings::default(), Findings::default());
    let flow = weir_flow::read(text, context, &mut findings);
    let open = flow.as_ref().filter(|flow| !matches!(flow.origin, Origin::Known(_)));
    if open.and_then(|flow| dialect::shown(flow, catalog, &mut verdict)) == Some(Dialect::Cpp) {
        return (weir_flow::read(text, Context { dialect: Some(Dialect::Cpp), ..context }, &mut verdict), verdict);
    }
    (flow, findings)
}

fn members(flow: &Flow) -> Vec<Member> {
    let processors = flow.processors.iter().map(|processor| (&processor.component, processor.disabled));
    let services = flow.services.iter().zip(flow.services_in_use(false)).map(|(it, is_used)| (it, !is_used));
    let member = |(component, is_idle): (&Component, bool)| Member {
        name: component.name.clone(),
        type_name: without_package(&component.type_name).to_owned(),
        line: component.line,
        is_idle,
        services: flow.services_of(component).map(|service| flow.processors.len() + service).collect(),
    };
    processors.chain(services).map(member).collect()
}

/// Like [`check`], for a flow that has been read, with what reading it has found.
pub fn check_parsed(flow: &Flow, mut findings: Findings, catalog: &Catalog) -> Checked {
    let mut outputs = BTreeMap::new();
    let plan = plan(flow, catalog, &mut findings, &mut outputs);
    let members = if flow.imported { members(flow) } else { Vec::new() };
    Checked { plan, findings: findings.into_sorted(), outputs, members }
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
    let components::Builder { digests, secrets, companions, .. } = builder;
    let connections = wiring::connect(flow, dialect, &mut drafts, findings);
    if findings.errors() == 0 {
        links::check(flow, &drafts, findings);
    }
    if findings.errors() > 0 {
        return None;
    }
    let defaults = Settings::default();
    let settings = Settings {
        quota: flow.agent.quota,
        dead_letter_quota: flow.agent.dead_letter_quota,
        flash_budget: flow.agent.flash_budget,
        threads: flow.agent.threads.unwrap_or(defaults.threads),
        stop_timeout: flow.agent.stop_timeout.unwrap_or(defaults.stop_timeout),
    };
    let mut nodes: Vec<_> = drafts.into_iter().map(|draft| draft.map(nodes::Draft::finish)).collect::<Option<_>>()?;
    nodes.extend(companions);
    Some(Plan { settings, nodes, connections, links: flow.links.clone(), services: digests.services, secrets })
}
