//! Tests and choices.

use std::cmp::Ordering;

use super::Body::{Source, Text, Typed};
use super::Type::{self, Any, Boolean};
use super::{Arguments, Function, IfNull, function};
use crate::date::to_millis;
use crate::error::Result;
use crate::number::Number;
use crate::value::{Kind, Value};

const NUMBER: Type = Type::Number;

pub(super) const FUNCTIONS: &[Function] = &[
    function("literal", &[Any], Kind::Text, Source(|args| Ok(args.text(0)?.into()))),
    function("isNull", &[], Kind::Boolean, Typed(Any, |value, _| Ok(matches!(value, Value::Null).into()))),
    function("notNull", &[], Kind::Boolean, Typed(Any, |value, _| Ok((!matches!(value, Value::Null)).into()))),
    function("isEmpty", &[], Kind::Boolean, Typed(Any, |value, _| Ok(is_blank(&value).into()))),
    function("equals", &[Any], Kind::Boolean, Typed(Any, |value, args| Ok(equals(value, args.value(0)?).into()))),
    function(
        "equalsIgnoreCase",
        &[Any],
        Kind::Boolean,
        Text(IfNull::False, |text, args| {
            let fold = |letter: char| letter.to_uppercase().flat_map(char::to_lowercase);
            Ok(args.text(0)?.is_some_and(|other| text.chars().flat_map(fold).eq(other.chars().flat_map(fold))).into())
        }),
    ),
    function("gt", &[NUMBER], Kind::Boolean, Typed(NUMBER, |value, args| compare(&value, args, Ordering::is_gt))),
    function("ge", &[NUMBER], Kind::Boolean, Typed(NUMBER, |value, args| compare(&value, args, Ordering::is_ge))),
    function("lt", &[NUMBER], Kind::Boolean, Typed(NUMBER, |value, args| compare(&value, args, Ordering::is_lt))),
    function("le", &[NUMBER], Kind::Boolean, Typed(NUMBER, |value, args| compare(&value, args, Ordering::is_le))),
    function("not", &[], Kind::Boolean, Typed(Boolean, |value, _| Ok((!value.is_true()).into()))),
    function(
        "and",
        &[Boolean],
        Kind::Boolean,
        Typed(Boolean, |value, args| Ok((value.is_true() && args.value(0)?.is_true()).into())),
    ),
    function(
        "or",
        &[Boolean],
        Kind::Boolean,
        Typed(Boolean, |value, args| Ok((value.is_true() || args.value(0)?.is_true()).into())),
    ),
    function(
        "ifElse",
        &[Any, Any],
        Kind::Text,
        Typed(Boolean, |value, args| Ok(args.text(usize::from(!value.is_true()))?.into())),
    ),
    function(
        "replaceNull",
        &[Any],
        Kind::Text,
        Typed(Any, |value, args| Ok(if matches!(value, Value::Null) { args.text(0)? } else { value.text() }.into())),
    ),
    function(
        "replaceEmpty",
        &[Any],
        Kind::Text,
        Typed(Any, |value, args| Ok(if is_blank(&value) { args.text(0)? } else { value.text() }.into())),
    ),
];

fn is_blank(value: &Value<'_>) -> bool {
    match value {
        Value::Text(text) => text.trim().is_empty(),
        other => matches!(other, Value::Null),
    }
}

/// Values of different types are equal if they are spelt alike, a date as its milliseconds. Null equals nothing.
fn equals(left: Value<'_>, right: Value<'_>) -> bool {
    match (left, right) {
        (Value::Date(moment), other) | (other, Value::Date(moment)) => equals(to_millis(moment).into(), other),
        (Value::Number(Number::Whole(left)), Value::Number(Number::Whole(right))) => left == right,
        (Value::Number(Number::Whole(whole)), Value::Text(text))
        | (Value::Text(text), Value::Number(Number::Whole(whole))) => text == itoa::Buffer::new().format(whole),
        (left, right) => left.text().is_some_and(|left| Some(left) == right.text()),
    }
}

fn compare<'a>(value: &Value<'a>, args: &Arguments<'a, '_>, wanted: fn(Ordering) -> bool) -> Result<Value<'a>> {
    let Some(left) = value.number()? else { return Ok(false.into()) };
    Ok(args.number(0)?.and_then(|right| left.compare(right)).is_some_and(wanted).into())
}
