//! Reporting tasks. The one for provenance becomes a `ReportProvenance` that feeds a `PutSiteToSite`.

use super::graph::Role;
use super::group::{made_up, make_id_unique};
use super::remote::{COMPRESSION, Keys, SENDER, TLS, set_default, site_processor};
use super::{Reader, fields, finish};
use crate::names::is_alike;
use crate::yaml::{Entry, Node, Shape};
use crate::{Component, Connection, Kind, Output, Place, Priority, Processor, Property, without_package};

const TASK: &str = "SiteToSiteProvenanceReportingTask";
const REPORTER: &str = "ReportProvenance";
const SECTION: &str = "Provenance Reporting";
/// During an outage, reports must not take the room of the data that they describe.
const MAX_QUEUED_BYTES: u64 = 10 << 20;

/// The keys of the section, in the shapes of both agents.
const SECTION_TO_REPORTER: &Keys = &[("batch size", "Batch Size"), ("originating url", "Instance URL")];
const SECTION_TO_SENDER: &Keys = &[
    ("destination url", "URL"),
    ("url", "URL"),
    ("port name", "Port"),
    ("port uuid", "Port"),
    ("use compression", COMPRESSION),
    ("timeout", "Timeout"),
    ("transport protocol", "Transport Protocol"),
];
/// The same settings in the Java agent's `bootstrap.conf`, after `nifi.minifi.provenance.reporting.`.
const BOOTSTRAP_TO_SECTION: &Keys = &[
    ("destination.url", "destination url"),
    ("input.port.name", "port name"),
    ("instance.url", "originating url"),
    ("compress.events", "use compression"),
    ("communications.timeout", "timeout"),
    ("batch.size", "batch size"),
    ("scheduling.strategy", "scheduling strategy"),
    ("scheduling.period", "scheduling period"),
];
const TASK_TO_SENDER: &Keys = &[
    ("Destination URL", "URL"),
    ("Input Port Name", "Port"),
    (TLS, TLS),
    ("Compress Events", COMPRESSION),
    ("Communications Timeout", "Timeout"),
    ("Transport Protocol", "Transport Protocol"),
    ("s2s-transport-protocol", "Transport Protocol"),
    ("s2s-http-proxy-hostname", "Proxy Host"),
    ("s2s-http-proxy-port", "Proxy Port"),
    ("s2s-http-proxy-username", "Proxy User"),
    ("s2s-http-proxy-password", "Proxy Password"),
    ("Proxy Configuration Service", "Proxy Configuration Service"),
];

impl Reader<'_, '_> {
    pub fn reporting(&mut self, section: Option<&Entry>, tasks: &[Node]) {
        // The Java agent's generated flow already has the task of its `bootstrap.conf`.
        let is_generated = |task: &Node| task.text_of("identifier") == Some("generated-s2s-provenance-reporting-task");
        let of_installation = self.section_of_installation().filter(|_| !tasks.iter().any(is_generated));
        if let Some(node) = of_installation.as_ref().or(section.map(|entry| &entry.value)) {
            self.section(node);
        }
        tasks.iter().for_each(|node| self.task(node));
    }

    fn section_of_installation(&self) -> Option<Node> {
        let setting = |key| self.values.context.home?.get(&format!("nifi.minifi.provenance.reporting.{key}"));
        setting("destination.url")?;
        let transport = (self.flow.format == crate::Format::Json).then_some(("transport protocol", "HTTP"));
        let pairs = BOOTSTRAP_TO_SECTION.iter().filter_map(|&(key, name)| Some((name, setting(key)?))).chain(transport);
        let entry = |(key, text): (&str, &str)| Entry {
            key: key.to_owned(),
            line: 0,
            value: Node { line: 0, shape: Shape::Text(text.to_owned()) },
        };
        Some(Node { line: 0, shape: Shape::Map(pairs.map(entry).collect()) })
    }

    fn section(&mut self, node: &Node) {
        let mut fields = fields(node, "`Provenance Reporting`", Some(SECTION), self.findings);
        let mut reporter = made_up(SECTION, SECTION, REPORTER, node.line, 0);
        let mut sender = sender_of(&reporter);
        self.copy(&mut fields, SECTION_TO_REPORTER, &mut reporter);
        self.copy(&mut fields, SECTION_TO_SENDER, &mut sender);
        let [host, port] = ["host", "port"].map(|key| fields.text(key, self.findings));
        let url = host.zip(port).map(|(host, port)| format!("http://{}:{}/nifi", host.value, port.value));
        set_default(&mut sender, "URL", url.as_deref());
        let reporter = self.scheduled(reporter, node, &mut fields);
        finish(fields, self.findings);
        self.report(reporter, sender);
    }

    fn task(&mut self, node: &Node) {
        let class = node.text_of("class").or(node.text_of("type")).map_or("", without_package);
        if class != TASK {
            let place = Place { component: node.text_of("name"), line: Some(node.line) };
            let message = format!("the reporting task {class} does not run; `weir status` shows the agent's figures");
            return self.findings.warning(Kind::Unsupported, place, message);
        }
        let mut fields = fields(node, "a reporting task", None, self.findings);
        let (mut reporter, _) = self.component(&mut fields, 0);
        REPORTER.clone_into(&mut reporter.type_name);
        let mut sender = sender_of(&reporter);
        for property in std::mem::take(&mut reporter.properties) {
            let Some(&(_, name)) = TASK_TO_SENDER.iter().find(|(key, _)| is_alike(key, &property.name)) else {
                reporter.properties.push(property);
                continue;
            };
            sender.properties.retain(|other| other.name != name);
            sender.properties.push(Property { name: name.to_owned(), ..property });
        }
        let reporter = self.scheduled(reporter, node, &mut fields);
        fields.skip(&["annotation data"]);
        finish(fields, self.findings);
        self.report(reporter, sender);
    }

    fn report(&mut self, reporter: Processor, mut sender: Component) {
        set_default(&mut sender, COMPRESSION, (!self.is_cpp()).then_some("true"));
        let (first, line) = (self.flow.processors.len(), sender.line);
        let sender = Processor { disabled: reporter.disabled, ..site_processor(sender) };
        for mut processor in [reporter, sender] {
            make_id_unique(&mut processor.component, false, |id| self.graph.has_id(id), self.findings);
            self.graph.add(&processor.component.id, "", 0, Role::Processor(self.flow.processors.len()));
            self.flow.processors.push(processor);
        }
        self.flow.connections.push(Connection {
            line,
            from: vec![Output { processor: first, relationship: Some("success".to_owned()), line }],
            to: Some(first + 1),
            priority: Priority::Low,
            max_size: Some(MAX_QUEUED_BYTES),
            ..Connection::default()
        });
    }
}

fn sender_of(Component { id, name, line, .. }: &Component) -> Component {
    made_up(&format!("{id} sender"), &format!("{name} sender"), SENDER, *line, 0)
}
