//! The parts of a record that make it a reading.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_api::prelude::*;
use weir_record::{Formats, Record, Type, Value};

/// Of a key, and of a text that is remembered.
pub(crate) const LONGEST_TEXT: usize = 1024;
/// Stands between the parts of a key.
pub(crate) const SEPARATOR: char = '\x1f';

/// When a reading was taken, and whether it can be believed.
#[derive(Properties)]
pub struct ReadingFields {
    /// The field with the time of the reading: a timestamp, ISO 8601 text, or milliseconds since 1970. If it is set to
    /// the empty text, the time is when the item entered the agent.
    #[property(default = "time")]
    time_field: String,
    /// The field with the quality. A reading is good if this is absent, or is `good`, `ok`, `true` or `192`.
    #[property(default = "quality")]
    quality_field: String,
}

impl ReadingFields {
    /// In milliseconds since 1970.
    pub fn time(&self, record: &Record, item: &Item) -> Result<i64> {
        let name = &self.time_field;
        if name.is_empty() {
            return Ok(item.entry_date().cast_signed());
        }
        let value = record.get(name);
        let moment = match value {
            Value::String(text) => {
                Formats::default().parse(text, &Type::Timestamp).ok().and_then(|time| time.to_moment())
            }
            other => other.to_moment().or_else(|| Timestamp::from_millisecond(other.as_i64()?).ok()),
        };
        moment.map(Timestamp::as_millisecond).ok_or_else(|| {
            Error::invalid(format!(
                "the Time Field `{name}` has {}, and not ISO 8601 or milliseconds",
                value.describe()
            ))
        })
    }

    /// The quality, unless it is good.
    pub fn flaw<'a>(&self, record: &'a Record) -> Option<&'a Value> {
        let is_good = |text: &str| ["good", "", "ok", "true", "192"].iter().any(|word| text.eq_ignore_ascii_case(word));
        Some(record.get(&self.quality_field)).filter(|quality| !is_good(&quality.to_text()))
    }
}

/// A plain value that can be stored.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Cell {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Double(f64),
    Text(String),
}

impl Cell {
    pub fn of(value: &Value) -> Result<Self> {
        Ok(match value {
            Value::Missing | Value::Null => Self::Null,
            Value::Bool(truth) => Self::Bool(*truth),
            Value::Int(whole) => Self::Int(*whole),
            // Through its spelling, so that 49.98 does not become 49.97999954.
            Value::Float(_) => Self::number(value.to_text().parse().ok()),
            _ if value.is_number() => Self::number(value.as_f64()),
            _ => match value.to_text() {
                text if text.len() > LONGEST_TEXT => return Err(Error::invalid("a value is longer than 1,024 bytes")),
                text => Self::Text(text.into_owned()),
            },
        })
    }

    fn number(number: Option<f64>) -> Self {
        number.filter(|number| number.is_finite()).map_or(Self::Null, Self::Double)
    }

    /// Also of text that spells a number, as CSV gives it.
    pub(crate) fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(whole) => Some(*whole as f64),
            Self::Double(number) => Some(*number),
            Self::Text(text) => text.trim().parse().ok().filter(|number: &f64| number.is_finite()),
            Self::Null | Self::Bool(_) => None,
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Int(whole) => Value::Int(*whole),
            Self::Double(number) => Value::Double(*number),
            Self::Text(text) => text.as_str().into(),
        }
    }
}

/// What tells one series of readings from another.
#[derive(Properties)]
pub(crate) struct Series {
    /// The fields that together name a series. A record must have one of them. The empty text makes all one series.
    #[property(default = "device, name")]
    key_fields: String,
    /// The field with the value.
    #[property(default = "value")]
    value_field: String,
    #[property(flatten)]
    pub fields: ReadingFields,
    /// The most series that are remembered. A key or a text value may have 1,024 bytes.
    #[property(default = "10000")]
    pub maximum_keys: usize,
}

pub(crate) fn names(list: &str) -> Vec<String> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

impl Series {
    pub fn key_names(&self) -> Vec<String> {
        names(&self.key_fields)
    }

    /// Overwrites `key`. `names` are the [`key_names`](Self::key_names).
    pub fn key(&self, names: &[String], record: &Record, key: &mut String) -> Result<()> {
        key.clear();
        for name in names {
            key.push_str(&record.get(name).to_text());
            key.push(SEPARATOR);
        }
        if key.len() == names.len() && !names.is_empty() {
            return Err(Error::invalid(format!("the record has none of the Key Fields `{}`", self.key_fields)));
        }
        key.pop();
        if key.len() > LONGEST_TEXT { Err(Error::invalid("the key is longer than 1,024 bytes")) } else { Ok(()) }
    }

    pub fn value(&self, record: &Record) -> Result<Cell> {
        // A misspelt name would else make every reading a null, and lose it.
        if record.schema().resolve(&self.value_field).is_none() && self.fields.flaw(record).is_none() {
            return Err(Error::invalid(format!("the record lacks the Value Field `{}`", self.value_field)));
        }
        Cell::of(record.get(&self.value_field))
    }
}
