//! Reading a schema in Avro's notation. One pass gives both how values are stored and their types as records.

use std::collections::HashMap;
use std::sync::Arc;

use weir_api::{Error, Result};
use weir_expr::json::Json;

use super::{AvroSchema, Node, NodeId, Scalar, TimeUnit, decimal};
use crate::lenient::Mender;
use crate::{Conformer, Field, Formats, Mode, Schema, Type, Value, json};

/// Named types may be used many times each, so a short text can describe a tree of any size.
const MAX_TYPES: usize = 200_000;

impl AvroSchema {
    /// For the schema of stored data. A default that does not suit its field is ignored, since no value depends on it.
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(text, false)
    }

    pub(super) fn read(text: &str, checks_defaults: bool) -> Result<Self> {
        // Avro's own parser allows comments.
        let (given, mut text) = (text.trim_start_matches('\u{feff}'), String::new());
        Mender::default().mend(given, true, &mut text);
        let text = text.trim_end();
        let mut parser = Parser { checks_defaults, ..Parser::default() };
        let read = Json::parse(text).map_err(Error::from).and_then(|json| parser.parse(&json, ""));
        let Parsed { node: root, mut kind, .. } = read.map_err(|error| error.context("bad Avro schema"))?;
        if let Type::Record(schema) = &mut kind {
            let inner = Arc::clone(schema);
            let outer = Arc::make_mut(schema);
            (outer.source, outer.is_recursive) = (Some(text.into()), parser.is_recursive);
            for node in &mut parser.nodes {
                if let Node::Record(own, _) = node
                    && Arc::ptr_eq(own, &inner)
                {
                    *own = Arc::clone(schema);
                }
            }
        }
        Ok(Self { nodes: parser.nodes, root, kind, is_recursive: parser.is_recursive })
    }
}

#[derive(Default)]
struct Parser {
    nodes: Vec<Node>,
    /// With the number of types in each. One that is still being read is `Any`, and has none.
    named: HashMap<String, (Parsed, usize)>,
    types: usize,
    checks_defaults: bool,
    is_recursive: bool,
    /// The finest in the record being read.
    time_unit: TimeUnit,
}

#[derive(Clone)]
struct Parsed {
    node: NodeId,
    kind: Type,
    is_nullable: bool,
}

fn text<'a>(json: &'a Json<'_>, key: &str) -> Option<&'a str> {
    if let Some(Json::String(text)) = json.get(key) { Some(text) } else { None }
}

fn texts(json: &Json<'_>, key: &str) -> Vec<String> {
    json.get(key).into_iter().flat_map(Json::children).map(|text| text.to_text().into_owned()).collect()
}

fn member<'a, 'j>(json: &'a Json<'j>, key: &str) -> Result<&'a Json<'j>> {
    json.get(key).ok_or_else(|| Error::invalid(format!("`{key}` is missing")))
}

fn number<T: std::str::FromStr>(json: &Json<'_>, key: &str) -> Result<T> {
    let text = member(json, key)?.to_text();
    text.parse().map_err(|_| Error::invalid(format!("`{text}` is not a valid `{key}`")))
}

impl Parser {
    fn add(&mut self, node: Node, kind: Type) -> Parsed {
        self.nodes.push(node);
        Parsed { node: NodeId(self.nodes.len() - 1), kind, is_nullable: false }
    }

    fn add_scalar(&mut self, scalar: Scalar) -> Parsed {
        self.time_unit = self.time_unit.max(scalar.time_unit());
        let kind = scalar.kind();
        self.add(Node::Scalar(scalar), kind)
    }

    fn parse(&mut self, json: &Json<'_>, namespace: &str) -> Result<Parsed> {
        self.types += 1;
        if self.types > MAX_TYPES {
            return Err(Error::invalid(format!("it expands to more than {MAX_TYPES} types")));
        }
        Ok(match json {
            Json::String(name) if name == "null" => Parsed { is_nullable: true, ..self.add(Node::Null, Type::Any) },
            Json::String(name) => match primitive(name) {
                Some(scalar) => self.add_scalar(scalar),
                None => self.by_name(name, namespace)?,
            },
            Json::Array(members) => {
                let all = members.iter().map(|member| self.parse(member, namespace)).collect::<Result<Vec<_>>>()?;
                let present = all.iter().filter(|it| self.nodes[it.node.0] != Node::Null);
                let kind = Type::one_of(present.flat_map(|it| it.kind.options()).cloned().collect());
                let union = self.add(Node::Union(all.iter().map(|it| it.node).collect()), kind);
                Parsed { is_nullable: all.iter().any(|it| it.is_nullable), ..union }
            }
            _ => match text(json, "type") {
                Some("record" | "error" | "enum" | "fixed") => self.define(json, namespace)?,
                Some("array") => {
                    let items = self.parse(member(json, "items")?, namespace)?;
                    self.add(Node::Array(items.node), Type::Array(items.kind.into()))
                }
                Some("map") => {
                    let values = self.parse(member(json, "values")?, namespace)?;
                    self.add(Node::Map(values.node), Type::Map(values.kind.into()))
                }
                name => match name.and_then(primitive) {
                    Some(base) => self.add_scalar(logical(json, base)?),
                    None => self.parse(member(json, "type")?, namespace)?,
                },
            },
        })
    }

    fn by_name(&mut self, name: &str, namespace: &str) -> Result<Parsed> {
        let found = self.named.get(&format!("{namespace}.{name}")).or_else(|| self.named.get(name));
        let (parsed, types) = found.ok_or_else(|| Error::invalid(format!("there is no type `{name}`")))?;
        self.types += types;
        self.is_recursive |= parsed.kind == Type::Any;
        Ok(parsed.clone())
    }

