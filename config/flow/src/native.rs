//! The reader of weir's own YAML. `print` writes what this reads.

use std::collections::HashMap;

use crate::fields::{self, Fields, boolean, count, one_of, parallelism};
use crate::parameters::is_name_character;
use crate::values::{Values, file_source, read_variable_files, report_faults};
use crate::yaml::{Entry, Node, Shape};
use crate::{
    AgentSettings, Backoff, Component, Connection, Context, Dialect, Findings, Flow, Group, Kind, Located, Order,
    Origin, Output, Place, Prioritizer, Priority, Processor, Property, Retry, Schedule, Severity, Source, Value,
    advice, parse_duration, parse_size,
};

/// The keys of a processor that are not properties.
pub const PROCESSOR_KEYS: &[&str] = &[
    "type",
    "from",
    "dynamic",
    "drop",
    "schedule",
    "tasks",
    "penalty",
    "yield",
    "retry",
    "id",
    "process_group",
    "disabled",
    "dead_end",
];
/// The keys of a service that are not properties.
pub const SERVICE_KEYS: &[&str] = &["type", "dynamic", "id", "process_group"];

pub fn read(root: &Node, flow: &mut Flow, context: Context, findings: &mut Findings) {
    let mut top = Fields::of(root, "a flow", None, findings);
    flow.name = top.text("name", findings).map(|name| name.value.to_owned());
    flow.imported = top.value("imported", boolean, findings).unwrap_or(false);
    let stated = context.dialect.or(top.value("dialect", str::parse, findings));
    flow.origin = match stated {
        None if flow.imported => context.home.map_or(Origin::Unknown, |home| Origin::Known(home.dialect())),
        stated => Origin::Known(stated.unwrap_or_default()),
    };
    if let Some(section) = top.section("agent", findings) {
        flow.agent = agent_settings(section, findings);
    }
    let key = top.take("secrets_key").and_then(|entry| source(entry, context, Place::line(entry.line), findings));
    let files = top.texts("variable_files", findings);
    flow.variable_files = files.iter().map(|file| file.value.clone()).collect();
    read_variable_files(flow, context, files.first().map_or(0, |file| file.line), findings);
    let mut reader = Reader { values: Values::new(flow, context, key), flow, findings };
    reader.group("", &mut top);
    for Entry { key, value, .. } in top.entries("process_groups", reader.findings) {
        let mut fields = Fields::of(value, "a process group", None, reader.findings);
        reader.group(key, &mut fields);
        fields.finish(Severity::Error, reader.findings);
    }
    for entry in top.entries("services", reader.findings) {
        reader.service(&entry.key, entry, 0);
    }
    let processors = top.entries("processors", reader.findings);
    let indexes = processors.iter().enumerate().map(|(index, entry)| (entry.key.as_str(), index)).collect();
    for entry in processors {
        reader.processor(entry, &indexes);
    }
    flow.links = crate::links::read(top.entries("links", findings), &flow.processors, findings);
    top.finish(Severity::Error, findings);
    report_faults(flow, findings);
    // An empty file is more often a failed copy than a wish to stop.
    if processors.is_empty() && !flow.imported && findings.errors() == 0 {
        findings.error(Kind::Syntax, Place::default(), "the flow has no processors; list them under `processors`");
    }
}

fn agent_settings(mut fields: Fields, findings: &mut Findings) -> AgentSettings {
    fn quota(text: &str) -> Result<u64, String> {
        parse_size(text).and_then(|size| if size == 0 { Err("expected more than zero".to_owned()) } else { Ok(size) })
    }
    let settings = AgentSettings {
        quota: fields.value("quota", quota, findings),
        dead_letter_quota: fields.value("dead_letter_quota", quota, findings),
        flash_budget: fields.value("flash_budget", crate::small_disks::flash_budget, findings),
        threads: fields.value("threads", parallelism, findings),
        stop_timeout: fields.value("stop_timeout", parse_duration, findings),
    };
    fields.finish(Severity::Error, findings);
    settings
}

