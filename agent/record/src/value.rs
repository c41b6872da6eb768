//! The value of one field.

use std::borrow::Cow;

use jiff::{Timestamp, civil};
use weir_expr::number::float_to_text;

use crate::{Formats, Record, json};

/// Text that needs no allocation up to the size of three pointers.
pub type Text = compact_str::CompactString;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// The input did not mention the field. Most things treat it as `Null`.
    #[default]
    Missing,
    Null,
    Bool(bool),
    Int(i64),
    Float(f32),
    Double(f64),
    /// An exact number in JSON's grammar, as it was spelt: `994.40`, `1e3`, or an integer beyond 64 bits.
    Number(Text),
    /// Also a character, a UUID or a symbol of an enum.
    String(Text),
    Bytes(Vec<u8>),
    Date(civil::Date),
    Time(civil::Time),
    Timestamp(Timestamp),
    Array(Vec<Value>),
    /// In order, and no key twice.
    Map(Vec<(Text, Value)>),
    Record(Record),
}

impl Value {
    /// Whether it is `Null` or `Missing`.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null | Self::Missing)
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Array(_) | Self::Map(_) | Self::Record(_))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Float(_) | Self::Double(_) | Self::Number(_))
    }

    /// Becomes this string, in the buffer that it has.
    #[inline]
    pub fn set_str(&mut self, text: &str) {
        match self {
            Self::String(own) if own.is_heap_allocated() => {
                own.clear();
                own.push_str(text);
            }
            other => *other = Self::String(text.into()),
        }
    }

    /// The number that `spelling`, which follows JSON's grammar, stands for.
    #[inline]
    pub fn number(spelling: &str) -> Self {
        match spelling.parse() {
            Ok(whole) if spelling != "-0" => Self::Int(whole),
            _ => Self::Number(spelling.into()),
        }
    }

    /// Becomes a record unless it is one, so that a reader can [`fill`](Record::fill) it.
    #[inline]
    pub fn make_record(&mut self) -> &mut Record {
        if !matches!(self, Self::Record(_)) {
            *self = Self::Record(Record::default());
        }
        let Self::Record(record) = self else { unreachable!("it was just made one") };
        record
    }

    /// Becomes an array unless it is one. Its old elements stay, to be overwritten or truncated.
    #[inline]
    pub fn make_array(&mut self) -> &mut Vec<Value> {
        if !matches!(self, Self::Array(_)) {
            *self = Self::Array(Vec::new());
        }
        let Self::Array(elements) = self else { unreachable!("it was just made one") };
        elements
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// Any number, perhaps rounded.
    #[inline]
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(whole) => Some(*whole as f64),
            // Through its spelling, so that 0.1 does not become 0.10000000149011612.
            Self::Float(float) => compact_str::format_compact!("{float}").parse().ok(),
            Self::Double(double) => Some(*double),
            Self::Number(spelling) => spelling.parse().ok(),
            _ => None,
        }
    }

    /// A number that is exactly an `i64`, such as `4` or `4.0`.
    #[inline]
    pub fn as_i64(&self) -> Option<i64> {
        let exact =
            |double: f64| (double.fract() == 0.0 && double.abs() < (1u64 << 53) as f64).then_some(double as i64);
        match self {
            Self::Int(whole) => Some(*whole),
            Self::Number(spelling) if !spelling.contains(['e', 'E']) => {
                let (whole, fraction) = spelling.split_once('.').unwrap_or((spelling, ""));
                whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
            }
            other => exact(other.as_f64()?),
        }
    }

    /// The value as text, with dates in ISO 8601 and anything nested as JSON. A null is the empty text.
    #[inline]
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::String(text) | Self::Number(text) => Cow::Borrowed(text),
            Self::Missing | Self::Null => Cow::Borrowed(""),
            Self::Bool(truth) => Cow::Borrowed(if *truth { "true" } else { "false" }),
            Self::Int(whole) => whole.to_string().into(),
            Self::Float(float) => float_to_text(*float).into(),
            Self::Double(double) => float_to_text(*double).into(),
            Self::Bytes(bytes) => String::from_utf8_lossy(bytes),
            Self::Date(date) => date.to_string().into(),
            Self::Time(time) => time.to_string().into(),
            Self::Timestamp(moment) => weir_expr::date::instant_to_text(*moment).into(),
            nested => json::to_string(nested, &Formats::default()).into(),
        }
    }

    /// For error messages: short, and quoted.
    pub fn describe(&self) -> String {
        let text = self.to_text();
        let start = &text[..text.floor_char_boundary(60)];
        format!("`{start}{}`", if start.len() < text.len() { "…" } else { "" })
    }
}

macro_rules! from {
    ($($source:ty => $variant:ident),+) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )+};
}

from!(bool => Bool, i64 => Int, i32 => Int, f64 => Double, &str => String, String => String, Text => String);
from!(Timestamp => Timestamp, Record => Record, Vec<Value> => Array);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
