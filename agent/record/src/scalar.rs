//! Converting a value to a scalar type. Unlike NiFi, this never cuts a fraction off or wraps a number around.

use crate::infer::{decimal_size, is_json_number};
use crate::{Formats, Type, Value};

/// The value in `kind`, or `Err` with any more precise cause than that it is not one.
pub fn convert(value: &Value, kind: &Type, formats: &Formats) -> Result<Value, Option<String>> {
    if let Value::String(text) = value
        && !matches!(kind, Type::String | Type::Char | Type::Bytes)
        && text.trim().is_empty()
    {
        return Ok(Value::Null);
    }
    let converted = match kind {
        Type::Date | Type::Time | Type::Timestamp => return moment(value, kind, formats),
        Type::String | Type::Char | Type::Uuid | Type::Enum(_) => Some(formats.text(value).as_ref().into()),
        Type::Boolean => value.as_str().and_then(|text| text.trim().to_ascii_lowercase().parse().ok()).map(Value::Bool),
        Type::Bytes => bytes(value).map(Value::Bytes),
        Type::Byte | Type::Short | Type::Int | Type::Long => number(value).and_then(|it| it.as_i64()).map(Value::Int),
        Type::Float => {
            let double = number(value).and_then(|it| it.as_f64());
            double.filter(|&it| (it as f32).is_finite() || !it.is_finite()).map(|it| Value::Float(it as f32))
        }
        // A spelling stays, so that text which passes through does not change.
        Type::Double => match number(value) {
            Some(Value::Number(spelling)) => return Ok(Value::Number(spelling)),
            other => other.and_then(|it| it.as_f64()).map(Value::Double),
        },
        Type::BigInt => number(value).map(|it| it.as_i64().map_or(it, Value::Int)),
        // Whoever stores a decimal rounds it to the scale.
        Type::Decimal { precision, scale } => {
            let spelling = number(value).map(|it| it.to_text().into_owned()).filter(|it| is_json_number(it));
            let fits = |it: &String| decimal_size(it).is_some_and(|(before, _)| before + scale <= *precision);
            return spelling.filter(fits).map(|it| Value::Number(it.into())).ok_or(None);
        }
        Type::Any | Type::Array(_) | Type::Map(_) | Type::Record(_) | Type::Choice(_) => None,
    };
    converted.filter(|converted| kind.describes(converted)).ok_or(None)
}

fn moment(value: &Value, kind: &Type, formats: &Formats) -> Result<Value, Option<String>> {
    if let Value::String(text) = value {
        return formats.parse(text, kind).map_err(Some);
    }
    let moment = value.to_moment().or_else(|| weir_expr::date::from_millis(value.as_i64()?).ok());
    moment.map(|moment| Value::from_moment(moment, kind)).ok_or(None)
}

/// Text may also spell a number as Java reads them: `+1`, `007`, `.5`, `NaN`.
#[inline]
pub fn number(value: &Value) -> Option<Value> {
    let Value::String(text) = value else {
        return if value.is_number() { Some(value.clone()) } else { Formats::default().spell(value) };
    };
    let text = text.trim();
    if is_json_number(text) {
        return Some(Value::number(text));
    }
    let is_word = text.ends_with(char::is_alphabetic) && !matches!(text, "NaN" | "Infinity" | "-Infinity");
    text.parse().map(Value::Int).ok().or_else(|| text.parse().ok().filter(|_| !is_word).map(Value::Double))
}

pub fn bytes(value: &Value) -> Option<Vec<u8>> {
    let byte = |value: &Value| value.as_i64().filter(|whole| (-128..256).contains(whole)).map(|whole| whole as u8);
    match value {
        Value::String(text) => Some(text.as_bytes().to_vec()),
        Value::Bytes(bytes) => Some(bytes.clone()),
        Value::Array(elements) => elements.iter().map(byte).collect(),
        _ => None,
    }
}

pub fn is_uuid(text: &str) -> bool {
    let is_right =
        |(at, byte): (usize, u8)| if matches!(at, 8 | 13 | 18 | 23) { byte == b'-' } else { byte.is_ascii_hexdigit() };
    text.len() == 36 && text.bytes().enumerate().all(is_right)
}