/// Reads text, or a mapping that says where a secret is.
fn source(
    Entry { key, line, value }: &Entry,
    context: Context,
    place: Place,
    findings: &mut Findings,
) -> Option<Source> {
    fn pair(entry: &Entry) -> (&str, Option<&str>) {
        (&entry.key, if let Shape::Text(text) = &entry.value.shape { Some(text) } else { None })
    }
    let source = match &value.shape {
        Shape::Text(text) => Ok(Source::Text(text.clone())),
        Shape::Null => Err(format!("`{key}` has no value; write \"\" for empty text")),
        Shape::List(_) => Err(fields::not_text(key)),
        Shape::Map(entries) => match entries.iter().map(pair).collect::<Vec<_>>()[..] {
            [("file", Some(path))] => Ok(file_source(&context.directory.join(path))),
            [("env", Some(name))] => Ok(Source::Env(name.to_owned())),
            [("secret", Some(text))] => Ok(Source::Secret(text.to_owned())),
            [("encrypted", Some(text))] => Ok(Source::Encrypted(text.to_owned())),
            [("minifi_home", Some(home)), ("key", Some(key))] | [("key", Some(key)), ("minifi_home", Some(home))] => {
                let home = context.directory.join(home);
                Ok(Source::Setting { home: std::path::absolute(&home).unwrap_or(home), key: key.to_owned() })
            }
            _ => {
                let forms = "`{ file: PATH }`, `{ env: NAME }` or a service with a `type`";
                Err(format!("`{key}` is a mapping; write {forms}, or quote the value"))
            }
        },
    };
    source.map_err(|message| findings.error(Kind::InvalidValue, place.at(*line), message)).ok()
}

struct Reader<'a, 'b> {
    flow: &'a mut Flow,
    findings: &'a mut Findings,
    values: Values<'b>,
}

impl Reader<'_, '_> {
    fn group(&mut self, name: &str, fields: &mut Fields) {
        let parent = (!self.flow.groups.is_empty()).then_some(0);
        let mut group = Group { name: name.to_owned(), parent, ..Group::default() };
        self.values.add_given(&mut group.parameters);
        for entry in fields.entries("parameters", self.findings) {
            group.parameters.entry(entry.key.clone()).or_insert_with(|| self.parameter(entry));
        }
        group.variables.extend(fields.pairs("variables", self.findings));
        self.flow.groups.push(group);
    }

    fn parameter(&mut self, entry: &Entry) -> Value {
        let (key, place) = (&entry.key, Place::new(crate::PARAMETERS, entry.line));
        if !key.chars().all(is_name_character) && !self.flow.imported {
            let message = format!("`{key}` cannot name a parameter; use letters, digits, spaces, `.`, `_` and `-`");
            self.findings.error(Kind::InvalidValue, place, message);
        }
        // A faulty parameter stays declared, so that its uses are not reported too.
        let source = source(entry, self.values.context, place, self.findings).unwrap_or(Source::Secret(String::new()));
        let mut value = self.values.load(source);
        // NiFi minds only the parameters that are used.
        if let Some(fault) = value.fault.take_if(|_| !self.flow.imported) {
            self.findings.unresolved(place, format!("`{key}` {fault}"));
        }
        value
    }

    fn service(&mut self, name: &str, entry: &Entry, group: usize) {
        let fields = Fields::of(&entry.value, "a service", Some(name), self.findings).exact();
        let service = self.component(name, entry.line, group, fields);
        if self.flow.services.iter().any(|other| other.id == service.id || other.name == name) {
            self.findings.error(Kind::Wiring, service.place(), "two services have this name or id; rename one");
        }
        self.flow.services.push(service);
    }

