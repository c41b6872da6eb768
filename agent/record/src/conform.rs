//! Bringing a record into the shape and the types of a schema.

use std::sync::Arc;

use weir_api::{Error, Result};

use crate::arrange::arrange;
use crate::infer::{infer_all, is_json_number};
use crate::shapes::untyped;
use crate::{Formats, Record, Schema, Type, Value, scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Converts each value to its field's type.
    Convert,
    /// Only arranges the fields, since the schema was widened to describe the values as they are.
    Arrange,
}

/// Gives records the fields of a schema, in its order. Others are dropped, and absent ones get their default.
/// A null in a field that may not have one stays: whoever stores it decides.
#[derive(Clone, Copy)]
pub struct Conformer<'a> {
    pub formats: &'a Formats,
    pub mode: Mode,
}

impl Conformer<'_> {
    #[inline]
    pub fn record(self, record: &mut Record, schema: &Arc<Schema>) -> Result<()> {
        if !Arc::ptr_eq(&record.schema, schema) {
            let is_twin = untyped(schema).is_some_and(|twin| Arc::ptr_eq(twin, &record.schema));
            if !is_twin && !schema.has_names_of(&record.schema) {
                arrange(record, schema);
            }
            record.schema = Arc::clone(schema);
        }
        for (field, value) in schema.fields().iter().zip(&mut record.values) {
            if let Some(default) = &field.default
                && (*value == Value::Missing || (value.is_null() && !field.is_nullable))
            {
                value.clone_from(default);
            }
            self.value(value, &field.kind).map_err(|error| error.context(format_args!("field `{}`", field.name)))?;
        }
        Ok(())
    }

    #[inline]
    pub fn value(self, value: &mut Value, kind: &Type) -> Result<()> {
        match (kind, &*value) {
            (Type::Any, _) | (_, Value::Missing | Value::Null) | (Type::String, Value::String(_)) => Ok(()),
            (Type::Long, Value::Int(_)) | (Type::Double, Value::Number(_)) | (Type::Boolean, Value::Bool(_)) => Ok(()),
            (Type::Int, Value::Int(whole)) if i32::try_from(*whole).is_ok() => Ok(()),
            (_, scalar) if self.mode == Mode::Arrange && scalar.is_scalar() => Ok(()),
            _ => self.convert(value, kind),
        }
    }

    /// Converts the values that can be converted, if their type `is_wanted`, and renames aliases. It drops nothing.
    pub fn where_possible(self, record: &mut Record, schema: &Schema, is_wanted: fn(&Type) -> bool) {
        let is_aligned = schema.has_names_of(&record.schema);
        for index in 0..record.values.len() {
            let name = &record.schema.fields()[index].name;
            let Some(field) = (if is_aligned { schema.fields().get(index) } else { schema.field(name) }) else {
                continue;
            };
            if !is_aligned && field.name != *name && record.rename_at(index, &field.name).is_err() {
                continue;
            }
            let value = &mut record.values[index];
            if !value.is_scalar() || !field.kind.describes(value) {
                self.value_where_possible(value, &field.kind, is_wanted);
            }
        }
    }

    fn value_where_possible(self, value: &mut Value, kind: &Type, is_wanted: fn(&Type) -> bool) {
        let each = |values: &mut [Value], kind| {
            values.iter_mut().for_each(|it| self.value_where_possible(it, kind, is_wanted))
        };
        let mut containers = kind.options().iter().filter(|option| match value {
            Value::Record(_) => matches!(option, Type::Record(_) | Type::Map(_)),
            Value::Array(_) => matches!(option, Type::Array(_)),
            _ => false,
        });
        match (containers.next().filter(|_| containers.next().is_none()), &mut *value) {
            (Some(Type::Record(schema)), Value::Record(record)) => self.where_possible(record, schema, is_wanted),
            (Some(Type::Array(element)), Value::Array(values)) => each(values, element),
            (Some(Type::Map(element)), Value::Record(record)) => {
                each(&mut record.values, element);
                let present = record.iter().filter(|(_, value)| **value != Value::Missing);
                *value = Value::Map(present.map(|(name, value)| (name.into(), value.clone())).collect());
            }
            (_, other) if !kind.options().iter().any(is_wanted) || kind.describes(other) => {}
            _ => {
                let mut converted = value.clone();
                if self.value(&mut converted, kind).is_ok() {
                    *value = converted;
                }
            }
        }
    }

    fn convert(self, value: &mut Value, kind: &Type) -> Result<()> {
        match (kind, &mut *value) {
            (Type::Choice(options), _) => {
                return self.choose(value, options).ok_or_else(|| mismatch(value, kind, None));
            }
            (Type::Record(schema), Value::Record(record)) => return self.record(record, schema),
            (Type::Array(element), Value::Array(values)) => {
                return values.iter_mut().try_for_each(|value| self.value(value, element));
            }
            (Type::Map(kind), Value::Map(entries)) => {
                return entries.iter_mut().try_for_each(|(_, value)| self.value(value, kind));
            }
            (Type::Record(_), Value::Map(entries)) => *value = Record::from_pairs(std::mem::take(entries))?.into(),
            (Type::Map(_), Value::Record(Record { schema, values })) => {
                let entries =
                    schema.fields().iter().map(|field| field.name.as_ref().into()).zip(std::mem::take(values));
                *value = Value::Map(entries.filter(|(_, value)| *value != Value::Missing).collect());
            }
            (Type::Array(_) | Type::Map(_) | Type::Record(_), Value::String(text)) if text.is_empty() => {
                *value = Value::Null;
            }
            // Formats such as XML cannot tell one value from an array of one.
            (Type::Array(_), _) => *value = Value::Array(vec![std::mem::take(value)]),
            (Type::Int | Type::Long | Type::Double, Value::String(text)) if is_json_number(text) => {
                *value = Value::number(text);
            }
            (Type::Boolean, Value::String(text)) if matches!(&**text, "true" | "false") => {
                *value = Value::Bool(text == "true");
            }
            (Type::Double, Value::Int(whole)) => *value = Value::Double(*whole as f64),
            (_, other) if kind.describes(other) => return Ok(()),
            _ => {
                *value = scalar::convert(value, kind, self.formats).map_err(|cause| mismatch(value, kind, cause))?;
                return Ok(());
            }
        }
        self.value(value, kind)
    }

    /// Prefers the type that the value has, then the one that its text spells, then any that it converts to.
    fn choose(self, value: &mut Value, options: &[Type]) -> Option<()> {
        if let Some(own) = options.iter().find(|option| option.describes(value)) {
            return if value.is_scalar() { Some(()) } else { self.value(value, own).ok() };
        }
        let mut spelt = value.clone();
        infer_all(&mut spelt, true, self.formats);
        let mut options: Vec<_> = options.iter().collect();
        options.sort_by_key(|option| (!option.describes(&spelt), matches!(option, Type::String | Type::Array(_))));
        let converted = |option| {
            let mut copy = value.clone();
            self.value(&mut copy, option).ok().map(|()| copy)
        };
        *value = options.into_iter().find_map(converted)?;
        Some(())
    }
}

#[cold]
fn mismatch(value: &Value, kind: &Type, cause: Option<String>) -> Error {
    let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    Error::invalid(format!("{} is not a valid {kind}{cause}", value.describe()))
}
