//! Spelling a schema in Avro's notation.

use std::borrow::Cow;
use std::collections::HashMap;

use weir_expr::json::Json;

use super::TimeUnit;
use crate::{Field, Schema, Type, Value};

/// What an integer of unknown size is stored as.
const BIG_INTEGER_DIGITS: u32 = 38;

impl Schema {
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
struct Printer {
    /// How often each name of a type was given out.
    names: HashMap<String, usize>,
    /// That of the record being printed.
    time_unit: TimeUnit,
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
        let outer_unit = std::mem::replace(&mut self.time_unit, schema.time_unit);
        let fields = schema.fields().iter().map(|field| self.field(field, unique(&field.name, &mut taken))).collect();
        self.time_unit = outer_unit;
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
            Type::Time if self.time_unit == TimeUnit::Millis => logical("int", "time-millis"),
            Type::Time => logical("long", "time-micros"),
            Type::Timestamp => match self.time_unit {
                TimeUnit::Millis => logical("long", "timestamp-millis"),
                TimeUnit::Micros => logical("long", "timestamp-micros"),
                TimeUnit::Nanos => logical("long", "timestamp-nanos"),
            },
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
