//! The reader of NiFi's formats: `config.yml` in versions 1 to 3, MiNiFi C++'s `config.json`, `flow.json` and flow
//! definitions. They differ little beyond their keys, so the code asks for those of `config.yml` throughout.

mod connections;
mod contexts;
mod evidence;
mod graph;
mod group;
mod keys;
mod processors;
mod remote;
mod reporting;
mod settings;
mod tls;

use std::collections::HashSet;

pub use evidence::format_of;
use keys::{fields, finish};

use crate::cipher::sealed;
use crate::fields::Fields;
use crate::values::{Values, report_faults};
use crate::yaml::Node;
use crate::{Context, Dialect, Findings, Flow, Format, Kind, Origin, Place, Source};

struct Reader<'a, 'b> {
    flow: &'a mut Flow,
    findings: &'a mut Findings,
    values: Values<'b>,
    contexts: contexts::Contexts,
    /// For each group, its parameter context and then those that it inherits.
    lineages: Vec<Vec<String>>,
    graph: graph::Graph,
    /// A group that was added to a flow twice has the same identifiers twice.
    repeated_ids: HashSet<String>,
}

pub fn read(root: &Node, flow: &mut Flow, context: Context, findings: &mut Findings) {
    flow.imported = true;
    let dialect = context.dialect.or(context.home.map(|home| home.dialect()));
    flow.origin = dialect.map_or_else(|| evidence::origin(root), Origin::Known);
    if dialect == Some(Dialect::Native) {
        findings.error(Kind::Dialect, Place::default(), "this is a MiNiFi flow; give `--dialect java` or `cpp`");
    }
    let mut top = fields(root, "a flow", None, findings);
    // The one section of weir's own that an imported flow may have.
    let links = top.entries("links", findings);
    let values = Values::new(flow, context, settings::stated_key(root));
    let contexts = contexts::Contexts::read(&mut top, &values, findings);
    let (lineages, graph, repeated_ids) = (Vec::new(), graph::Graph::default(), evidence::repeated_ids(root));
    let mut reader = Reader { flow, findings, values, contexts, lineages, graph, repeated_ids };
    reader.whole(top);
    reader.graph.flatten(flow, findings);
    flow.links = crate::links::read(links, &flow.processors, findings);
    report_faults(flow, findings);
}

impl Reader<'_, '_> {
    fn whole(&mut self, mut top: Fields) {
        self.settings(&mut top);
        self.implicit_tls(&mut top);
        let (section, tasks) = (top.take("Provenance Reporting"), top.list("Reporting Tasks"));
        let external = top.entries("externalControllerServices", self.findings);
        if self.flow.format == Format::Json {
            let (services, root) = (top.list("Controller Services"), top.take_even_blank("rootGroup"));
            let root = root.map_or(Node::NULL, |entry| &entry.value);
            if root.is_blank() {
                self.findings.error(Kind::Syntax, top.place, "the root group is empty; export the flow again");
            }
            self.flow.name = root.text_of("name").map(str::to_owned);
            let root = fields(root, "the root group", None, self.findings);
            self.group(root, None);
            services.iter().for_each(|node| self.service(node, 0));
            finish(top, self.findings);
        } else {
            self.group(top, None);
        }
        self.reporting(section, tasks);
        self.name_services(external);
        self.apply_installation_tls();
    }

    fn is_cpp(&self) -> bool {
        self.flow.origin == Origin::Known(Dialect::Cpp)
    }
}

/// What a text in one of NiFi's files stands for.
fn source_of(text: &str) -> Source {
    if sealed(text).is_some() { Source::Encrypted(text.to_owned()) } else { Source::Text(text.to_owned()) }
}
