//! Finding the types that describe values. Inference starts from the empty schema and widens it with each record.

use std::sync::Arc;

use weir_api::Result;

use crate::{Field, Formats, Record, Schema, Type, Value};

/// A double holds this many decimal digits of any number.
const DOUBLE_DIGITS: usize = 15;
/// The milliseconds around 31 December 9999. Databases use that day for "never", and it is past the last `Timestamp`.
const END_OF_TIME: std::ops::Range<i64> = 253_402_207_201_000..253_402_387_200_000;

/// Turns a string into the number or truth value that it spells, if that loses nothing: `007`, `+1` and `1,5` stay text.
#[inline]
pub fn infer_from_text(value: &mut Value) {
    let Value::String(text) = value else { return };
    *value = match text.as_bytes().first() {
        Some(b'-' | b'0'..=b'9') if is_json_number(text) => Value::number(text),
        Some(b't' | b'T') if text.eq_ignore_ascii_case("true") => Value::Bool(true),
        Some(b'f' | b'F') if text.eq_ignore_ascii_case("false") => Value::Bool(false),
        _ => return,
    };
}

/// Adds the fields whose value is digits with a leading zero, such as a postal code.
#[inline]
pub(crate) fn note_codes(record: &Record, codes: &mut Vec<Arc<str>>) {
    for (field, value) in record.schema.fields().iter().zip(&record.values) {
        let is_code = |text: &str| text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
        if value.as_str().is_some_and(is_code) && !codes.contains(&field.name) {
            codes.push(Arc::clone(&field.name));
        }
    }
}

/// Takes the numbers out of a field's types, and says whether it had any.
pub(crate) fn make_text(schema: &mut Arc<Schema>, name: &str) -> bool {
    let Some(index) = schema.position(name) else { return false };
    let is_number =
        |kind: &Type| matches!(kind, Type::Int | Type::Long | Type::BigInt | Type::Double | Type::Decimal { .. });
    let (numbers, others): (Vec<_>, Vec<_>) =
        schema.fields()[index].kind.options().iter().cloned().partition(is_number);
    if !numbers.is_empty() {
        Arc::make_mut(schema).field_mut(index).kind = Type::one_of(others);
    }
    !numbers.is_empty()
}

/// Reads the strings in a value as dates where `formats` allows, and in a textual format also as numbers.
pub(crate) fn infer_all(value: &mut Value, is_textual: bool, formats: &Formats) {
    match value {
        Value::String(text) => match formats.recognise(text) {
            Some(moment) => *value = moment,
            None if is_textual => infer_from_text(value),
            None => {}
        },
        Value::Array(values) | Value::Record(Record { values, .. }) => {
            values.iter_mut().for_each(|value| infer_all(value, is_textual, formats));
        }
        _ => {}
    }
}

#[inline]
pub(crate) fn is_json_number(text: &str) -> bool {
    fn digits(bytes: &[u8]) -> Option<&[u8]> {
        let count = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then(|| &bytes[count..])
    }
    let rest = match text.strip_prefix('-').unwrap_or(text).as_bytes() {
        [b'0', rest @ ..] => Some(rest),
        other => digits(other),
    };
    let rest = match rest {
        Some([b'.', fraction @ ..]) => digits(fraction),
        other => other,
    };
    let rest = match rest {
        Some([b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..]) => digits(exponent),
        other => other,
    };
    rest == Some(&[])
}

/// Whether a spelt number is plainly one that a double holds, as most are.
#[inline]
fn is_short(spelling: &str) -> bool {
    spelling.len() <= DOUBLE_DIGITS && spelling.bytes().all(|byte| byte <= b'9')
}

/// The digits before and after the point, and the exponent.
fn split_number(spelling: &str) -> (&str, &str, Option<&str>) {
    let (mantissa, exponent) =
        spelling.split_once(['e', 'E']).map_or((spelling, None), |(it, power)| (it, Some(power)));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    (whole.trim_start_matches('-'), fraction, exponent)
}

/// How many digits stand before and after the point once the exponent has moved it.
fn shifted(whole: &str, fraction: &str, exponent: Option<&str>) -> Option<(u32, u32)> {
    let shift: i64 = exponent.map_or(Ok(0), str::parse::<i16>).ok()?.into();
    Some(((whole.len() as i64 + shift).max(0) as u32, (fraction.len() as i64 - shift).max(0) as u32))
}

