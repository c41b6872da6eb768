//! `CAST`.

use std::borrow::Cow;

use rust_decimal::RoundingStrategy;
use weir_api::{Error, Result};
use weir_record::{Text, Value};

use super::number::Number;
use super::time;

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Boolean,
    Whole {
        bits: u32,
    },
    Real,
    Double,
    /// With its precision and scale, unless it takes any number as it is.
    Exact(Option<(u32, u32)>),
    /// The number that a text spells.
    Number,
    Text {
        length: Option<usize>,
        is_padded: bool,
    },
    Bytes,
    Date,
    Time,
    Timestamp,
}

impl Target {
    pub const TEXT: Self = Self::Text { length: None, is_padded: false };

    pub fn convert(self, value: &Value) -> Result<Value> {
        let is_blank = || value.as_str().is_some_and(|text| text.trim().is_empty());
        Ok(match self {
            _ if value.is_null() => Value::Null,
            Self::Text { length, is_padded } => {
                let text = text(value);
                let Some(length) = length else { return Ok(text.as_ref().into()) };
                let padding = std::iter::repeat_n(' ', if is_padded { length } else { 0 });
                text.chars().chain(padding).take(length).collect::<Text>().into()
            }
            Self::Bytes if matches!(value, Value::Bytes(_)) => value.clone(),
            Self::Bytes => Value::Bytes(text(value).as_bytes().to_vec()),
            _ if is_blank() => Value::Null,
            Self::Boolean => truth(value)?.into(),
            Self::Date => Value::Date(time::local(value)?.date()),
            Self::Time => Value::Time(time::local(value)?.time()),
            Self::Timestamp => time::moment(value)?.into(),
            Self::Double => double(value)?.into(),
            Self::Real => Value::Float(double(value)? as f32),
            Self::Number => number(value)?.into(),
            Self::Whole { bits } => {
                let whole = number(value)?.whole()?;
                let fits = matches!(whole >> (bits - 1), 0 | -1);
                fits.then_some(whole).ok_or_else(|| too_large(value, format_args!("{bits} bits")))?.into()
            }
            Self::Exact(None) => Number::Exact(number(value)?.exact()?).into(),
            Self::Exact(Some((precision, scale))) => {
                let mut exact = number(value)?.exact()?.round_dp_with_strategy(scale, RoundingStrategy::ToZero);
                exact.rescale(scale);
                if exact.scale() < scale || exact.mantissa().unsigned_abs() >= 10u128.saturating_pow(precision) {
                    return Err(too_large(value, format_args!("DECIMAL({precision}, {scale})")));
                }
                Number::Exact(exact).into()
            }
        })
    }
}

/// A date or a time is its milliseconds since 1970.
fn number(value: &Value) -> Result<Number> {
    match (value, value.to_moment()) {
        (_, Some(moment)) => Ok(Number::Whole(moment.as_millisecond())),
        (Value::Bool(truth), _) => Ok(Number::Whole(i64::from(*truth))),
        _ => Number::required(value),
    }
}

#[inline]
pub fn double(value: &Value) -> Result<f64> {
    value.as_f64().map_or_else(|| Ok(number(value)?.double()), Ok)
}

#[inline]
pub fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Bool(truth) => Cow::Borrowed(if *truth { "TRUE" } else { "FALSE" }),
        Value::Timestamp(moment) => time::to_text(*moment).into(),
        other => other.to_text(),
    }
}

#[inline]
pub fn truth(value: &Value) -> Result<Option<bool>> {
    match value {
        Value::Bool(truth) => Ok(Some(*truth)),
        Value::Missing | Value::Null => Ok(None),
        Value::String(text) if text.trim().eq_ignore_ascii_case("true") => Ok(Some(true)),
        Value::String(text) if text.trim().eq_ignore_ascii_case("false") => Ok(Some(false)),
        other => match other.as_f64() {
            Some(number) => Ok(Some(number != 0.0)),
            None => Err(Error::invalid(format!("{} is neither true nor false", other.describe()))),
        },
    }
}

#[cold]
fn too_large(value: &Value, target: std::fmt::Arguments<'_>) -> Error {
    Error::invalid(format!("{} does not fit in {target}", value.describe()))
}
