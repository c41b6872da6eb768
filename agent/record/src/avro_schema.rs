//! Schemas in Avro's notation, which is NiFi's for every format.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use weir_api::{Error, Result};
use weir_expr::json::Json;

use crate::{Conformer, Field, Formats, Mode, Schema, Type, Value, json};

/// Named types may be used many times each, so a short text can describe a tree of any size.
const MAX_TYPES: usize = 200_000;
/// What an integer of unknown size is stored as.
const BIG_INTEGER_DIGITS: u32 = 38;

impl Schema {
    pub fn from_avro(text: &str) -> Result<Arc<Self>> {
        let text = text.trim_start_matches('\u{feff}');
        let read = Json::parse(text).map_err(Error::from).and_then(|json| Parser::default().parse(&json, ""));
        match read.map_err(|error| error.context("bad Avro schema"))? {
            (Type::Record(mut schema), _) => {
                Arc::make_mut(&mut schema).source = Some(text.into());
                Ok(schema)
            }
            (other, _) => Err(Error::invalid(format!("the Avro schema describes a {other}, not a record"))),
        }
    }

    /// The text that it was read from, or one made for it. A name that Avro forbids gets underscores, and keeps its
    /// own spelling as an alias.
    pub fn to_avro(&self) -> Cow<'_, str> {
        match &self.source {
            Some(text) => Cow::Borrowed(text),
            None => Printer::default().record(self, "nifiRecord").to_string().into(),
        }
    }
}

#[derive(Default)]
struct Parser {
    /// With the number of types in each. One that is still being read is `Any`.
    named: HashMap<String, (Type, usize)>,
    types: usize,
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

impl Parser {
    /// The type, and whether it allows null.
    fn parse(&mut self, json: &Json<'_>, namespace: &str) -> Result<(Type, bool)> {
        self.types += 1;
        if self.types > MAX_TYPES {
            return Err(Error::invalid(format!("it expands to more than {MAX_TYPES} types")));
        }
        let kind = match json {
            Json::String(name) if name == "null" => return Ok((Type::Any, true)),
            Json::String(name) => self.by_name(name, namespace)?,
            Json::Array(members) => {
                let all = members.iter().map(|member| self.parse(member, namespace)).collect::<Result<Vec<_>>>()?;
                let options = all.iter().filter(|it| **it != (Type::Any, true)).flat_map(|(kind, _)| kind.options());
                return Ok((Type::one_of(options.cloned().collect()), all.iter().any(|(_, is_nullable)| *is_nullable)));
            }
            _ => match (text(json, "type"), logical(json)?) {
                (Some("record" | "error" | "enum" | "fixed"), logical) => self.define(json, logical, namespace)?,
                (_, Some(logical)) => logical,
                (Some("array"), _) => Type::Array(self.parse(member(json, "items")?, namespace)?.0.into()),
                (Some("map"), _) => Type::Map(self.parse(member(json, "values")?, namespace)?.0.into()),
                _ => return self.parse(member(json, "type")?, namespace),
            },
        };
        Ok((kind, false))
    }

    fn by_name(&mut self, name: &str, namespace: &str) -> Result<Type> {
        Ok(match name {
            "boolean" => Type::Boolean,
            "int" => Type::Int,
            "long" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "string" => Type::String,
            "bytes" => Type::Bytes,
            _ => {
                let found = self.named.get(&format!("{namespace}.{name}")).or_else(|| self.named.get(name));
                let (kind, types) = found.ok_or_else(|| Error::invalid(format!("there is no type `{name}`")))?;
                self.types += types;
                kind.clone()
            }
        })
    }