/// The narrowest type that holds a spelt number exactly.
fn spelt_type(spelling: &str) -> Type {
    let (whole, fraction, exponent) = split_number(spelling);
    let is_double = |double: f64| {
        let shortest = format!("{double:e}");
        let (first, rest, _) = split_number(&shortest);
        double.is_finite() && [whole, fraction].concat().trim_matches('0') == [first, rest].concat().trim_matches('0')
    };
    if exponent.is_none() && whole.len() + fraction.len() <= DOUBLE_DIGITS {
        Type::Double
    } else if exponent.is_none() && fraction.is_empty() {
        Type::BigInt
    } else if spelling.parse().is_ok_and(is_double) {
        Type::Double
    } else {
        let (before, scale) = shifted(whole, fraction, exponent).or(shifted(whole, fraction, None)).unwrap_or_default();
        Type::Decimal { precision: before + scale, scale }
    }
}

impl Type {
    /// Whether the value is of this type as it stands. A null always is.
    #[inline]
    pub fn describes(&self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Missing | Value::Null)
            | (Self::String, Value::String(_))
            | (Self::Boolean, Value::Bool(_))
            | (Self::Long | Self::BigInt, Value::Int(_))
            | (Self::Float | Self::Double, Value::Float(_))
            | (Self::Double, Value::Double(_))
            | (Self::Bytes, Value::Bytes(_))
            | (Self::Date, Value::Date(_))
            | (Self::Time, Value::Time(_))
            | (Self::Timestamp, Value::Timestamp(_)) => true,
            (Self::Int, Value::Int(whole)) => i32::try_from(*whole).is_ok(),
            (Self::Double, Value::Number(spelling)) if is_short(spelling) => true,
            _ => self.describes_less_usual(value),
        }
    }

    fn describes_less_usual(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Byte, Value::Int(whole)) => i8::try_from(*whole).is_ok(),
            (Self::Short, Value::Int(whole)) => i16::try_from(*whole).is_ok(),
            (Self::Double, Value::Int(whole)) => whole.unsigned_abs() <= 1 << 53,
            (Self::Double | Self::BigInt, Value::Number(spelling)) => spelt_type(spelling) == *self,
            (Self::Decimal { precision, scale }, Value::Int(_) | Value::Number(_)) => decimal_size(&value.to_text())
                .is_some_and(|(before, after)| after <= *scale && before + scale <= *precision),
            (Self::Timestamp, Value::Int(millis)) => END_OF_TIME.contains(millis),
            (Self::Char, Value::String(text)) => text.chars().count() == 1,
            (Self::Uuid, Value::String(text)) => crate::scalar::is_uuid(text),
            (Self::Enum(symbols), Value::String(text)) => symbols.iter().any(|symbol| symbol == text),
            (Self::Array(element), Value::Array(values)) => values.iter().all(|value| element.describes(value)),
            (Self::Map(kind), Value::Map(entries)) => entries.iter().all(|(_, value)| kind.describes(value)),
            (Self::Record(schema), Value::Record(record)) => schema.describes(record),
            (Self::Choice(options), _) => options.iter().any(|option| option.describes(value)),
            _ => false,
        }
    }

    /// The narrowest usual type of a value.
    pub fn of(value: &Value) -> Result<Self> {
        let mut kind = Self::Any;
        kind.widen(value).map(|()| kind)
    }

    /// Changes as little as it can to describe `value` too.
    pub fn widen(&mut self, value: &Value) -> Result<()> {
        if self.describes(value) {
            return Ok(());
        }
        if *self == Self::Any {
            *self = start_for(value);
        }
        match (&mut *self, value) {
            (Self::Array(element), Value::Array(values)) => values.iter().try_for_each(|value| element.widen(value)),
            (Self::Map(kind), Value::Map(entries)) => entries.iter().try_for_each(|(_, value)| kind.widen(value)),
            (Self::Record(schema), Value::Record(record)) => Schema::widen(schema, record),
            (started, _) if started.describes(value) => Ok(()),
            _ => {
                let mut options = match std::mem::take(self) {
                    Self::Choice(options) => options,
                    one => vec![one],
                };
                let widened = widen_choice(&mut options, value);
                *self = Self::one_of(options);
                widened
            }
        }
    }
}

/// The digits before and after the point.
pub(crate) fn decimal_size(spelling: &str) -> Option<(u32, u32)> {
    let (whole, fraction, exponent) = split_number(spelling);
    shifted(whole.trim_start_matches('0'), fraction.trim_end_matches('0'), exponent)
}

/// The type of a scalar, or of an empty container.
fn start_for(value: &Value) -> Type {
    match value {
        Value::Missing | Value::Null => Type::Any,
        Value::Bool(_) => Type::Boolean,
        Value::Int(whole) if i32::try_from(*whole).is_ok() => Type::Int,
        Value::Int(_) => Type::Long,
        Value::Float(_) => Type::Float,
        Value::Double(_) => Type::Double,
        Value::Number(spelling) => spelt_type(spelling),
        Value::String(_) => Type::String,
        Value::Bytes(_) => Type::Bytes,
        Value::Date(_) => Type::Date,
        Value::Time(_) => Type::Time,
        Value::Timestamp(_) => Type::Timestamp,
        Value::Array(_) => Type::Array(Box::default()),
        Value::Map(_) => Type::Map(Box::default()),
        Value::Record(_) => Type::Record(Arc::default()),
    }
}

