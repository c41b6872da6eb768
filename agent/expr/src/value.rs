//! The values that flow from one function to the next, and their conversions.

use std::borrow::Cow;

use jiff::Timestamp;

use crate::date;
use crate::error::Result;
use crate::number::Number;

/// The type of a value, as far as parsing can tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Text,
    Boolean,
    Number,
    Date,
    Instant,
}

#[derive(Clone, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Text(Cow<'a, str>),
    Boolean(bool),
    Number(Number),
    /// Whole milliseconds.
    Date(Timestamp),
    Instant(Timestamp),
}

/// Strips what Java's `trim` does: spaces and control characters.
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|edge| edge <= ' ')
}

impl<'a> Value<'a> {
    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }

    #[inline]
    pub fn text(self) -> Option<Cow<'a, str>> {
        Some(match self {
            Self::Null => return None,
            Self::Text(text) => text,
            Self::Boolean(truth) => Cow::Borrowed(if truth { "true" } else { "false" }),
            Self::Number(number) => number.to_text().into(),
            Self::Date(moment) => date::date_to_text(moment).into(),
            Self::Instant(moment) => date::instant_to_text(moment).into(),
        })
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Boolean(truth) => *truth,
            Self::Text(text) => trim(text).eq_ignore_ascii_case("true"),
            _ => false,
        }
    }

    /// Text that is no number counts as null.
    pub fn number(&self) -> Result<Option<Number>> {
        match self {
            Self::Null | Self::Boolean(_) => Ok(None),
            Self::Text(text) => Number::parse(trim(text)),
            Self::Number(number) => Ok(Some(*number)),
            Self::Date(moment) | Self::Instant(moment) => Ok(Some(Number::Whole(date::to_millis(*moment)))),
        }
    }

    pub fn whole(&self) -> Result<Option<i64>> {
        Ok(self.number()?.map(Number::whole))
    }

    /// A number counts milliseconds since 1970, and `read` takes any other text.
    pub fn moment(&self, read: fn(&str) -> Result<Timestamp>) -> Result<Option<Timestamp>> {
        match self {
            Self::Date(moment) | Self::Instant(moment) => Ok(Some(*moment)),
            Self::Text(text) => trim(text).parse().map_or_else(|_| read(trim(text)), date::from_millis).map(Some),
            other => other.whole()?.map(date::from_millis).transpose(),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $convert:expr,)*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from(source: $source) -> Self {
                $convert(source)
            }
        }
    )*};
}

value_from! {
    bool => Self::Boolean,
    Number => Self::Number,
    Cow<'a, str> => Self::Text,
    i64 => |whole| Self::Number(Number::Whole(whole)),
    f64 => |decimal| Self::Number(Number::Decimal(decimal)),
    String => |text| Self::Text(Cow::Owned(text)),
    &'a str => |text| Self::Text(Cow::Borrowed(text)),
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
