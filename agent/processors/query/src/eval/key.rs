//! Values as bytes that sort as they do. Equal values give equal keys, and no key is the start of another.

use compact_str::{ToCompactString, format_compact};
use weir_api::Result;
use weir_record::Value;

use super::{Context, Expr};
use crate::plan::Direction;

/// The first byte of a key.
#[repr(u8)]
enum Tag {
    End,
    Truth,
    LeastNumber,
    Negative,
    Zero,
    Positive,
    GreatestNumber,
    NotANumber,
    Text,
    Bytes,
    Date,
    Time,
    Timestamp,
    Nested,
    Null = 0xFF,
}

pub fn of(value: &Value) -> Vec<u8> {
    let mut key = Vec::new();
    append(value, &mut key);
    key
}

/// Replaces `key`.
#[inline]
pub fn of_all(values: &[Value], key: &mut Vec<u8>) {
    key.clear();
    values.iter().for_each(|value| append(value, key));
}

pub fn append_ordered<'a>(
    order: impl IntoIterator<Item = (&'a Expr, Direction)>,
    row: &[Value],
    context: &Context,
    key: &mut Vec<u8>,
) -> Result<()> {
    for (expr, direction) in order {
        let (value, start) = (expr.value(row, context)?, key.len());
        append(&value, key);
        if if value.is_null() { direction.has_nulls_first } else { direction.is_descending } {
            invert(&mut key[start..]);
        }
    }
    Ok(())
}

pub fn append(value: &Value, key: &mut Vec<u8>) {
    let mut ordinal = |tag: Tag, number: i128| {
        key.push(tag as u8);
        key.extend_from_slice(&(number ^ i128::MIN).to_be_bytes());
    };
    match value {
        Value::Missing | Value::Null => key.push(Tag::Null as u8),
        Value::Bool(truth) => key.extend([Tag::Truth as u8, u8::from(*truth)]),
        Value::Int(whole) => append_number(&whole.to_compact_string(), key),
        Value::Number(spelling) => append_number(spelling, key),
        Value::Float(float) => append_number(&format_compact!("{float:e}"), key),
        Value::Double(double) => append_number(&format_compact!("{double:e}"), key),
        Value::String(text) => append_bytes(Tag::Text, text.as_bytes(), key),
        Value::Bytes(bytes) => append_bytes(Tag::Bytes, bytes, key),
        Value::Date(date) => ordinal(Tag::Date, i128::from(date.year()) * 512 + i128::from(date.day_of_year())),
        Value::Time(time) => ordinal(Tag::Time, time.duration_since(jiff::civil::Time::MIN).as_nanos()),
        Value::Timestamp(moment) => ordinal(Tag::Timestamp, moment.as_nanosecond()),
        Value::Array(elements) => append_nested(elements.iter().map(|element| ("", element)), key),
        Value::Map(entries) => append_nested(entries.iter().map(|(name, value)| (name.as_str(), value)), key),
        Value::Record(record) => append_nested(record.iter(), key),
    }
}

fn append_nested<'a>(entries: impl Iterator<Item = (&'a str, &'a Value)>, key: &mut Vec<u8>) {
    key.push(Tag::Nested as u8);
    for (name, value) in entries {
        append_bytes(Tag::Text, name.as_bytes(), key);
        append(value, key);
    }
    key.push(Tag::End as u8);
}

/// A zero is written as 0 1, and the end as 0 0.
fn append_bytes(tag: Tag, bytes: &[u8], key: &mut Vec<u8>) {
    key.push(tag as u8);
    for piece in bytes.split_inclusive(|&byte| byte == 0) {
        key.extend_from_slice(piece);
        key.extend(piece.ends_with(&[0]).then_some(1));
    }
    key.extend([0, 0]);
}

/// The sign, the place of the first digit that is not zero, and the digits. That is exact at any length.
fn append_number(spelling: &str, key: &mut Vec<u8>) {
    let (mantissa, exponent) = spelling.split_once(['e', 'E']).unwrap_or((spelling, "0"));
    let unsigned = mantissa.trim_start_matches('-');
    let (digits, is_negative) = (unsigned.trim_start_matches(['0', '.']), unsigned.len() < mantissa.len());
    let tag = match (digits, is_negative) {
        ("", _) => return key.push(Tag::Zero as u8),
        ("NaN", _) => return key.push(Tag::NotANumber as u8),
        ("inf", true) => return key.push(Tag::LeastNumber as u8),
        ("inf", false) => return key.push(Tag::GreatestNumber as u8),
        (_, true) => Tag::Negative,
        (_, false) => Tag::Positive,
    };
    key.push(tag as u8);
    let start = key.len();
    let (point, first) = (unsigned.find('.').unwrap_or(unsigned.len()), unsigned.len() - digits.len());
    let exponent = exponent.parse().unwrap_or(if exponent.starts_with('-') { i32::MIN } else { i32::MAX });
    let place = (point as i32 - first as i32 + i32::from(first > point)).saturating_add(exponent);
    key.extend_from_slice(&(place ^ i32::MIN).to_be_bytes());
    key.extend(digits.trim_end_matches(['0', '.']).bytes().filter(u8::is_ascii_digit));
    key.push(Tag::End as u8);
    if is_negative {
        invert(&mut key[start..]);
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}
