//! Process groups and their members.

use std::time::Duration;

use super::contexts::Contexts;
use super::graph::{End, Graph, Link, Role};
use super::{finish, is_clear_text, unsupported};
use crate::fields::{self, Fields, boolean, count, one_of, parallelism};
use crate::parameters::substitute;
use crate::yaml::{Entry, Node, Shape};
use crate::{
    Component, Connection, Dialect, Findings, Flow, Group, Kind, Located, Origin, Place, Prioritizer, Processor,
    Property, Schedule, parse_duration, parse_size, without_package,
};

/// The period of a MiNiFi C++ processor that gives none.
const DEFAULT_PERIOD: Duration = Duration::from_secs(1);

pub struct Reader<'a> {
    pub flow: &'a mut Flow,
    pub findings: &'a mut Findings,
    pub contexts: Contexts,
    pub graph: Graph,
}

#[derive(Clone, Copy)]
enum Strategy {
    Timer,
    Event,
    Cron,
}

impl Reader<'_> {
    pub fn group(&mut self, mut fields: Fields, parent: Option<usize>) {
        let group = self.flow.groups.len();
        let context = fields.text("Parameter Context Name", self.findings);
        let parameters = context.map(|name| self.contexts.resolve(name, self.findings)).unwrap_or_default();
        self.flow.groups.push(Group { parent, parameters });
        for node in fields.list("Controller Services") {
            self.service(node, group);
        }
        for node in fields.list("Processors") {
            self.processor(node, group);
        }
        for list in ["Funnels", "Input Ports", "Output Ports"] {
            self.junctions(fields.list(list), group);
        }
        let connections = fields.list("Connections");
        for list in ["Remote Process Groups", "Remote Processing Groups"] {
            for node in fields.list(list) {
                self.remote_group(node, group, connections);
            }
        }
        for node in connections {
            self.connection(node, group);
        }
        for node in fields.list("Process Groups") {
            let mut child = Fields::of(node, "a process group", None, self.findings);
            child.skip(&["id", "name", "version"]);
            self.group(child, Some(group));
        }
        finish(fields, self.findings);
    }

    fn service(&mut self, node: &Node, group: usize) {
        let mut fields = Fields::of(node, "a controller service", None, self.findings);
        let (mut service, has_id) = self.component(&mut fields, group);
        self.flow.services.retain(|other| !(other.implicit && other.id == service.id));
        make_id_unique(&mut service, has_id, |id| self.flow.services.iter().any(|it| it.id == id), self.findings);
        finish(fields, self.findings);
        self.flow.services.push(service);
    }

    fn processor(&mut self, node: &Node, group: usize) {
        let mut fields = Fields::of(node, "a processor", None, self.findings);
        let (mut component, has_id) = self.component(&mut fields, group);
        make_id_unique(&mut component, has_id, |id| self.graph.has_id(id), self.findings);
        self.graph.add(&component.id, &component.name, group, Role::Processor(self.flow.processors.len()));
        if let Some(entry) = fields.take("annotation data") {
            let what = "`annotation data` (UpdateAttribute's advanced rules)";
            unsupported(fields.place.at(entry.line), what, "write the rules with `ifElse`", self.findings);
        }
        // Every run takes a batch, and faults always reach the log.
        fields.skip(&["run duration nanos", "bulletin level"]);
        let processor = Processor {
            component,
            schedule: self.schedule(&mut fields),
            tasks: fields.value("max concurrent tasks", parallelism, self.findings),
            penalty: fields.value("penalization period", parse_duration, self.findings),
            yield_period: fields.value("yield period", parse_duration, self.findings),
            retry: None,
            dropped: fields.texts("auto-terminated relationships list", self.findings),
        };
        finish(fields, self.findings);
        self.flow.processors.push(processor);
    }

    fn schedule(&mut self, fields: &mut Fields) -> Option<Located<Schedule>> {
        const PERIOD: &str = "scheduling period";
        let strategy = |text: &str| {
            let (event, cron) = (("EVENT_DRIVEN", Strategy::Event), ("CRON_DRIVEN", Strategy::Cron));
            one_of(text, &[("TIMER_DRIVEN", Strategy::Timer), event, cron])
        };
        let strategy = fields.located("scheduling strategy", strategy, self.findings);
        match strategy.unwrap_or(Located { value: Strategy::Timer, line: fields.line }) {
            Located { value: Strategy::Event, line } => {
                fields.skip(&[PERIOD]);
                Some(Located { value: Schedule::OnInput, line })
            }
            Located { value: Strategy::Cron, .. } => {
                let Located { value, line } = fields.required(PERIOD, self.findings)?;
                Some(Located { value: Schedule::Cron(value.to_owned()), line })
            }
            Located { value: Strategy::Timer, line } => fields
                .located(PERIOD, |text| parse_duration(text).map(Schedule::Every), self.findings)
                .or(Some(Located { value: Schedule::Every(DEFAULT_PERIOD), line })),
        }
    }

    /// Reads what processors and services share, and tells whether the file gave an id.
    fn component(&mut self, fields: &mut Fields, group: usize) -> (Component, bool) {
        let [id, name, class, kind] = ["id", "name", "class", "type"].map(|key| fields.text(key, self.findings));
        let class = class.or(kind).unwrap_or(Located { value: "", line: fields.line });
        let name = name.map_or(without_package(class.value), |name| name.value);
        fields.place.component = Some(name).filter(|name| !name.is_empty());
        if class.value.is_empty() {
            self.findings.error(Kind::InvalidValue, fields.place, "`class` is missing; add it");
        }
        let mut component = Component {
            id: id.as_ref().map_or(name, |id| id.value).to_owned(),
            name: name.to_owned(),
            line: fields.line,
            group,
            type_name: class.value.to_owned(),
            type_line: class.line,
            ..Component::default()
        };
        for entry in fields.entries("Properties", self.findings) {
            if !matches!(entry.value.shape, Shape::Null) {
                let property = self.property(entry, group, fields.place.at(entry.line));
                component.incomplete |= property.is_none();
                component.properties.extend(property);
            }
        }
        (component, id.is_some())
    }

    pub fn property(&mut self, Entry { key, line, value }: &Entry, group: usize, place: Place) -> Option<Property> {
        let text = match &value.shape {
            Shape::Text(text) => text.as_str(),
            Shape::List(items) if items.len() == 1 => {
                Fields::of(&items[0], "a listed value", place.component, self.findings)
                    .verbatim("value", self.findings)?
            }
            Shape::List(_) => {
                unsupported(place, "a list as the value of a property", &format!("give `{key}` once"), self.findings);
                return None;
            }
            _ => fields::text(value, key, place, self.findings)?.value,
        };
        is_clear_text(key, text, place, self.findings).then_some(())?;
        let value =
            substitute(text, &self.flow.groups[group].parameters, self.flow.origin == Origin::Known(Dialect::Cpp));
        let value = value.map_err(|cause| self.findings.error(Kind::InvalidValue, place, format!("`{key}`: {cause}")));
        Some(Property { name: key.clone(), line: *line, value: value.ok()?, dynamic: false })
    }

    fn junctions(&mut self, nodes: &[Node], group: usize) {
        for node in nodes {
            let mut fields = Fields::of(node, "a funnel or port", None, self.findings);
            let [id, name] = ["id", "name"].map(|key| fields.text(key, self.findings).map_or("", |text| text.value));
            if self.graph.has_id(id) {
                self.findings.error(Kind::Wiring, fields.place, repeated_id(id));
            }
            self.graph.add(id, name, group, Role::Junction);
        }
    }

    fn connection(&mut self, node: &Node, group: usize) {
        let findings = &mut *self.findings;
        let mut fields = Fields::of(node, "a connection", None, findings);
        fields.place.component = fields.text("name", findings).map(|name| name.value);
        let mut end = |id_key, name_key| {
            let (id, name) = (fields.text(id_key, findings), fields.text(name_key, findings));
            let may_be_name = id.is_none();
            let end = id.or(name).map(|it| End { reference: it.value.to_owned(), may_be_name, line: it.line });
            if end.is_none() {
                let message = format!("the connection has a loose end; give `{id_key}` or `{name_key}`");
                findings.error(Kind::Wiring, fields.place, message);
            }
            end
        };
        let (source, destination) = (end("source id", "source name"), end("destination id", "destination name"));
        let (several, one) = ("source relationship names", "source relationship name");
        let (several, one) = (fields.texts(several, findings), fields.texts(one, findings));
        let connection = Connection {
            id: fields.text("id", findings).map(|id| id.value.to_owned()),
            line: fields.line,
            expiration: fields.located("flowfile expiration", parse_duration, findings),
            prioritizers: Vec::from_iter(fields.value("queue prioritizer class", Prioritizer::parse, findings)),
            max_count: fields.value("max work queue size", count, findings),
            max_size: fields.value("max work queue data size", parse_size, findings),
            drop_empty: fields.value("drop empty", boolean, findings).unwrap_or(false),
            ..Connection::default()
        };
        fields.skip(&["swap threshold", "destination relationship name"]);
        let relationships = if several.is_empty() { one } else { several };
        let name = fields.place.component.map(str::to_owned);
        self.graph.links.push(Link { name, group, source, relationships, destination, connection });
        finish(fields, findings);
    }
}

/// Numbers the namesakes among components that have no id of their own.
pub fn make_id_unique(
    component: &mut Component,
    has_id: bool,
    is_taken: impl Fn(&str) -> bool,
    findings: &mut Findings,
) {
    if has_id && is_taken(&component.id) {
        findings.error(Kind::Wiring, component.place(), repeated_id(&component.id));
    }
    let base = component.id.clone();
    let mut number = 1;
    while is_taken(&component.id) {
        number += 1;
        component.id = format!("{base} ({number})");
    }
}

fn repeated_id(id: &str) -> String {
    format!("the id `{id}` is used twice; give each component its own")
}
