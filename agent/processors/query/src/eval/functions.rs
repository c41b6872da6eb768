//! The functions that give null if any argument is null.

use std::ops::RangeInclusive;

use rust_decimal::RoundingStrategy::{self, MidpointAwayFromZero, ToNegativeInfinity, ToPositiveInfinity, ToZero};
use weir_api::{Error, Result};
use weir_record::{MAX_RECORD_SIZE, Text, Value};

use super::cast::{double, text};
use super::number::{Arithmetic, Number};
use super::{compare, time};

pub const MAX_ARGUMENTS: usize = 4;

type Body = fn(&[&Value]) -> Result<Value>;

pub struct Function {
    /// Separated by spaces. Those in lower case have a syntax of their own, and cannot be called by name.
    names: &'static str,
    pub arity: RangeInclusive<usize>,
    pub gives: Gives,
    body: Body,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Gives {
    Text,
    Int,
    Long,
    Double,
    Date,
    /// A number of the first argument's type.
    Number,
    /// An element of the first argument.
    Element,
    Any,
}

impl Function {
    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.names.split(' ').any(|it| it == name))
    }

    pub fn call(&self, arguments: &[&Value]) -> Result<Value> {
        (self.body)(arguments)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

const fn function(names: &'static str, arity: RangeInclusive<usize>, gives: Gives, body: Body) -> Function {
    Function { names, arity, gives, body }
}

static FUNCTIONS: &[Function] = &[
    function("UPPER", 1..=1, Gives::Text, |it| Ok(Text::from_str_to_uppercase(&text(it[0])).into())),
    function("LOWER", 1..=1, Gives::Text, |it| Ok(Text::from_str_to_lowercase(&text(it[0])).into())),
    function("INITCAP", 1..=1, Gives::Text, capitalise),
    function("CHAR_LENGTH CHARACTER_LENGTH LENGTH", 1..=1, Gives::Int, |it| Ok(count(text(it[0]).chars().count()))),
    function("OCTET_LENGTH", 1..=1, Gives::Int, |it| match it[0] {
        Value::Bytes(bytes) => Ok(count(bytes.len())),
        other => Ok(count(text(other).len())),
    }),
    function("ASCII", 1..=1, Gives::Int, |it| Ok(count(text(it[0]).chars().next().map_or(0, |first| first as usize)))),
    function("concat", 2..=2, Gives::Text, |it| joined(&[&text(it[0]), &text(it[1])])),
    function("REPLACE", 3..=3, Gives::Text, replace),
    function("substring", 2..=3, Gives::Text, substring),
    function("overlay", 3..=4, Gives::Text, overlay),
    function("position", 2..=2, Gives::Int, |it| {
        let within = text(it[1]);
        Ok(count(within.find(&*text(it[0])).map_or(0, |at| within[..at].chars().count() + 1)))
    }),
    function("trim", 1..=2, Gives::Text, |it| Ok(text(it[0]).trim_matches(trimmed(it)).into())),
    function("LTRIM", 1..=2, Gives::Text, |it| Ok(text(it[0]).trim_start_matches(trimmed(it)).into())),
    function("RTRIM", 1..=2, Gives::Text, |it| Ok(text(it[0]).trim_end_matches(trimmed(it)).into())),
    function("ABS", 1..=1, Gives::Number, |it| {
        numeric(it[0], |number| Arithmetic::Multiply.apply(number, Number::Whole(sign(number))))
    }),
    function("SIGN", 1..=1, Gives::Number, |it| {
        numeric(it[0], |number| match number {
            Number::Double(_) => Ok(Number::Double(sign(number) as f64)),
            _ => Ok(Number::Whole(sign(number))),
        })
    }),
    function("ROUND", 1..=2, Gives::Number, |it| round(it, MidpointAwayFromZero)),
    function("TRUNCATE", 1..=2, Gives::Number, |it| round(it, ToZero)),
    function("FLOOR", 1..=1, Gives::Number, |it| round(it, ToNegativeInfinity)),
    function("CEIL CEILING", 1..=1, Gives::Number, |it| round(it, ToPositiveInfinity)),
    function("POWER", 2..=2, Gives::Double, |it| Ok(double(it[0])?.powf(double(it[1])?).into())),
    function("ATAN2", 2..=2, Gives::Double, |it| Ok(double(it[0])?.atan2(double(it[1])?).into())),
    function("SQRT", 1..=1, Gives::Double, |it| math(it, f64::sqrt)),
    function("CBRT", 1..=1, Gives::Double, |it| math(it, f64::cbrt)),
    function("EXP", 1..=1, Gives::Double, |it| math(it, f64::exp)),
    function("LN", 1..=1, Gives::Double, |it| math(it, f64::ln)),
    function("LOG10", 1..=1, Gives::Double, |it| math(it, f64::log10)),
    function("SIN", 1..=1, Gives::Double, |it| math(it, f64::sin)),
    function("COS", 1..=1, Gives::Double, |it| math(it, f64::cos)),
    function("TAN", 1..=1, Gives::Double, |it| math(it, f64::tan)),
    function("COT", 1..=1, Gives::Double, |it| math(it, |angle| angle.tan().recip())),
    function("ASIN", 1..=1, Gives::Double, |it| math(it, f64::asin)),
    function("ACOS", 1..=1, Gives::Double, |it| math(it, f64::acos)),
    function("ATAN", 1..=1, Gives::Double, |it| math(it, f64::atan)),
    function("DEGREES", 1..=1, Gives::Double, |it| math(it, f64::to_degrees)),
    function("RADIANS", 1..=1, Gives::Double, |it| math(it, f64::to_radians)),
    function("PI", 0..=0, Gives::Double, |_| Ok(std::f64::consts::PI.into())),
    function("greatest", 2..=2, Gives::Any, |it| Ok(it[usize::from(compare::order(it[0], it[1])?.is_lt())].clone())),
    function("least", 2..=2, Gives::Any, |it| Ok(it[usize::from(compare::order(it[0], it[1])?.is_gt())].clone())),
    function("extract", 2..=2, Gives::Long, |it| Ok(time::extract(&text(it[0]), it[1])?.into())),
    function("floor_to", 2..=2, Gives::Any, |it| time::floor(&text(it[0]), it[1])),
    function("ceil_to", 2..=2, Gives::Any, |it| time::ceiling(&text(it[0]), it[1])),
    function("timestampadd", 3..=3, Gives::Any, |it| time::add(&text(it[0]), whole(it[1])?, it[2])),
    function("timestampdiff", 3..=3, Gives::Int, |it| Ok(time::difference(&text(it[0]), it[1], it[2])?.into())),
    function("LAST_DAY", 1..=1, Gives::Date, |it| Ok(Value::Date(time::local(it[0])?.date().last_of_month()))),
    function("item", 2..=2, Gives::Element, item),
    function("CARDINALITY", 1..=1, Gives::Int, |it| match it[0] {
        Value::Array(elements) => Ok(count(elements.len())),
        Value::Map(entries) => Ok(count(entries.len())),
        other => Err(not_a_collection(other)),
    }),
];

fn count(number: usize) -> Value {
    Value::Int(number as i64)
}

fn whole(value: &Value) -> Result<i64> {
    Number::required(value)?.whole()
}

fn sign(number: Number) -> i64 {
    number.double().partial_cmp(&0.0).map_or(0, |order| order as i64)
}

fn numeric(value: &Value, change: impl FnOnce(Number) -> Result<Number>) -> Result<Value> {
    Ok(Number::of(value)?.map(change).transpose()?.into())
}

fn round(arguments: &[&Value], strategy: RoundingStrategy) -> Result<Value> {
    let places = arguments.get(1).map_or(Ok(0), |places| whole(places))?;
    numeric(arguments[0], |number| number.round(places, strategy))
}

fn math(arguments: &[&Value], function: fn(f64) -> f64) -> Result<Value> {
    Ok(function(double(arguments[0])?).into())
}

pub fn check_size(size: usize) -> Result<()> {
    let too_large = || Error::invalid(format!("a value would be larger than {} MiB", MAX_RECORD_SIZE >> 20));
    (size <= MAX_RECORD_SIZE).then_some(()).ok_or_else(too_large)
}

fn joined(pieces: &[&str]) -> Result<Value> {
    check_size(pieces.iter().map(|piece| piece.len()).sum())?;
    Ok(pieces.iter().copied().collect::<Text>().into())
}

fn replace(arguments: &[&Value]) -> Result<Value> {
    let (whole, old, new) = (text(arguments[0]), text(arguments[1]), text(arguments[2]));
    if old.is_empty() {
        return Ok(whole.as_ref().into());
    }
    let mut result = Text::default();
    for (index, piece) in whole.split(&*old).enumerate() {
        result.extend([if index == 0 { "" } else { &new }, piece]);
        check_size(result.len())?;
    }
    Ok(result.into())
}

fn capitalise(arguments: &[&Value]) -> Result<Value> {
    let (mut result, mut is_in_word) = (Text::default(), false);
    for letter in text(arguments[0]).chars() {
        if is_in_word {
            result.extend(letter.to_lowercase())
        } else {
            result.extend(letter.to_uppercase())
        }
        is_in_word = letter.is_alphanumeric();
    }
    Ok(result.into())
}

fn trimmed<'a>(arguments: &[&'a Value]) -> impl Fn(char) -> bool + 'a {
    let letters = arguments.get(1).map_or(" ".into(), |letters| text(letters));
    move |letter| letters.contains(letter)
}