    /// Takes the keys that services have too, and every key that is left as a property.
    fn component(&mut self, name: &str, line: usize, group: usize, mut fields: Fields) -> Component {
        fields.place = fields.place.at(line);
        let id = fields.text("id", self.findings).map_or(name, |id| id.value).to_owned();
        let group = self.named_group(&mut fields).unwrap_or(group);
        let mut component = Component { id, name: name.to_owned(), line, group, ..Component::default() };
        if let Some(Located { value, line }) = fields.required("type", self.findings) {
            (component.type_name, component.type_line) = (value.to_owned(), line);
        }
        let (place, dynamic) = (fields.place, fields.entries("dynamic", self.findings).iter().map(|it| (it, true)));
        for (entry, dynamic) in fields.rest().into_iter().map(|entry| (entry, false)).chain(dynamic) {
            let value = match &entry.value.shape {
                Shape::Null if !dynamic => continue,
                Shape::Map(entries) if entries.iter().any(|entry| entry.key == "type") => {
                    let service = format!("{name}.{}", entry.key);
                    self.service(&service, entry, group);
                    Some(Value::literal(&service))
                }
                _ => source(entry, self.values.context, place, self.findings)
                    .map(|source| self.values.fill(self.values.load(source), &self.flow.groups[group].parameters)),
            };
            component.incomplete |= value.is_none();
            let (name, line) = (entry.key.clone(), entry.line);
            component.properties.extend(value.map(|value| Property { name, line, value, dynamic }));
        }
        component
    }

    fn named_group(&mut self, fields: &mut Fields) -> Option<usize> {
        let Located { value: name, line } = fields.text("process_group", self.findings)?;
        let found = self.flow.groups.iter().position(|group| group.name == name);
        if found.is_none() {
            let names = self.flow.groups.iter().skip(1).map(|group| group.name.as_str());
            let advice = advice(name, names, "declare it under `process_groups`");
            self.findings.error(Kind::Wiring, fields.place.at(line), format!("there is no group `{name}`; {advice}"));
        }
        found
    }

    fn processor(&mut self, entry: &Entry, indexes: &HashMap<&str, usize>) {
        let (findings, index) = (&mut *self.findings, self.flow.processors.len());
        let mut fields = Fields::of(&entry.value, "a processor", Some(&entry.key), findings).exact();
        for node in fields.list("from") {
            self.flow
                .connections
                .push(Connection { to: Some(index), ..connection(node, fields.place, indexes, findings) });
        }
        for Located { value, line } in fields.texts("dead_end", findings) {
            let from = vec![Output { processor: index, relationship: Some(value), line }];
            self.flow.connections.push(Connection { line, from, ..Connection::default() });
        }
        let schedule = fields.take("schedule").map(|entry| schedule(&entry.value, fields.place, findings));
        let (schedule, cron_dialect) = schedule.unwrap_or_default();
        let processor = Processor {
            schedule,
            cron_dialect,
            tasks: fields.value("tasks", parallelism, findings),
            penalty: fields.value("penalty", parse_duration, findings),
            yield_period: fields.value("yield", parse_duration, findings),
            retry: fields.section("retry", findings).map(|section| retry(section, findings)),
            dropped: fields.texts("drop", findings),
            disabled: fields.value("disabled", boolean, findings).unwrap_or(false),
            component: self.component(&entry.key, entry.line, 0, fields),
        };
        if self.flow.processors.iter().any(|other| other.component.id == processor.component.id) {
            self.findings.error(Kind::Wiring, processor.component.place(), "two processors have this id; change one");
        }
        self.flow.processors.push(processor);
    }
}

/// A schedule, and whose cron rules it names.
fn schedule(node: &Node, place: Place, findings: &mut Findings) -> (Option<Located<Schedule>>, Option<Dialect>) {
    if let Shape::Map(_) = node.shape {
        let mut fields = Fields::of(node, "`schedule`", place.component, findings);
        let cron = match fields.take_even_blank("cron") {
            Some(entry) => fields::text(&entry.value, "cron", place, findings),
            None => fields.required("cron", findings),
        };
        let rules = fields.value("rules", |text| one_of(text, Dialect::CRON_NAMES), findings);
        fields.finish(Severity::Error, findings);
        return (cron.map(|cron| Located { value: Schedule::Cron(cron.value.to_owned()), line: cron.line }), rules);
    }
    let period = |text: &str| {
        parse_duration(text).map(Schedule::Every).map_err(|cause| format!("{cause}, or `{{ cron: \"...\" }}`"))
    };
    let text = fields::text(node, "schedule", place, findings);
    (text.and_then(|text| fields::convert(text, "schedule", period, place, findings)), None)
}

