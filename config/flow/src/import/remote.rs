//! Remote process groups. Each port that a connection uses becomes a site-to-site processor.

use super::connections::{DESTINATION, EndKeys, SOURCE, end};
use super::graph::Role;
use super::group::{made_up, make_id_unique};
use super::{Reader, fields, finish};
use crate::fields::{Fields, parallelism};
use crate::yaml::Node;
use crate::{Component, Findings, Format, Kind, Located, Processor, Property, Value, parse_duration};

pub const SENDER: &str = "PutSiteToSite";
pub const RECEIVER: &str = "GetSiteToSite";
pub const TLS: &str = "SSL Context Service";
pub const COMPRESSION: &str = "Use Compression";

/// A list of ports, the type that they become, and the end of a connection that names them.
const PORTS: [(&str, &str, EndKeys); 2] = [("Input Ports", SENDER, DESTINATION), ("Output Ports", RECEIVER, SOURCE)];

/// Keys of the file, each with the property that it becomes.
pub type Keys = [(&'static str, &'static str)];

const SITE: &Keys = &[
    ("url", "URL"),
    ("timeout", "Timeout"),
    ("yield period", "Peer Penalty"),
    ("transport protocol", "Transport Protocol"),
    ("local network interface", "Local Network Interface"),
];
const PROXY: &Keys = &[
    ("proxy host", "Proxy Host"),
    ("proxy port", "Proxy Port"),
    ("proxy user", "Proxy User"),
    ("proxy password", "Proxy Password"),
];
const BATCH: &Keys = &[("count", "Batch Count"), ("size", "Batch Size"), ("duration", "Batch Duration")];

impl Reader<'_, '_> {
    pub fn remote_group(&mut self, node: &Node, group: usize, connections: &[Node]) {
        let mut fields = fields(node, "a remote process group", None, self.findings);
        fields.place.component = fields.text("name", self.findings).map(|name| name.value);
        fields.skip(&["id"]);
        let mut site = Component { group, ..Component::default() };
        self.copy(&mut fields, SITE, &mut site);
        if given(&site, "Transport Protocol").is_some_and(|transport| transport.eq_ignore_ascii_case("HTTP")) {
            self.copy(&mut fields, PROXY, &mut site);
        } else {
            PROXY.iter().for_each(|(key, _)| fields.skip(&[key]));
        }
        for (list, type_name, keys) in PORTS {
            // Faults of a connection are reported when it is read.
            let quiet = &mut Findings::default();
            let end = |node| end(&mut super::fields(node, "a connection", None, quiet), keys, quiet);
            let used: Vec<_> = connections.iter().filter_map(end).map(|end| end.reference).collect();
            for node in fields.list(list) {
                self.remote_port(node, &site, type_name, &used);
            }
        }
        finish(fields, self.findings);
    }

    fn remote_port(&mut self, node: &Node, site: &Component, type_name: &str, used: &[String]) {
        let [stated_id, name] = [node.text_of("id").or(node.text_of("identifier")), node.text_of("name")];
        // An exported flow lists every port of the site.
        let is_used = |reference: &&str| used.iter().any(|it| it == reference);
        let Some(reference) = [stated_id, name].into_iter().flatten().find(is_used) else { return };
        let mut fields = fields(node, "a remote port", name.or(stated_id), self.findings);
        let (id, label) = (self.identity(&mut fields).unwrap_or(reference), name.unwrap_or(reference));
        let mut port = made_up(id, label, type_name, fields.line, site.group);
        (port.properties, port.incomplete) = (site.properties.clone(), site.incomplete);
        self.copy(&mut fields, &[("use compression", COMPRESSION)], &mut port);
        if let Some(mut batch) = fields.section("batch size", self.findings) {
            self.copy(&mut batch, BATCH, &mut port);
            finish(batch, self.findings);
            port.properties.retain(|it| it.name != "Batch Count" || it.value.text != "0");
        }
        if let Some(mut properties) = fields.section("Properties", self.findings) {
            self.copy(&mut properties, &[("Port UUID", "Port"), (TLS, TLS)], &mut port);
            for entry in ["Host Name", "Port", "Idle Timeout"].into_iter().filter_map(|key| properties.take(key)) {
                let message = format!("`{}` has no effect; the group's `url` and `timeout` decide", entry.key);
                self.findings.note(Kind::Ignored, fields.place.at(entry.line), message);
            }
            finish(properties, self.findings);
        }
        let target = fields.text("targetId", self.findings).map(|target| target.value);
        let compresses = self.flow.format == Format::ConfigYml && !self.is_cpp();
        set_default(&mut port, "Port", target.or(stated_id).or(name));
        set_default(&mut port, "Fallback Port Name", name);
        set_default(&mut port, COMPRESSION, compresses.then_some("true"));
        make_id_unique(&mut port, true, |id| self.graph.has_id(id), self.findings);
        self.graph.add(&port.id, label, port.group, Role::Port(self.flow.processors.len()));
        let processor = Processor {
            tasks: fields.value("max concurrent tasks", parallelism, self.findings),
            disabled: self.is_disabled(&mut fields),
            ..site_processor(port)
        };
        self.flow.processors.push(processor);
        fields.skip(&["name"]);
        finish(fields, self.findings);
    }

    pub fn copy(&mut self, fields: &mut Fields, keys: &Keys, to: &mut Component) {
        for &(key, name) in keys {
            if let Some(entry) = fields.take(key).filter(|_| given(to, name).is_none()) {
                self.add_property(name, entry, to, fields.place);
            }
        }
    }
}

pub fn site_processor(port: Component) -> Processor {
    let success = Located { value: "success".to_owned(), line: port.line };
    Processor {
        yield_period: given(&port, "Peer Penalty").and_then(|period| parse_duration(period).ok()),
        dropped: Vec::from_iter((port.type_name == SENDER).then_some(success)),
        component: port,
        ..Processor::default()
    }
}

pub fn given<'a>(component: &'a Component, name: &str) -> Option<&'a str> {
    component.properties.iter().find(|property| property.name == name).map(|property| property.value.text.trim())
}

pub fn set_default(component: &mut Component, name: &str, text: Option<&str>) {
    if let Some(value) = text.filter(|_| given(component, name).is_none()).map(Value::literal) {
        component.properties.push(Property { name: name.to_owned(), line: component.line, value, dynamic: false });
    }
}
