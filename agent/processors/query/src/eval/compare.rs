//! Comparing values, with the implicit casts from text.

use std::cmp::Ordering;

use weir_api::{Error, Result};
use weir_record::Value;

use super::cast::Target;
use super::key;
use super::number::Number;

/// A double tells apart all numbers that are spelt this briefly.
const DOUBLE_DIGITS: usize = 15;

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// Values that cannot be compared are unequal, and asking for their order is an error.
    #[inline]
    pub fn test(self, left: &Value, right: &Value) -> Result<Option<bool>> {
        if left.is_null() || right.is_null() {
            return Ok(None);
        }
        if matches!((left, right), (Value::Double(it), _) | (_, Value::Double(it)) if it.is_nan()) {
            return Ok(Some(self == Self::Unequal));
        }
        let Some(order) = alike(left, right).or_else(|| unlike(left, right)) else {
            return self.without_order(left, right);
        };
        Ok(Some(match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }))
    }

    fn without_order(self, left: &Value, right: &Value) -> Result<Option<bool>> {
        let is_blank = |value: &Value| value.as_str().is_some_and(|text| text.trim().is_empty());
        match self {
            Self::Equal | Self::Unequal => Ok(Some(self == Self::Unequal)),
            _ if is_blank(left) || is_blank(right) => Ok(None),
            _ => Err(incomparable(left, right)),
        }
    }
}

pub fn order(left: &Value, right: &Value) -> Result<Ordering> {
    alike(left, right).or_else(|| unlike(left, right)).ok_or_else(|| incomparable(left, right))
}

/// The order of two texts, or of two numbers.
#[inline]
pub fn alike(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.as_bytes().cmp(right.as_bytes())),
        (Value::Int(left), Value::Int(right)) => Some(left.cmp(right)),
        _ => numbers(left, right),
    }
}

fn numbers(left: &Value, right: &Value) -> Option<Ordering> {
    let is_long = |value: &Value| match value {
        Value::Int(whole) => whole.unsigned_abs() > 1 << 53,
        Value::Number(spelling) => spelling.len() > DOUBLE_DIGITS,
        _ => false,
    };
    Some(match left.as_f64()?.partial_cmp(&right.as_f64()?) {
        Some(order) if order.is_ne() || !(is_long(left) || is_long(right)) => order,
        _ => key::of(left).cmp(&key::of(right)),
    })
}

fn unlike(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(text), other) => {
            let read = match other {
                Value::Bool(_) => Target::Boolean.convert(left).ok()?,
                Value::Date(_) | Value::Timestamp(_) => Target::Timestamp.convert(left).ok()?,
                Value::Time(_) => Target::Time.convert(left).ok()?,
                Value::Bytes(bytes) => return Some(text.as_bytes().cmp(bytes)),
                number => return alike(&Number::parse(text)?.into(), number),
            };
            unlike(&read, other)
        }
        (_, Value::String(_)) => unlike(right, left).map(Ordering::reverse),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        (Value::Date(left), Value::Date(right)) => Some(left.cmp(right)),
        (Value::Time(left), Value::Time(right)) => Some(left.cmp(right)),
        (Value::Date(_) | Value::Timestamp(_), Value::Date(_) | Value::Timestamp(_)) => {
            Some(left.to_moment()?.cmp(&right.to_moment()?))
        }
        (Value::Date(_) | Value::Timestamp(_), number) => alike(&left.to_moment()?.as_millisecond().into(), number),
        (Value::Bool(truth), number) => alike(&i64::from(*truth).into(), number),
        (number, Value::Date(_) | Value::Timestamp(_) | Value::Bool(_)) if number.is_number() => {
            unlike(right, left).map(Ordering::reverse)
        }
        _ if std::mem::discriminant(left) == std::mem::discriminant(right) => Some(key::of(left).cmp(&key::of(right))),
        _ => None,
    }
}

#[cold]
fn incomparable(left: &Value, right: &Value) -> Error {
    Error::invalid(format!("{} cannot be compared with {}", left.describe(), right.describe()))
}