/// The byte at which a character starts, counting characters from 1.
fn offset(text: &str, position: i64) -> usize {
    let skipped = usize::try_from(position.max(1) - 1).unwrap_or(usize::MAX);
    text.char_indices().nth(skipped).map_or(text.len(), |(at, _)| at)
}

fn length(value: Option<&&Value>, otherwise: i64) -> Result<i64> {
    let length = value.map_or(Ok(otherwise), |length| whole(length))?;
    if length < 0 { Err(Error::invalid("the length of a substring is negative")) } else { Ok(length) }
}

fn substring(arguments: &[&Value]) -> Result<Value> {
    let (all, start) = (text(arguments[0]), whole(arguments[1])?);
    let end = start.saturating_add(length(arguments.get(2), i64::MAX)?);
    Ok(all[offset(&all, start)..offset(&all, end)].into())
}

fn overlay(arguments: &[&Value]) -> Result<Value> {
    let (all, new, start) = (text(arguments[0]), text(arguments[1]), whole(arguments[2])?);
    let end = start.saturating_add(length(arguments.get(3), new.chars().count() as i64)?);
    joined(&[&all[..offset(&all, start)], &new, &all[offset(&all, end)..]])
}

fn item(arguments: &[&Value]) -> Result<Value> {
    let name = || text(arguments[1]);
    let found = match arguments[0] {
        Value::Array(elements) => {
            usize::try_from(whole(arguments[1])?).ok().and_then(|position| elements.get(position.checked_sub(1)?))
        }
        Value::Map(entries) => entries.iter().find(|(key, _)| *key == name()).map(|(_, value)| value),
        Value::Record(record) => Some(record.get(&name())),
        other => return Err(not_a_collection(other)),
    };
    Ok(found.cloned().unwrap_or(Value::Null))
}

pub fn not_a_collection(value: &Value) -> Error {
    Error::invalid(format!("{} is not an array or a map", value.describe()))
}
