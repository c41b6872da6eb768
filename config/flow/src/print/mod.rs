//! Writing any flow in weir's own YAML. Each setting of the model is one line here.

mod document;

use std::collections::HashSet;

use document::{Map, Yaml};

use crate::{
    AtQuota, Backoff, Component, Connection, Dialect, Flow, Group, Link, Located, Order, Output, PROCESSOR_KEYS,
    Prioritizer, Priority, Processor, Property, Retry, SERVICE_KEYS, Schedule, Source, format_duration, format_rate,
    format_size, unique, without_package,
};

/// What a type makes of the name of a property.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// One of its own, with its usual key.
    Own {
        key: String,
        names_service: bool,
    },
    Dynamic {
        names_service: bool,
    },
    /// The type does not act on it.
    Other,
    /// This build lacks the type.
    Unknown,
}

type Meanings<'a> = &'a dyn Fn(&Component, &Property) -> Meaning;

/// A flow in weir's own YAML. Values that came from elsewhere, or encrypted, stay so.
pub fn print(flow: &Flow, dialect: Option<Dialect>, meanings: Meanings) -> String {
    let printer = Printer {
        flow,
        meanings,
        processors: keys(flow.processors.iter().map(|processor| &processor.component)),
        services: keys(flow.services.iter()),
        groups: group_keys(flow),
    };
    let mut text = String::new();
    printer.whole(dialect).write(&mut text, 0);
    text
}

struct Printer<'a> {
    flow: &'a Flow,
    meanings: Meanings<'a>,
    processors: Vec<String>,
    services: Vec<String>,
    /// For each group, the first that gives its members the same values, and that one's key.
    groups: Vec<(usize, String)>,
}

