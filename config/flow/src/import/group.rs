//! Process groups, and what their processors and services have in common.

use super::graph::Role;
use super::{Reader, fields, finish, source_of};
use crate::fields::{self, Fields};
use crate::parameters::references;
use crate::yaml::{Entry, Node, Shape};
use crate::{Component, Findings, Group, Kind, Located, Place, Property, Source, Value, unique, without_package};

/// Settings of a group that weir does not follow: the key, the value that asks for nothing, and what happens instead.
const GROUP_MODES: [(&str, &[&str], &str); 2] = [
    ("flowFileConcurrency", &["UNBOUNDED"], "items enter and leave the group without waiting for each other"),
    ("executionEngine", &["INHERITED", "STANDARD"], "each step is committed alone, so a failure rolls back only that"),
];

/// The services by which MiNiFi C++ stores its processors' state end in one of these.
const STATE_STORES: [&str; 2] = ["StateStorage", "KeyValueStoreService"];

impl Reader<'_, '_> {
    pub fn group(&mut self, mut fields: Fields, parent: Option<usize>) {
        let group = self.flow.groups.len();
        let name = fields.text("name", self.findings).map_or("", |name| name.value);
        let context = fields.text("Parameter Context Name", self.findings);
        let lineage = context.map(|name| self.contexts.lineage(name, self.findings)).unwrap_or_default();
        let mut parameters = self.contexts.declared(&lineage, !self.is_cpp());
        self.values.add_given(&mut parameters);
        let mut variables = parent.map(|parent| self.flow.groups[parent].variables.clone()).unwrap_or_default();
        variables.extend(fields.pairs("variables", self.findings));
        let group_size = parameters.iter().map(|(name, it)| (name, &it.text)).chain(&variables);
        let group_size = group_size.map(|(name, text)| size_of::<Value>() + name.len() + text.len()).sum();
        if let Err(cause) = self.values.spend(group_size) {
            self.flow.groups.push(Group::default());
            self.lineages.push(Vec::new());
            return self.findings.error(Kind::Syntax, fields.place, cause);
        }
        self.flow.groups.push(Group { name: name.to_owned(), parent, parameters, variables });
        self.lineages.push(lineage);
        self.group_modes(&mut fields, name);
        for node in fields.list("Controller Services") {
            self.service(node, group);
        }
        for node in fields.list("Processors") {
            self.processor(node, group);
        }
        for list in ["Funnels", "Input Ports", "Output Ports"] {
            fields.list(list).iter().for_each(|node| self.junction(node, group));
        }
        let connections = fields.list("Connections");
        for list in ["Remote Process Groups", "Remote Processing Groups"] {
            fields.list(list).iter().for_each(|node| self.remote_group(node, group, connections));
        }
        for node in connections {
            self.connection(node, group);
        }
        for node in fields.list("Process Groups") {
            let child = super::fields(node, "a process group", None, self.findings);
            self.group(child, Some(group));
        }
        fields.skip(&["id", "scheduledState", "max concurrent tasks", "flowFileOutboundPolicy"]);
        finish(fields, self.findings);
    }

    fn group_modes(&mut self, fields: &mut Fields, group: &str) {
        for (key, harmless, instead) in GROUP_MODES {
            if let Some(mode) = fields.text(key, self.findings).filter(|mode| !harmless.contains(&mode.value)) {
                let message = format!("`{key}` is `{}`, but in weir {instead}", mode.value);
                self.findings.warning(Kind::Unsupported, Place::new(group, mode.line), message);
            }
        }
    }

    pub fn service(&mut self, node: &Node, group: usize) {
        let class = node.text_of("class").or(node.text_of("type")).map_or("", without_package);
        if STATE_STORES.iter().any(|end| class.ends_with(end)) {
            let message = format!("{class} has no effect: weir stores all state together with its queues");
            return self.findings.note(Kind::Ignored, Place::line(node.line), message);
        }
        let mut fields = fields(node, "a controller service", None, self.findings);
        let (mut service, has_id) = self.component(&mut fields, group);
        self.flow.services.retain(|other| !(other.implicit && other.id == service.id));
        make_id_unique(&mut service, has_id, |id| self.flow.services.iter().any(|it| it.id == id), self.findings);
        // An agent enables every service, and exports have them all disabled.
        fields.skip(&["scheduledState", "annotation data"]);
        finish(fields, self.findings);
        self.flow.services.push(service);
    }

    /// Makes references by an instance's id, or to a service that the file leaves out, name something that it has.
    pub fn name_services(&mut self, external: &[Entry]) {
        let is_service = |id: &str| self.flow.services.iter().any(|service| service.id == id);
        let mut aliases = self.graph.instances.clone();
        aliases.retain(|instance, id| is_service(id) && !is_service(instance));
        let external = external.iter().filter(|entry| !is_service(&entry.key));
        aliases.extend(external.filter_map(|it| Some((it.key.clone(), it.value.text_of("name")?.to_owned()))));
        for property in self.flow.components_mut().flat_map(|component| &mut component.properties) {
            if let Some(id) = aliases.get(property.value.text.trim()) {
                property.value = Value::literal(id);
            }
        }
    }