    fn define(&mut self, json: &Json<'_>, enclosing: &str) -> Result<Parsed> {
        let name = member(json, "name")?.to_text();
        let full_name = match text(json, "namespace").unwrap_or(enclosing) {
            namespace if namespace.is_empty() || name.contains('.') => name.into_owned(),
            namespace => format!("{namespace}.{name}"),
        };
        let before = self.types;
        let parsed = match text(json, "type") {
            Some("enum") => self.add_scalar(Scalar::Enum(texts(json, "symbols").into())),
            Some("fixed") => self.add_scalar(logical(json, Scalar::Bytes(Some(number(json, "size")?)))?),
            _ => self.record(json, &full_name)?,
        };
        self.named.insert(full_name, (parsed.clone(), self.types - before));
        Ok(parsed)
    }

    fn record(&mut self, json: &Json<'_>, full_name: &str) -> Result<Parsed> {
        let unfinished = self.add(Node::Record(Arc::default(), Vec::new()), Type::Any);
        self.named.insert(full_name.to_owned(), (unfinished.clone(), 0));
        let namespace = full_name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let outer_unit = std::mem::take(&mut self.time_unit);
        let fields = member(json, "fields")?.children().map(|field| self.field(field, namespace));
        let (fields, nodes): (Vec<_>, _) = fields.collect::<Result<_>>()?;
        let mut schema = Schema::new(fields)?;
        schema.name = Some(full_name.to_owned());
        schema.time_unit = std::mem::replace(&mut self.time_unit, outer_unit);
        let schema = Arc::new(schema);
        self.nodes[unfinished.node.0] = Node::Record(Arc::clone(&schema), nodes);
        Ok(Parsed { kind: Type::Record(schema), ..unfinished })
    }

    fn field(&mut self, json: &Json<'_>, namespace: &str) -> Result<(Field, NodeId)> {
        let name = member(json, "name")?.to_text();
        let mut read = || {
            let Parsed { node, kind, is_nullable } = self.parse(member(json, "type")?, namespace)?;
            let first = match &self.nodes[node.0] {
                Node::Union(branches) => branches.first().unwrap_or(&node),
                _ => &node,
            };
            let default = json.get("default").map(|default| default_value(default, &self.nodes[first.0], &kind));
            let default = default.filter(|default| self.checks_defaults || default.is_ok());
            let default = default.transpose()?.filter(|default| !default.is_null()).map(Box::new);
            Ok((
                Field { name: name.as_ref().into(), kind, is_nullable, default, aliases: texts(json, "aliases") },
                node,
            ))
        };
        read().map_err(|error: Error| error.context(format_args!("field `{name}`")))
    }
}

fn primitive(name: &str) -> Option<Scalar> {
    Some(match name {
        "boolean" => Scalar::Boolean,
        "int" => Scalar::Int,
        "long" => Scalar::Long,
        "float" => Scalar::Float,
        "double" => Scalar::Double,
        "string" => Scalar::String,
        "bytes" => Scalar::Bytes(None),
        _ => return None,
    })
}

/// A logical type that Avro does not define for `base` is ignored, as its specification asks.
fn logical(json: &Json<'_>, base: Scalar) -> Result<Scalar> {
    use TimeUnit::{Micros, Millis, Nanos};
    Ok(match (text(json, "logicalType").unwrap_or_default(), base) {
        ("date", Scalar::Int) => Scalar::Date,
        ("time-millis", Scalar::Int) => Scalar::Time(Millis),
        ("time-micros", Scalar::Long) => Scalar::Time(Micros),
        ("timestamp-millis", Scalar::Long) => Scalar::Timestamp(Millis),
        ("timestamp-micros", Scalar::Long) => Scalar::Timestamp(Micros),
        ("timestamp-nanos", Scalar::Long) => Scalar::Timestamp(Nanos),
        ("local-timestamp-millis", Scalar::Long) => Scalar::LocalTimestamp(Millis),
        ("local-timestamp-micros", Scalar::Long) => Scalar::LocalTimestamp(Micros),
        ("local-timestamp-nanos", Scalar::Long) => Scalar::LocalTimestamp(Nanos),
        ("uuid", Scalar::String) => Scalar::Uuid,
        ("uuid", Scalar::Bytes(Some(16))) => Scalar::BinaryUuid,
        ("big-decimal", Scalar::Bytes(None)) => Scalar::BigDecimal,
        ("decimal", Scalar::Bytes(size)) => {
            let scale = json.get("scale").map_or(Ok(0), |_| number(json, "scale"))?;
            decimal::scalar(number(json, "precision")?, scale, size)?
        }
        (_, base) => base,
    })
}

/// Avro spells a default as it is stored: a date as days, and bytes as one character each.
fn default_value(json: &Json<'_>, node: &Node, kind: &Type) -> Result<Value> {
    let mut value = match (json::to_value(json)?, node) {
        (Value::Int(whole), Node::Scalar(scalar)) if !matches!(scalar, Scalar::Decimal { .. }) => {
            scalar.load_integer(whole)?
        }
        (Value::String(text), Node::Scalar(scalar @ (Scalar::Bytes(_) | Scalar::Decimal { .. }))) => {
            let mut value = Value::Null;
            scalar.load_bytes(&text.chars().map(|code| code as u8).collect::<Vec<_>>(), &mut value)?;
            value
        }
        (other, _) => other,
    };
    let conformed = Conformer { formats: &Formats::default(), mode: Mode::Convert }.value(&mut value, kind);
    conformed.map(|()| value).map_err(|error| error.context("its default"))
}