impl Printer<'_> {
    fn whole(&self, dialect: Option<Dialect>) -> Map {
        let (flow, agent) = (self.flow, &self.flow.agent);
        let settings = Map::default()
            .maybe("quota", agent.quota.map(format_size))
            .maybe("dead_letter_quota", agent.dead_letter_quota.map(format_size))
            .maybe("flash_budget", agent.flash_budget.map(format_size))
            .maybe("threads", agent.threads.as_ref())
            .maybe("stop_timeout", agent.stop_timeout.map(format_duration));
        let groups = self.groups.iter().enumerate().filter(|(index, (first, _))| index == first && *index > 0);
        let groups: Map = groups.map(|(index, (_, key))| (key, group(&flow.groups[index]))).collect();
        let (in_use, all_services) = (flow.services_in_use(true), flow.services.iter().zip(&self.services));
        let services = all_services.zip(in_use).filter(|((service, _), is_used)| *is_used || !service.implicit);
        let services: Map = services.map(|((service, key), _)| (key, self.service(service, key))).collect();
        let processors: Map = (0..flow.processors.len()).map(|it| (&self.processors[it], self.processor(it))).collect();
        Map::default()
            .maybe("name", flow.name.as_ref())
            .maybe("dialect", dialect.as_ref().filter(|dialect| flow.imported || **dialect != Dialect::Native))
            .flag("imported", flow.imported)
            .maybe("secrets_key", flow.secrets_key.as_ref().filter(|_| has_ciphertext(flow)).map(source))
            .maybe("agent", Some(settings))
            .maybe("variable_files", Some(Yaml::list(&flow.variable_files)))
            .and(flow.groups.first().map(group).unwrap_or_default())
            .maybe("process_groups", Some(groups))
            .maybe("services", Some(services))
            .maybe("processors", Some(processors))
            .maybe("links", Some(flow.links.iter().map(|link| (&link.name, self.link(link))).collect::<Map>()))
    }

    fn link(&self, link: &Link) -> Map {
        Map::default()
            .with("sinks", Yaml::list(link.sinks.iter().map(|&sink| &self.processors[sink])))
            .maybe("rate", link.rate.map(format_rate))
            .maybe("daily_budget", link.daily_budget.map(format_size))
            .maybe("monthly_budget", link.monthly_budget.map(format_size))
            .maybe("month_starts", link.month_starts.as_ref())
            .maybe("reserve", link.reserve.map(format_size))
            .maybe("windows", Some(Yaml::list(&link.windows)))
    }

    fn service(&self, service: &Component, key: &str) -> Map {
        self.identity(service, key).and(self.properties(service, SERVICE_KEYS))
    }

    fn processor(&self, index: usize) -> Map {
        let (flow, processor) = (self.flow, &self.flow.processors[index]);
        let inputs = flow.connections.iter().filter(|it| it.to == Some(index)).map(|it| self.connection(it));
        let dead_ends = flow.connections.iter().filter(|it| it.to.is_none()).flat_map(|it| &it.from);
        let dead_ends = dead_ends.filter(|it| it.processor == index).filter_map(|it| it.relationship.as_ref());
        self.identity(&processor.component, &self.processors[index])
            .flag("disabled", processor.disabled)
            .maybe("from", Some(Yaml::list(inputs)))
            .maybe("schedule", schedule(processor))
            .maybe("tasks", processor.tasks.as_ref().filter(|tasks| **tasks > 1))
            .maybe("penalty", processor.penalty.map(format_duration))
            .maybe("yield", processor.yield_period.map(format_duration))
            .maybe("retry", processor.retry.as_ref().map(retry))
            .maybe("drop", Some(names(&processor.dropped)))
            .maybe("dead_end", Some(Yaml::list(dead_ends)))
            .and(self.properties(&processor.component, PROCESSOR_KEYS))
    }

    fn connection(&self, connection: &Connection) -> Yaml {
        let output = |Output { processor, relationship, .. }: &Output| {
            [Some(&self.processors[*processor]), relationship.as_ref()]
                .into_iter()
                .flatten()
                .cloned()
                .collect::<Vec<_>>()
                .join(".")
        };
        let expiration = connection.expiration.as_ref().map(|it| it.value).filter(|age| !age.is_zero());
        let priority = Some(connection.priority).filter(|priority| *priority != Priority::Normal);
        let at_quota = Some(connection.keeping.at_quota).filter(|choice| *choice != AtQuota::Hold);
        let prioritizers = connection.prioritizers.iter().map(|it| name_of(it, Prioritizer::NAMES));
        Map::default()
            .with("output", Yaml::list(connection.from.iter().map(output)))
            .maybe("id", connection.id.as_ref())
            .maybe("priority", priority.map(|priority| name_of(&priority, Priority::NAMES)))
            .maybe("order", (connection.order != Order::Arrival).then(|| name_of(&connection.order, Order::NAMES)))
            .maybe("expiration", expiration.map(format_duration))
            .maybe("max_count", connection.max_count.as_ref())
            .maybe("max_size", connection.max_size.map(format_size))
            .maybe("prioritizers", Some(Yaml::list(prioritizers)))
            .flag("drop_empty", connection.drop_empty)
            .maybe("at_quota", at_quota.map(|choice| name_of(&choice, AtQuota::NAMES)))
            .maybe("await_clock", connection.keeping.await_clock.map(format_duration))
            .or_its_value()
    }

    fn identity(&self, component: &Component, key: &str) -> Map {
        let (group, group_key) = &self.groups[component.group];
        Map::default()
            .with("type", &without_package(&component.type_name))
            .maybe("id", Some(&component.id).filter(|id| *id != key))
            .maybe("process_group", Some(group_key).filter(|_| *group > 0))
    }

    fn properties(&self, component: &Component, reserved: &[&str]) -> Map {
        let meanings: Vec<_> = component.properties.iter().map(|it| (self.meanings)(component, it)).collect();
        let (mut own, mut dynamic) = (Map::default(), Map::default());
        for (property, meaning) in component.properties.iter().zip(&meanings) {
            let (name, value) = (&property.name, self.value(component, property, meaning));
            let is_reserved = reserved.contains(&name.as_str());
            // Which of a property's two names wins depends on their spelling.
            let is_alone = meanings.iter().filter(|other| *other == meaning).count() == 1;
            match meaning {
                _ if property.dynamic => dynamic = dynamic.with(name, value),
                Meaning::Dynamic { .. } => dynamic = dynamic.with(name, value),
                Meaning::Unknown if is_reserved => dynamic = dynamic.with(name, value),
                Meaning::Own { key, .. } if is_alone => own = own.with(key, value),
                _ if is_reserved => own = own.with(&name.to_uppercase(), value),
                _ => own = own.with(name, value),
            }
        }
        own.maybe("dynamic", Some(dynamic))
    }

    fn value(&self, component: &Component, Property { value, .. }: &Property, meaning: &Meaning) -> Yaml {
        let reference = value.text.trim();
        let service = self.flow.find_service(component.group, reference).filter(|_| !value.secret);
        let is_written_out = value.source == Source::Text(value.text.clone());
        match (service, meaning) {
            (Some(index), Meaning::Own { names_service: true, .. } | Meaning::Dynamic { names_service: true })
                if is_written_out || self.services[index] != self.flow.services[index].name =>
            {
                (&self.services[index]).into()
            }
            // A name that several services had now belongs to the first.
            (Some(index), Meaning::Unknown) if self.services[index] != reference && is_written_out => {
                (&self.flow.services[index].id).into()
            }
            _ => source(&value.source),
        }
    }
}