fn widen_choice(options: &mut Vec<Type>, value: &Value) -> Result<()> {
    let new = start_for(value);
    for option in options.iter_mut() {
        if !value.is_scalar() && std::mem::discriminant(option) == std::mem::discriminant(&new) {
            return option.widen(value);
        }
        if let Some(wider) = wider_scalar(option, &new, value) {
            *option = wider;
            return Ok(());
        }
    }
    options.push(Type::of(value)?);
    Ok(())
}

/// One type for the values of `old`, and for `value`, whose own type is `new`. A long and a double have none.
fn wider_scalar(old: &Type, new: &Type, value: &Value) -> Option<Type> {
    use Type::{BigInt, Byte, Char, Decimal, Double, Enum, Float, Int, Long, Short, String, Uuid};
    match (old, new) {
        (Byte | Short | Int, Int | Long | BigInt | Double) | (Long, BigInt) | (Char | Uuid | Enum(_), String) => {
            Some(new.clone())
        }
        (Byte | Short | Int, Float) | (Float, Int | Double) => Some(Double),
        (Decimal { precision, scale }, _) if matches!(value, Value::Int(_) | Value::Number(_)) => {
            let (before, after) = decimal_size(&value.to_text())?;
            let (before, scale) = (before.max(precision.saturating_sub(*scale)), after.max(*scale));
            Some(Decimal { precision: before + scale, scale })
        }
        _ => None,
    }
}

/// Whether inference would give just this type. It may say no where it cannot tell quickly.
fn is_type_of(kind: &Type, value: &Value) -> bool {
    match (kind, value) {
        (Type::Record(schema), Value::Record(record)) => schema.is_inferred_from(record),
        (Type::Array(element), Value::Array(values)) if values.is_empty() => **element == Type::Any,
        (Type::Array(element), Value::Array(values)) => values.iter().all(|value| is_type_of(element, value)),
        _ => value.is_scalar() && *kind == start_for(value),
    }
}

impl Schema {
    /// Whether this inferred schema is what inference would make of `record` alone.
    pub(crate) fn is_inferred_from(&self, record: &Record) -> bool {
        let mut fields = self.fields().iter().zip(record.schema.fields()).zip(&record.values);
        self.has_names_of(&record.schema)
            && fields.all(|((field, own), value)| own.kind == Type::Any && is_type_of(&field.kind, value))
    }

    /// Whether each field of the record is here, with a type that describes its value, and none that must have a
    /// value lacks one.
    #[inline]
    pub fn describes(&self, record: &Record) -> bool {
        let fits =
            |field: &Field, value: &Value| field.kind.describes(value) && (field.is_nullable || !value.is_null());
        if self.is_recursive && self.stored().is_ok_and(|stored| stored.admits_record(stored.root(), record)) {
            return true;
        }
        if std::ptr::eq(self, &*record.schema) || self.has_names_of(&record.schema) {
            return self.fields().iter().zip(&record.values).all(|(field, value)| fits(field, value));
        }
        let is_here = |(name, value)| self.position(name).is_some_and(|index| fits(&self.fields()[index], value));
        record.iter().all(is_here) && self.unmet(record).next().is_none()
    }

    /// Changes as little as it can to describe `record` too. New fields go at the end.
    #[inline]
    pub fn widen(schema: &mut Arc<Self>, record: &Record) -> Result<()> {
        if schema.describes(record) {
            return Ok(());
        }
        let schema = Arc::make_mut(schema);
        for (field, value) in record.schema.fields().iter().zip(&record.values) {
            let index = schema.position(&field.name).unwrap_or(schema.fields().len());
            if index == schema.fields().len() {
                schema.push(Field::new(Arc::clone(&field.name), field.kind.clone()))?;
            }
            schema.field_mut(index).kind.widen(value)?;
        }
        for index in schema.unmet(record).collect::<Vec<_>>() {
            schema.field_mut(index).is_nullable = true;
        }
        Ok(())
    }

    /// The fields that must have a value, and have none in `record`.
    fn unmet(&self, record: &Record) -> impl Iterator<Item = usize> {
        let is_unmet = |(_, field): &(usize, &Field)| !field.is_nullable && record.get(&field.name).is_null();
        self.fields().iter().enumerate().filter(is_unmet).map(|(index, _)| index)
    }
}
