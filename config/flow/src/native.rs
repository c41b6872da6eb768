//! The reader of weir's own YAML.

use std::collections::HashMap;
use std::time::Duration;

use crate::fields::{self, Fields, count, one_of, parallelism};
use crate::parameters::{is_name_character, substitute};
use crate::yaml::{Entry, Node, Shape};
use crate::{
    AgentSettings, Backoff, Component, Connection, Dialect, Findings, Flow, Group, Kind, Located, Origin, Output,
    Parameters, Place, Prioritizer, Priority, Processor, Property, Retry, Schedule, Severity, Value, advice, file,
    parse_duration, parse_size,
};

/// The keys of a processor that are not properties.
pub const PROCESSOR_KEYS: &[&str] =
    &["type", "from", "dynamic", "drop", "schedule", "tasks", "penalty", "yield", "retry"];

/// NiFi's defaults for `retry`.
const RETRY_COUNT: u32 = 10;
const MAX_BACKOFF: Duration = Duration::from_secs(600);

pub fn read(root: &Node, flow: &mut Flow, dialect: Option<Dialect>, findings: &mut Findings) {
    let mut top = Fields::of(root, "a flow", None, findings);
    flow.name = top.text("name", findings).map(|name| name.value.to_owned());
    let stated = top.value("dialect", str::parse, findings);
    flow.origin = Origin::Known(dialect.or(stated).unwrap_or_default());
    if let Some(section) = top.section("agent", findings) {
        flow.agent = agent_settings(section, findings);
    }
    let mut reader = Reader { flow, findings, parameters: Parameters::new() };
    for entry in top.entries("parameters", reader.findings) {
        reader.parameter(entry);
    }
    for entry in top.entries("services", reader.findings) {
        reader.service(&entry.key, entry);
    }
    let processors = top.entries("processors", reader.findings);
    let indexes = processors.iter().enumerate().map(|(index, entry)| (entry.key.as_str(), index)).collect();
    for entry in processors {
        reader.processor(entry, &indexes);
    }
    flow.groups = vec![Group { parent: None, parameters: reader.parameters }];
    top.finish(Severity::Error, findings);
    // An empty file is more often a failed copy than a wish to stop.
    if processors.is_empty() && findings.errors() == 0 {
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
        threads: fields.value("threads", parallelism, findings),
        stop_timeout: fields.value("stop_timeout", parse_duration, findings),
    };
    fields.finish(Severity::Error, findings);
    settings
}

struct Reader<'a> {
    flow: &'a mut Flow,
    findings: &'a mut Findings,
    parameters: Parameters,
}