/// A key for each component: its name, unless that could be taken for another's name, id or output.
fn keys<'a>(components: impl Iterator<Item = &'a Component> + Clone) -> Vec<String> {
    let names: HashSet<_> = components.clone().map(|component| component.name.trim()).collect();
    let ids: HashSet<_> = components.clone().map(|component| component.id.as_str()).collect();
    let mut taken = HashSet::new();
    let key = |component: &'a Component| {
        let name = Some(component.name.trim()).filter(|name| !name.is_empty()).unwrap_or(&component.id);
        let is_like_output = name.match_indices('.').any(|(dot, _)| names.contains(&name[..dot]));
        let base = if is_like_output { name.replace('.', "_") } else { name.to_owned() };
        let key = unique(&base, |key| taken.contains(key) || (key != component.id && ids.contains(key)));
        taken.insert(key.clone());
        key
    };
    components.map(key).collect()
}

fn group_keys(flow: &Flow) -> Vec<(usize, String)> {
    let components = flow.processors.iter().map(|processor| &processor.component).chain(&flow.services);
    let inhabited: HashSet<_> = components.map(|component| component.group).collect();
    let mut keys: Vec<(usize, String)> = Vec::new();
    for (index, group) in flow.groups.iter().enumerate() {
        let serves = |other: &Group| {
            let has = |(name, value): (&String, &crate::Value)| {
                other.parameters.get(name).is_some_and(|it| it.source == value.source)
            };
            other.variables == group.variables && group.parameters.iter().all(has)
        };
        let earlier = keys.iter().find(|(first, _)| !inhabited.contains(&index) || serves(&flow.groups[*first]));
        let name =
            if index == 0 { "" } else { Some(group.name.as_str()).filter(|it| !it.is_empty()).unwrap_or("group") };
        keys.push(earlier.cloned().unwrap_or_else(|| (index, unique(name, |key| keys.iter().any(|it| it.1 == key)))));
    }
    keys
}

fn group(group: &Group) -> Map {
    let parameters = group.parameters.iter().map(|(name, value)| (name, source(&value.source)));
    Map::default()
        .maybe("parameters", Some(Map::from_iter(parameters)))
        .maybe("variables", Some(Map::from_iter(&group.variables)))
}

fn schedule(processor: &Processor) -> Option<Yaml> {
    let rules = processor.cron_dialect.map(|dialect| name_of(&dialect, Dialect::CRON_NAMES));
    match &processor.schedule.as_ref()?.value {
        Schedule::OnInput => None,
        Schedule::Every(period) => Some(format_duration(*period).into()),
        Schedule::Cron(text) => Some(Map::default().with("cron", text).maybe("rules", rules).into()),
    }
}

fn retry(retry: &Retry) -> Map {
    Map::default()
        .with("relationships", names(&retry.relationships))
        .with("count", &retry.count)
        .with("backoff", name_of(&retry.backoff, Backoff::NAMES))
        .with("max_backoff", format_duration(retry.max_backoff))
}

fn source(source: &Source) -> Yaml {
    let map = Map::default();
    Yaml::Map(match source {
        Source::Text(text) => return text.into(),
        Source::Secret(text) => map.with("secret", text),
        Source::Encrypted(text) => map.with("encrypted", text),
        Source::File(path) => map.with("file", &path.display()),
        Source::Env(name) => map.with("env", name),
        Source::Setting { home, key } => map.with("minifi_home", &home.display()).with("key", key),
    })
}

fn has_ciphertext(flow: &Flow) -> bool {
    let components = flow.processors.iter().map(|processor| &processor.component).chain(&flow.services);
    let properties = components.flat_map(|component| &component.properties).map(|property| &property.value);
    let mut values = properties.chain(flow.groups.iter().flat_map(|group| group.parameters.values()));
    values.any(|value| matches!(value.source, Source::Encrypted(_)))
}

fn names(names: &[Located<String>]) -> Yaml {
    Yaml::list(names.iter().map(|name| &name.value))
}

fn name_of<T: PartialEq>(value: &T, names: &[(&str, T)]) -> String {
    names.iter().find(|(_, named)| named == value).expect("every value has a name").0.to_owned()
}
