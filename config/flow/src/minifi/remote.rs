//! Remote process groups. Each port that a connection uses becomes a site-to-site processor.

use super::graph::Role;
use super::group::{Reader, make_id_unique};
use super::settings::IMPLICIT_SSL_SERVICE;
use super::{finish, unsupported};
use crate::fields::{Fields, parallelism};
use crate::yaml::Node;
use crate::{
    Component, Dialect, Findings, Kind, Located, Origin, Processor, Property, Severity, Value, parse_duration,
};

const SENDER: &str = "PutSiteToSite";
/// A list of ports, the type that they become, and the keys by which a connection names them.
const PORTS: [(&str, &str, [&str; 2]); 2] = [
    ("Input Ports", SENDER, ["destination id", "destination name"]),
    ("Output Ports", "GetSiteToSite", ["source id", "source name"]),
];

/// Keys of the file, each with the property that it becomes.
type Keys = [(&'static str, &'static str)];

const SITE: &Keys = &[
    ("url", "URL"),
    ("timeout", "Timeout"),
    ("yield period", "Peer Penalty"),
    ("transport protocol", "Transport Protocol"),
];
const PROXY: &Keys = &[
    ("proxy host", "Proxy Host"),
    ("proxy port", "Proxy Port"),
    ("proxy user", "Proxy User"),
    ("proxy password", "Proxy Password"),
];
const BATCH: &Keys = &[("count", "Batch Count"), ("size", "Batch Size"), ("duration", "Batch Duration")];
const TLS: &str = "SSL Context Service";
const COMPRESSION: &str = "Use Compression";

impl Reader<'_> {
    pub fn remote_group(&mut self, node: &Node, group: usize, connections: &[Node]) {
        let mut fields = Fields::of(node, "a remote process group", None, self.findings);
        fields.place.component = fields.text("name", self.findings).map(|name| name.value);
        fields.skip(&["id"]);
        let mut site = Component { group, ..Component::default() };
        self.copy(&mut fields, SITE, &mut site);
        if given(&site, "Transport Protocol").is_some_and(|transport| transport.eq_ignore_ascii_case("HTTP")) {
            self.copy(&mut fields, PROXY, &mut site);
        } else {
            PROXY.iter().for_each(|(key, _)| fields.skip(&[key]));
        }
        if let Some(entry) = fields.take("local network interface") {
            let instead = "remove it, and choose the interface with a route";
            unsupported(fields.place.at(entry.line), "`local network interface`", instead, self.findings);
        }
        for (list, type_name, keys) in PORTS {
            // Faults of a connection are reported when it is read.
            let end = |node| {
                let quiet = &mut Findings::default();
                let mut fields = Fields::of(node, "a connection", None, quiet);
                keys.into_iter().find_map(|key| fields.text(key, quiet)).map(|end| end.value)
            };
            let used: Vec<_> = connections.iter().filter_map(end).collect();
            for node in fields.list(list) {
                self.remote_port(node, &site, type_name, &used);
            }
        }
        finish(fields, self.findings);
    }

    fn remote_port(&mut self, node: &Node, site: &Component, type_name: &str, used: &[&str]) {
        let mut fields = Fields::of(node, "a remote port", None, self.findings);
        let [id, name] = ["id", "name"].map(|key| fields.text(key, self.findings).map(|text| text.value));
        // An exported flow lists every port of the site.
        let Some(reference) = [id, name].into_iter().flatten().find(|it| used.contains(it)) else { return };
        let (id, label) = (id.unwrap_or(reference), name.unwrap_or(reference));
        fields.place.component = Some(label);
        let mut port = Component {
            id: id.to_owned(),
            name: label.to_owned(),
            line: fields.line,
            group: site.group,
            type_name: type_name.to_owned(),
            type_line: fields.line,
            properties: site.properties.clone(),
            incomplete: site.incomplete,
            implicit: false,
        };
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
                self.findings.add(Severity::Note, Kind::Ignored, fields.place.at(entry.line), message);
            }
            finish(properties, self.findings);
        }
        let has_keys = self.flow.services.iter().any(|service| service.id == IMPLICIT_SSL_SERVICE);
        let is_secure = given(&port, "URL").is_some_and(|url| url.contains("https://"));
        for (property, default) in [
            ("Port", Some(id)),
            ("Fallback Port Name", name),
            (COMPRESSION, (self.flow.origin != Origin::Known(Dialect::Cpp)).then_some("true")),
            (TLS, (has_keys && is_secure).then_some(IMPLICIT_SSL_SERVICE)),
        ] {
            if let Some(value) = default.filter(|_| given(&port, property).is_none()).map(Value::plain) {
                port.properties.push(Property { name: property.to_owned(), line: port.line, value, dynamic: false });
            }
        }
        make_id_unique(&mut port, true, |id| self.graph.has_id(id), self.findings);
        self.graph.add(&port.id, label, port.group, Role::RemotePort(self.flow.processors.len()));
        self.flow.processors.push(Processor {
            tasks: fields.value("max concurrent tasks", parallelism, self.findings),
            yield_period: given(&port, "Peer Penalty").and_then(|period| parse_duration(period).ok()),
            dropped: Vec::from_iter(
                (type_name == SENDER).then(|| Located { value: "success".into(), line: port.line }),
            ),
            component: port,
            ..Processor::default()
        });
        finish(fields, self.findings);
    }

    fn copy(&mut self, fields: &mut Fields, keys: &Keys, to: &mut Component) {
        for &(key, name) in keys {
            let Some(entry) = fields.take(key) else { continue };
            let property = self.property(entry, to.group, fields.place.at(entry.line));
            to.incomplete |= property.is_none();
            to.properties.extend(property.map(|property| Property { name: name.to_owned(), ..property }));
        }
    }
}

fn given<'a>(component: &'a Component, name: &str) -> Option<&'a str> {
    component.properties.iter().find(|property| property.name == name).map(|property| property.value.text.trim())
}
