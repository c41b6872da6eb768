//! Connections, as the file states them.

use super::graph::{End, Link};
use super::{Reader, fields, finish};
use crate::fields::{Fields, boolean, count};
use crate::yaml::Node;
use crate::{Connection, Findings, Format, Kind, Prioritizer, parse_duration, parse_size};

/// The back pressure of a connection in NiFi's JSON that states none.
const NIFI_MAX_COUNT: u64 = 10_000;
const NIFI_MAX_SIZE: u64 = 1 << 30;

/// The keys of one end: for its mapping in JSON, and for its id and its name in `config.yml`.
pub type EndKeys = [&'static str; 3];
pub const SOURCE: EndKeys = ["source", "source id", "source name"];
pub const DESTINATION: EndKeys = ["destination", "destination id", "destination name"];

impl Reader<'_, '_> {
    pub fn connection(&mut self, node: &Node, group: usize) {
        let mut fields = fields(node, "a connection", None, self.findings);
        fields.place.component = fields.text("name", self.findings).map(|name| name.value);
        let (id, is_json) = (self.identity(&mut fields).map(str::to_owned), self.flow.format == Format::Json);
        let (is_nifi_json, findings) = (is_json && !self.is_cpp(), &mut *self.findings);
        let [source, destination] = [SOURCE, DESTINATION].map(|keys @ [mapping, id, name]| {
            let end = end(&mut fields, keys, findings);
            if end.is_none() {
                let keys = if is_json { format!("`{mapping}` with an `id`") } else { format!("`{id}` or `{name}`") };
                findings.error(Kind::Wiring, fields.place, format!("the connection has a loose end; give {keys}"));
            }
            end
        });
        let (several, one) = ("source relationship names", "source relationship name");
        let (several, one) = (fields.texts(several, findings), fields.texts(one, findings));
        let connection = Connection {
            id,
            line: fields.line,
            expiration: fields.located("flowfile expiration", parse_duration, findings),
            prioritizers: fields.values("queue prioritizer class", Prioritizer::parse, findings),
            max_count: fields.value("max work queue size", count, findings).or(is_nifi_json.then_some(NIFI_MAX_COUNT)),
            max_size: fields
                .value("max work queue data size", parse_size, findings)
                .or(is_nifi_json.then_some(NIFI_MAX_SIZE)),
            drop_empty: fields.value("drop empty", boolean, findings).unwrap_or(false),
            ..Connection::default()
        };
        let relationships = if several.is_empty() { one } else { several };
        let name = fields.place.component.map(str::to_owned);
        self.graph.links.push(Link { name, group, source, relationships, destination, connection });
        finish(fields, findings);
    }
}

pub fn end(fields: &mut Fields, [mapping, id, name]: EndKeys, findings: &mut Findings) -> Option<End> {
    let (mut id, name, mut instance) = (fields.text(id, findings), fields.text(name, findings), None);
    if let Some(mut mapping) = fields.section(mapping, findings) {
        id = mapping.text("id", findings);
        instance = mapping.text("instanceIdentifier", findings).map(|it| it.value.to_owned());
    }
    let may_be_name = id.is_none();
    id.or(name).map(|it| End { reference: it.value.to_owned(), instance, may_be_name, line: it.line })
}
