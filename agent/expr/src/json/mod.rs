//! JSON that passes through unchanged: members keep their order and numbers their spelling.

mod pick;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::borrow::Cow;

pub use pick::{Key, Picker};
pub use read::{MAX_DEPTH, Reader, validate};
pub(crate) use read::{escaped_char, unicode_escape};
pub use write::write_string;

use crate::error::Result;
use crate::number::Number;

/// A JSON value, which borrows from its text where it can.
#[derive(Clone, Debug, PartialEq)]
pub enum Json<'a> {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number as it was written.
    Number(Cow<'a, str>),
    /// A string, with its escapes resolved.
    String(Cow<'a, str>),
    /// An array.
    Array(Vec<Json<'a>>),
    /// An object's members in order. No name appears twice.
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
}

impl<'a> Json<'a> {
    /// Reads one value, with nothing but white space around it. Of members with the same name, the last value counts.
    pub fn parse(text: &'a str) -> Result<Self> {
        read::Reader::document(text, read::Reader::value)
    }

    /// The member of an object.
    pub fn get(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Object(members) => members.iter().find(|(known, _)| known == name).map(|(_, value)| value),
            _ => None,
        }
    }

    /// The elements of an array or the values of an object.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let (elements, members): (&[_], &[_]) = match self {
            Self::Array(elements) => (elements, &[]),
            Self::Object(members) => (&[], members),
            _ => (&[], &[]),
        };
        elements.iter().chain(members.iter().map(|(_, value)| value))
    }

    /// Whether this is neither an array nor an object.
    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Array(_) | Self::Object(_))
    }

    /// The value of a number.
    pub fn number(&self) -> Option<Number> {
        let Self::Number(spelling) = self else { return None };
        spelling.parse().map(Number::Whole).ok().or_else(|| spelling.parse().map(Number::Decimal).ok())
    }

    /// A string's content, or any other value as compact JSON.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::String(text) | Self::Number(text) => Cow::Borrowed(text),
            Self::Null => Cow::Borrowed("null"),
            Self::Bool(value) => Cow::Borrowed(if *value { "true" } else { "false" }),
            other => other.to_string().into(),
        }
    }
}

impl From<Number> for Json<'_> {
    fn from(number: Number) -> Self {
        // JSON has no spelling for NaN and the infinities.
        let variant = if number.decimal().is_finite() { Self::Number } else { Self::String };
        variant(number.to_text().into())
    }
}