    /// The id of a component, if the file gives one.
    pub fn identity<'n>(&mut self, fields: &mut Fields<'n>) -> Option<&'n str> {
        let [id, instance] = ["id", "instanceIdentifier"].map(|key| fields.text(key, self.findings).map(|it| it.value));
        let chosen = id.filter(|id| !self.repeated_ids.contains(*id)).or(instance).or(id)?;
        self.graph.instances.extend(instance.map(|instance| (instance.to_owned(), chosen.to_owned())));
        Some(chosen)
    }

    /// Reads what processors and services share, and tells whether the file gave an id.
    pub fn component(&mut self, fields: &mut Fields, group: usize) -> (Component, bool) {
        let id = self.identity(fields);
        let [name, class, kind] = ["name", "class", "type"].map(|key| fields.text(key, self.findings));
        let class = class.or(kind).unwrap_or(Located { value: "", line: fields.line });
        let name = name.map_or(without_package(class.value), |name| name.value);
        fields.place.component = Some(name).filter(|name| !name.is_empty());
        if class.value.is_empty() {
            let key = if self.flow.format == crate::Format::Json { "type" } else { "class" };
            self.findings.error(Kind::InvalidValue, fields.place, format!("`{key}` is missing; add it"));
        }
        let mut component = Component {
            id: id.unwrap_or(name).to_owned(),
            name: name.to_owned(),
            line: fields.line,
            group,
            type_name: class.value.to_owned(),
            type_line: class.line,
            ..Component::default()
        };
        for entry in fields.entries("Properties", self.findings) {
            self.add_property(&entry.key, entry, &mut component, fields.place);
        }
        (component, id.is_some())
    }

    /// Gives `component` the value of `entry` as its property `name`.
    pub fn add_property(&mut self, name: &str, entry: &Entry, component: &mut Component, place: Place) {
        let (Entry { key, line, value: node }, place) = (entry, place.at(entry.line));
        let text = match &node.shape {
            Shape::Null => return,
            Shape::List(items) if items.is_empty() => return,
            Shape::Text(text) => Some(text.clone()),
            // MiNiFi C++ takes a list for a property that has several values, which weir separates by commas.
            Shape::List(items) => {
                let value = |item| {
                    fields(item, "a listed value", place.component, self.findings).verbatim("value", self.findings)
                };
                items.iter().map(value).collect::<Option<Vec<_>>>().map(|values| values.join(",")).or_else(|| {
                    self.findings.error(Kind::Syntax, place, format!("each item of `{key}` needs a `value`"));
                    None
                })
            }
            Shape::Map(_) => fields::text(node, key, place, self.findings).and(None),
        };
        let Some(text) = text else { return component.incomplete = true };
        let value = self.value(source_of(&text), component.group);
        component.properties.push(Property { name: name.to_owned(), line: *line, value, dynamic: false });
    }

    /// A value with the parameters of its group filled in.
    pub fn value(&mut self, source: Source, group: usize) -> Value {
        let (loaded, parameters) = (self.values.load(source), &mut self.flow.groups[group].parameters);
        // Only the variables that are used become parameters, so that a converted flow names no others.
        for name in references(&loaded.text) {
            if let Some(source) = self.contexts.provided(&self.lineages[group], name, self.values.context.elsewhere) {
                parameters.insert(name.to_owned(), self.values.load(source));
            }
        }
        self.values.fill(loaded, parameters)
    }

    fn junction(&mut self, node: &Node, group: usize) {
        let mut fields = fields(node, "a funnel or port", None, self.findings);
        let (id, name) = (self.identity(&mut fields).unwrap_or_default(), node.text_of("name").unwrap_or_default());
        if self.graph.has_id(id) {
            self.findings.error(Kind::Wiring, fields.place, repeated_id(id));
        }
        if node.text_of("allowRemoteAccess") == Some("true") {
            let message = "site-to-site cannot reach this port; to receive data, add a ListenSiteToSite";
            self.findings.warning(Kind::Unsupported, Place::new(name, node.line), message);
        }
        let mut role = Role::Junction;
        if self.is_disabled(&mut fields) {
            // Items wait before it, as they do before a disabled processor.
            role = Role::Port(self.flow.processors.len());
            let component = made_up(id, if name.is_empty() { id } else { name }, "Port", node.line, group);
            self.flow.processors.push(crate::Processor { component, disabled: true, ..Default::default() });
        }
        self.graph.add(id, name, group, role);
    }
}

/// A component that stands for something else in the file.
pub fn made_up(id: &str, name: &str, type_name: &str, line: usize, group: usize) -> Component {
    let (id, name, type_name) = (id.to_owned(), name.to_owned(), type_name.to_owned());
    Component { id, name, line, group, type_name, type_line: line, ..Component::default() }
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
    component.id = unique(&component.id, is_taken);
}

fn repeated_id(id: &str) -> String {
    format!("the id `{id}` is used twice; give each component its own")
}
