//! One thing that a path selected.

use std::borrow::Cow;

use weir_api::Subject;

use super::{Key, Location};
use crate::{Record, Type, Value};

/// A field, an element or the result of a function. It knows what it lies in, up to the record.
#[derive(Clone, Copy)]
pub struct Selected<'a> {
    held: Held<'a>,
    name: &'a str,
    declared: &'a Type,
    pub(super) parent: Option<&'a Selected<'a>>,
    pub(super) link: Link<'a>,
}

#[derive(Clone, Copy)]
enum Held<'a> {
    Root(&'a Record),
    Value(&'a Value),
}

/// How it is reached from its parent.
#[derive(Clone, Copy)]
pub(super) enum Link<'a> {
    Root,
    Field,
    Entry(&'a str),
    Element(usize),
    /// An element that `//` passed through. `..` steps over its array.
    PassedElement(usize),
    Computed,
}

impl<'a> Selected<'a> {
    pub fn root(record: &'a Record) -> Self {
        Self { held: Held::Root(record), name: "root", declared: &Type::Any, parent: None, link: Link::Root }
    }

    pub(super) fn computed(name: &'a str, value: &'a Value) -> Self {
        Self { held: Held::Value(value), name, declared: &Type::Any, parent: None, link: Link::Computed }
    }

    /// Borrowed, except for the root.
    #[inline]
    pub fn value(&self) -> Cow<'a, Value> {
        match self.held {
            Held::Value(value) => Cow::Borrowed(value),
            Held::Root(record) => Cow::Owned(record.clone().into()),
        }
    }

    /// The value, unless this is the root.
    #[inline]
    pub fn inner_value(&self) -> Option<&'a Value> {
        if let Held::Value(value) = self.held { Some(value) } else { None }
    }

    pub fn is_null(&self) -> bool {
        self.inner_value().is_some_and(Value::is_null)
    }

    pub fn record(&self) -> Option<&'a Record> {
        match self.held {
            Held::Root(record) | Held::Value(Value::Record(record)) => Some(record),
            Held::Value(_) => None,
        }
    }

    /// An element or an entry has the name of its array or map.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The type in the schema, which is `Any` for a field that it lacks.
    pub fn declared_type(&self) -> &'a Type {
        self.declared
    }

    /// NiFi's name of the type, such as `STRING` or `ARRAY`.
    pub fn type_name(&self) -> String {
        let own = if *self.declared == Type::Any { Type::of(&self.value()).unwrap_or_default() } else { Type::Any };
        match if own == Type::Any { self.declared } else { &own } {
            Type::Any => "STRING".to_owned(),
            Type::Bytes => "ARRAY".to_owned(),
            Type::Choice(_) => "CHOICE".to_owned(),
            other => other.to_string().chars().take_while(char::is_ascii_alphabetic).collect::<String>().to_uppercase(),
        }
    }

    /// The record, array or map that it lies in, then what that lies in, and last the root.
    pub fn ancestors(&self) -> impl Iterator<Item = &'a Selected<'a>> + use<'a> {
        std::iter::successors(self.parent, |field| field.parent)
    }

    /// `None` for the result of a function.
    pub fn location(&self) -> Option<Location> {
        let mut keys = Vec::new();
        for field in std::iter::successors(Some(self), |field| field.parent) {
            keys.extend(match field.link {
                Link::Root => None,
                Link::Field => Some(Key::Field(field.name.into())),
                Link::Entry(key) => Some(Key::Entry(key.into())),
                Link::Element(index) | Link::PassedElement(index) => Some(Key::Element(index)),
                Link::Computed => return None,
            });
        }
        keys.reverse();
        Some(Location(keys))
    }

    /// The subject for an expression that may use `field.name`, `field.type` and `field.value`.
    pub fn variables(self, item: &'a dyn Subject) -> FieldVariables<'a> {
        FieldVariables { field: self, item }
    }

    /// A field of a record or an entry of a map. One that is not there is `Missing`.
    #[inline]
    pub(super) fn child(&'a self, name: &'a str) -> Self {
        if let Some(record) = self.record() {
            return match record.schema().resolve(name) {
                Some(index) => self.field(record, index),
                None => self.inner(&Value::Missing, name, &Type::Any, Link::Field),
            };
        }
        match (self.inner_value(), self.declared) {
            (Some(Value::Map(entries)), _) => self.entry(name, entry(entries, name)),
            (_, Type::Map(_)) => self.entry(name, &Value::Missing),
            (_, Type::Record(schema)) => {
                let declared = schema.field(name).map_or(&Type::Any, |field| &field.kind);
                self.inner(&Value::Missing, name, declared, Link::Field)
            }
            _ => self.inner(&Value::Missing, name, &Type::Any, Link::Field),
        }
    }

    #[inline]
    pub(super) fn field(&'a self, record: &'a Record, index: usize) -> Self {
        let field = &record.schema().fields()[index];
        self.inner(&record.values()[index], &field.name, &field.kind, Link::Field)
    }

    pub(super) fn entry(&'a self, key: &'a str, value: &'a Value) -> Self {
        self.member(value, Link::Entry(key))
    }

    pub(super) fn member(&'a self, value: &'a Value, link: Link<'a>) -> Self {
        let declared = if let Type::Array(inner) | Type::Map(inner) = self.declared { inner } else { &Type::Any };
        self.inner(value, self.name, declared, link)
    }

    #[inline]
    fn inner(&'a self, value: &'a Value, name: &'a str, declared: &'a Type, link: Link<'a>) -> Self {
        Self { held: Held::Value(value), name, declared, parent: Some(self), link }
    }
}

pub(super) fn entry<'a>(entries: &'a [(crate::Text, Value)], key: &str) -> &'a Value {
    entries.iter().find(|(known, _)| known == key).map_or(&Value::Missing, |(_, value)| value)
}

/// An item's attributes, with a field's name, type and value in front of them.
pub struct FieldVariables<'a> {
    field: Selected<'a>,
    item: &'a dyn Subject,
}

impl Subject for FieldVariables<'_> {
    fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        match name {
            "field.name" => Some(self.field.name.into()),
            "field.type" => Some(self.field.type_name().into()),
            "field.value" => match self.field.inner_value() {
                Some(value) => (!value.is_null()).then(|| value.to_text()),
                None => Some(self.field.value().to_text().into_owned().into()),
            },
            _ => self.item.attribute(name),
        }
    }

    fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str)) {
        self.item.for_each_attribute(visit);
    }

    fn state(&self, name: &str) -> Option<Cow<'_, str>> {
        self.item.state(name)
    }
}