    fn define(&mut self, json: &Json<'_>, logical: Option<Type>, enclosing: &str) -> Result<Type> {
        let name = member(json, "name")?.to_text();
        let full_name = match text(json, "namespace").unwrap_or(enclosing) {
            namespace if namespace.is_empty() || name.contains('.') => name.into_owned(),
            namespace => format!("{namespace}.{name}"),
        };
        let before = self.types;
        self.named.insert(full_name.clone(), (Type::Any, 0));
        let kind = match text(json, "type") {
            Some("enum") => Type::Enum(texts(json, "symbols").into()),
            Some("fixed") => logical.unwrap_or(Type::Bytes),
            _ => {
                let namespace = full_name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                let fields = member(json, "fields")?.children().map(|field| self.field(field, namespace));
                let mut schema = Schema::new(fields.collect::<Result<Vec<_>>>()?)?;
                schema.name = Some(full_name.clone());
                Type::Record(schema.into())
            }
        };
        self.named.insert(full_name, (kind.clone(), self.types - before));
        Ok(kind)
    }

    fn field(&mut self, json: &Json<'_>, namespace: &str) -> Result<Field> {
        let name = member(json, "name")?.to_text();
        let mut read = || {
            let (kind, is_nullable) = self.parse(member(json, "type")?, namespace)?;
            let default = json.get("default").map(|default| default_value(default, &kind)).transpose()?;
            let default = default.filter(|default| !default.is_null()).map(Box::new);
            Ok(Field { name: name.as_ref().into(), kind, is_nullable, default, aliases: texts(json, "aliases") })
        };
        read().map_err(|error: Error| error.context(format_args!("field `{name}`")))
    }
}

/// A logical type that Avro does not define is ignored, as its specification asks.
fn logical(json: &Json<'_>) -> Result<Option<Type>> {
    let digits = |json: &Json<'_>| json.to_text().parse::<u16>().map(u32::from).map_err(Error::invalid);
    Ok(Some(match text(json, "logicalType").unwrap_or_default() {
        "date" => Type::Date,
        "uuid" => Type::Uuid,
        "decimal" => Type::Decimal {
            precision: digits(member(json, "precision")?)?,
            scale: json.get("scale").map_or(Ok(0), digits)?,
        },
        name if name.starts_with("time-m") => Type::Time,
        name if name.trim_start_matches("local-").starts_with("timestamp-") => Type::Timestamp,
        _ => return Ok(None),
    }))
}

fn default_value(json: &Json<'_>, kind: &Type) -> Result<Value> {
    let mut value = match (json::to_value(json)?, kind) {
        (Value::Int(days), Type::Date) => {
            let day = weir_expr::date::from_millis(days.saturating_mul(86_400_000))?;
            Value::Date(jiff::tz::TimeZone::UTC.to_datetime(day).date())
        }
        (Value::String(text), Type::Bytes) => Value::Bytes(text.chars().map(|code| code as u8).collect()),
        (other, _) => other,
    };
    let conformed = Conformer { formats: &Formats::default(), mode: Mode::Convert }.value(&mut value, kind);
    conformed.map(|()| value).map_err(|error| error.context("its default"))
}

#[derive(Default)]
struct Printer {
    /// How often each name of a type was given out.
    names: HashMap<String, usize>,
}

fn string(text: impl Into<String>) -> Json<'static> {
    Json::String(text.into().into())
}

fn object<const N: usize>(members: [(&'static str, Json<'static>); N]) -> Json<'static> {
    Json::Object(members.map(|(key, value)| (key.into(), value)).into())
}

/// A valid name that `taken` does not have yet.
fn unique(wanted: &str, taken: &mut HashMap<String, usize>) -> String {
    let mut name = wanted.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if !name.starts_with(|c: char| c == '_' || c.is_ascii_alphabetic()) {
        name.insert(0, '_');
    }
    let uses = taken.entry(name.clone()).or_default();
    *uses += 1;
    if *uses == 1 { name } else { unique(&format!("{name}_{uses}"), taken) }
}