fn retry(mut fields: Fields, findings: &mut Findings) -> Retry {
    let retry = Retry {
        relationships: fields.texts("relationships", findings),
        count: fields.value("count", count, findings).unwrap_or(Retry::COUNT),
        backoff: fields.value("backoff", |text| one_of(text, Backoff::NAMES), findings).unwrap_or(Backoff::Penalize),
        max_backoff: fields.value("max_backoff", parse_duration, findings).unwrap_or(Retry::MAX_BACKOFF),
    };
    if retry.relationships.is_empty() {
        findings.error(Kind::InvalidValue, fields.place, "`retry` names no outputs; add `relationships: [failure]`");
    }
    fields.finish(Severity::Error, findings);
    retry
}

/// Reads one entry of `from`.
fn connection(node: &Node, place: Place, indexes: &HashMap<&str, usize>, findings: &mut Findings) -> Connection {
    let mut connection = Connection { line: node.line, ..Connection::default() };
    let mut references = std::slice::from_ref(node);
    if let Shape::Map(_) = node.shape {
        let mut fields = Fields::of(node, "`from`", place.component, findings);
        connection.id = fields.text("id", findings).map(|id| id.value.to_owned());
        connection.priority = fields.value("priority", |it| one_of(it, Priority::NAMES), findings).unwrap_or_default();
        connection.expiration = fields.located("expiration", parse_duration, findings);
        connection.max_count = fields.value("max_count", count, findings);
        connection.max_size = fields.value("max_size", parse_size, findings);
        connection.prioritizers = fields.values("prioritizers", Prioritizer::parse, findings);
        connection.order = fields.value("order", Order::parse, findings).unwrap_or_default();
        if connection.order == Order::LiveFirst && !connection.prioritizers.is_empty() {
            findings.error(Kind::InvalidValue, fields.place, "`order` and `prioritizers` both sort it; remove one");
        }
        connection.drop_empty = fields.value("drop_empty", boolean, findings).unwrap_or(false);
        connection.keeping = crate::Keeping::read(&mut fields, findings);
        // An empty list is a queue that nothing feeds.
        let outputs = fields.take_even_blank("output").map(|entry| &entry.value);
        references = outputs.map_or(&[], Node::items);
        if references.is_empty() && !outputs.is_some_and(|it| matches!(it.shape, Shape::List(_))) {
            findings.error(Kind::InvalidValue, fields.place, "`output` is missing; add it");
        }
        fields.finish(Severity::Error, findings);
    }
    for node in references {
        let reference = fields::text(node, "from", place, findings);
        connection.from.extend(reference.and_then(|reference| output(reference, place, indexes, findings)));
    }
    connection
}

/// Resolves `processor` or `processor.relationship`. Both may have dots, so the longest processor name wins.
fn output(
    Located { value: reference, line }: Located<&str>,
    place: Place,
    indexes: &HashMap<&str, usize>,
    findings: &mut Findings,
) -> Option<Output> {
    let splits = reference.rmatch_indices('.').map(|(dot, _)| (&reference[..dot], Some(&reference[dot + 1..])));
    let found = std::iter::once((reference, None)).chain(splits).find_map(|(name, relationship)| {
        Some(Output { processor: *indexes.get(name)?, relationship: relationship.map(str::to_owned), line })
    });
    if found.is_none() {
        let name = reference.split('.').next().unwrap_or_default();
        let mut others: Vec<_> = indexes.keys().copied().filter(|other| Some(*other) != place.component).collect();
        others.sort_unstable();
        let advice = advice(name, others, "declare it under `processors`");
        findings.error(Kind::Wiring, place.at(line), format!("there is no processor `{name}`; {advice}"));
    }
    found
}
