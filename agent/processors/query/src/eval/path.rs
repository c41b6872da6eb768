//! `RPATH` and its typed forms.

use weir_api::{Error, Result};
use weir_record::{Record, RecordPath, Type, Value};

use super::Memo;
use super::cast::Target;

#[derive(Clone, PartialEq)]
pub struct Selector {
    /// The type of the one value. Without it, several values make an array.
    target: Option<Target>,
    compiled: Memo<RecordPath>,
}

impl Selector {
    /// With the type of its result.
    pub fn named(name: &str) -> Option<(Self, Type)> {
        let (target, kind) = match name.strip_prefix("RPATH")? {
            "" => (None, Type::Any),
            "_STRING" => (Some(Target::TEXT), Type::String),
            "_INT" => (Some(Target::Whole { bits: 32 }), Type::Int),
            "_LONG" | "_DATE" => (Some(Target::Whole { bits: 64 }), Type::Long),
            "_FLOAT" => (Some(Target::Real), Type::Float),
            "_DOUBLE" => (Some(Target::Double), Type::Double),
            _ => return None,
        };
        Some((Self { target, compiled: Memo::new() }, kind))
    }

    pub fn select(&self, within: &Value, path: &Value) -> Result<Value> {
        if path.is_null() {
            return Ok(Value::Null);
        }
        let (text, mut first, mut all) = (path.to_text(), None, Vec::new());
        let mut keep = |value: Value| match first {
            _ if value.is_null() && self.target.is_some() => {}
            None => first = Some(value),
            Some(_) => all.push(value),
        };
        self.compiled.with(&text, || RecordPath::new(&text), |path| each(path, within, &mut keep))?;
        match (first, self.target) {
            (None, _) => Ok(Value::Null),
            (Some(first), None) if all.is_empty() => Ok(first),
            (Some(first), None) => Ok(Value::Array(std::iter::once(first).chain(all).collect())),
            (Some(_), Some(_)) if !all.is_empty() => {
                Err(Error::invalid(format!("`{text}` selects more than one value")))
            }
            (Some(only @ Value::String(_)), Some(Target::TEXT)) => Ok(only),
            (Some(only @ Value::Bool(_)), Some(Target::TEXT)) => Ok(only.to_text().as_ref().into()),
            (Some(only), Some(target)) => target.convert(&only),
        }
    }
}

fn each(path: &RecordPath, within: &Value, keep: &mut dyn FnMut(Value)) -> Result<()> {
    match within {
        Value::Missing | Value::Null => Ok(()),
        Value::Record(record) => path.each(record, |selected| {
            keep(selected.value().into_owned());
            Ok(())
        }),
        Value::Array(elements) => elements.iter().try_for_each(|element| each(path, element, keep)),
        Value::Map(entries) => each(path, &Record::from_pairs(entries.iter().cloned())?.into(), keep),
        other => {
            Err(Error::invalid(format!("RPATH needs a record, a map or an array of them, not {}", other.describe())))
        }
    }
}