impl Printer {
    fn record(&mut self, schema: &Schema, fallback: &str) -> Json<'static> {
        let full_name = schema.name.as_deref().unwrap_or_default();
        let (namespace, name) = full_name.rsplit_once('.').unwrap_or(("org.apache.nifi", full_name));
        let name = unique(if name.is_empty() { fallback } else { name }, &mut self.names);
        let mut taken = HashMap::new();
        let fields = schema.fields().iter().map(|field| self.field(field, unique(&field.name, &mut taken))).collect();
        object([
            ("type", string("record")),
            ("name", string(name)),
            ("namespace", string(namespace)),
            ("fields", Json::Array(fields)),
        ])
    }

    fn field(&mut self, field: &Field, name: String) -> Json<'static> {
        let default =
            field.default.as_deref().filter(|it| matches!(it, Value::Bool(_) | Value::String(_)) || it.is_number());
        let default = default.filter(|default| field.kind.options()[0].describes(default));
        let kind = self.union(&field.kind, field.is_nullable, &format!("{name}Type"));
        let renamed = (name != *field.name).then_some(&*field.name);
        let aliases: Vec<_> = field.aliases.iter().map(String::as_str).chain(renamed).map(string).collect();
        let mut members = vec![("name".into(), string(name)), ("type".into(), kind)];
        members.extend(default.map(|default| match default {
            Value::Bool(truth) => ("default".into(), Json::Bool(*truth)),
            Value::String(text) => ("default".into(), string(text.as_str())),
            number => ("default".into(), Json::Number(number.to_text().into_owned().into())),
        }));
        members.extend((!aliases.is_empty()).then(|| ("aliases".into(), Json::Array(aliases))));
        Json::Object(members)
    }

    fn union(&mut self, kind: &Type, is_nullable: bool, name: &str) -> Json<'static> {
        let mut members: Vec<Json<'static>> = Vec::new();
        for option in kind.options().iter().map(|option| self.single(option, name)) {
            // A union may not have one underlying type twice: a date beside an int falls back to text.
            let base = |json: &Json<'_>| json.get("name").or(json.get("type")).unwrap_or(json).to_text().into_owned();
            let is_new = |json: &Json<'_>| members.iter().all(|other| base(other) != base(json));
            let member = [option, string("string")].into_iter().find(is_new);
            members.extend(member);
        }
        members.extend(is_nullable.then(|| string("null")));
        if members.len() == 1 { members.remove(0) } else { Json::Array(members) }
    }

    fn single(&mut self, kind: &Type, name: &str) -> Json<'static> {
        let logical = |base, logical| object([("type", string(base)), ("logicalType", string(logical))]);
        let number = |digits: u32| Json::Number(digits.to_string().into());
        match kind {
            Type::Any | Type::Char | Type::String => string("string"),
            Type::Byte | Type::Short => string("int"),
            Type::Boolean | Type::Int | Type::Long | Type::Float | Type::Double | Type::Bytes => {
                string(kind.to_string())
            }
            Type::BigInt => self.single(&Type::Decimal { precision: BIG_INTEGER_DIGITS, scale: 0 }, name),
            Type::Decimal { precision, scale } => object([
                ("type", string("bytes")),
                ("logicalType", string("decimal")),
                ("precision", number(*precision.max(&1))),
                ("scale", number(*scale)),
            ]),
            Type::Uuid => logical("string", "uuid"),
            Type::Date => logical("int", "date"),
            Type::Time => logical("int", "time-millis"),
            Type::Timestamp => logical("long", "timestamp-millis"),
            Type::Enum(symbols) => object([
                ("type", string("enum")),
                ("name", string(unique(name, &mut self.names))),
                ("symbols", Json::Array(symbols.iter().map(string).collect())),
            ]),
            // A type does not say whether its elements may be null.
            Type::Array(element) => object([("type", string("array")), ("items", self.union(element, true, name))]),
            Type::Map(value) => object([("type", string("map")), ("values", self.union(value, true, name))]),
            Type::Record(schema) => self.record(schema, name),
            Type::Choice(_) => self.union(kind, false, name),
        }
    }
}