impl Reader<'_> {
    fn parameter(&mut self, Entry { key, line, value }: &Entry) {
        let place = Place::new(crate::PARAMETERS, *line);
        if !key.chars().all(is_name_character) {
            let message = format!("`{key}` cannot name a parameter; use letters, digits, spaces, `.`, `_` and `-`");
            self.findings.error(Kind::InvalidValue, place, message);
        }
        let value = match &value.shape {
            Shape::Text(text) => Ok(Value::plain(text)),
            Shape::Null => Err(format!("`{key}` has no value; write \"\" for empty text")),
            _ => self.secret(key, value),
        };
        // A faulty parameter stays declared, so that its uses are not reported too.
        let value = value.map_err(|message| self.findings.error(Kind::InvalidValue, place, message));
        self.parameters.insert(key.clone(), value.unwrap_or_else(|()| Value::secret("")));
    }

    /// Reads `{ file: PATH }` or `{ env: NAME }`.
    fn secret(&self, key: &str, node: &Node) -> Result<Value, String> {
        let Shape::Map(entries) = &node.shape else { return Err(fields::not_text(key)) };
        let text = match entries.as_slice() {
            [Entry { key: source, value: Node { shape: Shape::Text(path), .. }, .. }] if source == "file" => {
                let path = self.flow.directory.join(path);
                let text = file::read_text(&path)
                    .map_err(|cause| format!("`{key}` is read from {}, but {cause}", path.display()))?;
                text.trim_end_matches(['\r', '\n']).to_owned()
            }
            [Entry { key: source, value: Node { shape: Shape::Text(name), .. }, .. }] if source == "env" => {
                std::env::var(name).map_err(|_| {
                    format!("`{key}` is read from the environment variable {name}, which holds no text; set it")
                })?
            }
            _ => {
                let forms = "`{ file: PATH }`, `{ env: NAME }` or a service with a `type`";
                return Err(format!("`{key}` is a mapping; write {forms}, or quote the value"));
            }
        };
        Ok(Value::secret(&text))
    }

    fn service(&mut self, name: &str, entry: &Entry) {
        let fields = Fields::of(&entry.value, "a service", Some(name), self.findings).exact();
        let service = self.component(name, entry.line, fields);
        if self.flow.services.iter().any(|other| other.id == name) {
            self.findings.error(Kind::Wiring, service.place(), "two services have this name; rename one");
        }
        self.flow.services.push(service);
    }

    /// Takes the type, and every key that is left as a property.
    fn component(&mut self, name: &str, line: usize, mut fields: Fields) -> Component {
        let mut component = Component { id: name.to_owned(), name: name.to_owned(), line, ..Component::default() };
        fields.place = fields.place.at(line);
        if let Some(Located { value, line }) = fields.required("type", self.findings) {
            (component.type_name, component.type_line) = (value.to_owned(), line);
        }
        let dynamic = fields.entries("dynamic", self.findings).iter().map(|entry| (entry, true));
        for (entry, dynamic) in fields.rest().into_iter().map(|entry| (entry, false)).chain(dynamic) {
            let Entry { key, line, value: node } = entry;
            let value = match &node.shape {
                Shape::Null if dynamic => Err(format!("`{key}` has no value; write \"\" for empty text")),
                Shape::Null => continue,
                Shape::Text(text) => {
                    substitute(text, &self.parameters, self.flow.origin == Origin::Known(Dialect::Cpp))
                        .map_err(|cause| format!("`{key}`: {cause}"))
                }
                Shape::Map(entries) if entries.iter().any(|entry| entry.key == "type") => {
                    let service = format!("{name}.{key}");
                    self.service(&service, entry);
                    Ok(Value::plain(&service))
                }
                _ => self.secret(key, node),
            };
            match value {
                Ok(value) => component.properties.push(Property { name: key.clone(), line: *line, value, dynamic }),
                Err(message) => {
                    component.incomplete = true;
                    self.findings.error(Kind::InvalidValue, Place::new(name, *line), message);
                }
            }
        }
        component
    }

    fn processor(&mut self, entry: &Entry, indexes: &HashMap<&str, usize>) {
        let findings = &mut *self.findings;
        let mut fields = Fields::of(&entry.value, "a processor", Some(&entry.key), findings).exact();
        for node in fields.list("from") {
            let to = Some(self.flow.processors.len());
            self.flow.connections.push(Connection { to, ..connection(node, fields.place, indexes, findings) });
        }
        let processor = Processor {
            schedule: fields.take("schedule").and_then(|entry| schedule(&entry.value, fields.place, findings)),
            tasks: fields.value("tasks", parallelism, findings),
            penalty: fields.value("penalty", parse_duration, findings),
            yield_period: fields.value("yield", parse_duration, findings),
            retry: fields.section("retry", findings).map(|section| retry(section, findings)),
            dropped: fields.texts("drop", findings),
            component: self.component(&entry.key, entry.line, fields),
        };
        self.flow.processors.push(processor);
    }
}

fn schedule(node: &Node, place: Place, findings: &mut Findings) -> Option<Located<Schedule>> {
    if let Shape::Map(_) = node.shape {
        let mut fields = Fields::of(node, "`schedule`", place.component, findings);
        let cron = fields.required("cron", findings);
        fields.finish(Severity::Error, findings);
        return cron.map(|cron| Located { value: Schedule::Cron(cron.value.to_owned()), line: cron.line });
    }
    let period = |text: &str| {
        parse_duration(text).map(Schedule::Every).map_err(|cause| format!("{cause}, or `{{ cron: \"...\" }}`"))
    };
    fields::convert(fields::text(node, "schedule", place, findings)?, "schedule", period, place, findings)
}

fn retry(mut fields: Fields, findings: &mut Findings) -> Retry {
    let backoff = |text: &str| one_of(text, &[("penalize", Backoff::Penalize), ("yield", Backoff::Yield)]);
    let retry = Retry {
        relationships: fields.texts("relationships", findings),
        count: fields.value("count", count, findings).unwrap_or(RETRY_COUNT),
        backoff: fields.value("backoff", backoff, findings).unwrap_or(Backoff::Penalize),
        max_backoff: fields.value("max_backoff", parse_duration, findings).unwrap_or(MAX_BACKOFF),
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
    let reference = if let Shape::Map(_) = node.shape {
        let priority = |text: &str| {
            one_of(text, &[("high", Priority::High), ("normal", Priority::Normal), ("low", Priority::Low)])
        };
        let mut fields = Fields::of(node, "`from`", place.component, findings);
        connection.priority = fields.value("priority", priority, findings).unwrap_or_default();
        connection.expiration = fields.located("expiration", parse_duration, findings);
        connection.max_count = fields.value("max_count", count, findings);
        connection.max_size = fields.value("max_size", parse_size, findings);
        for Located { value, line } in fields.texts("prioritizers", findings) {
            let name = Located { value: value.as_str(), line };
            let prioritizer = fields::convert(name, "prioritizers", Prioritizer::parse, place, findings);
            connection.prioritizers.extend(prioritizer.map(|located| located.value));
        }
        let reference = fields.required("output", findings);
        fields.finish(Severity::Error, findings);
        reference
    } else {
        fields::text(node, "from", place, findings)
    };
    connection.from.extend(reference.and_then(|reference| output(reference, place, indexes, findings)));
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
