//! Functions of numbers. Whole numbers have 64 bits and never wrap around: past that there is no result.

use std::cmp::Ordering;

use weir_expr::json::Json;
use weir_expr::number::Number;

use super::{Arguments, Outcome, Tools, count, listed};

/// Enough to write any `f64` without rounding.
const ALL_DIGITS: usize = 1074;

pub fn parse_number(text: &str) -> Option<Number> {
    let decimal = || text.trim().parse().ok().filter(|it: &f64| it.is_finite()).map(Number::Decimal);
    text.parse().ok().map(Number::Whole).or_else(decimal)
}

fn number(value: &Json<'_>) -> Option<Number> {
    if let Json::Number(text) | Json::String(text) = value { parse_number(text) } else { None }
}

fn whole(number: Number) -> Option<i64> {
    match number {
        Number::Whole(whole) => Some(whole),
        Number::Decimal(decimal) => (decimal.abs() < i64::MAX as f64).then_some(decimal as i64),
    }
}

fn numbers(all: Arguments<'_, '_>) -> impl Iterator<Item = Number> {
    all.iter().filter_map(|value| number(value))
}

fn pair(all: Arguments<'_, '_>) -> Option<(Number, Number)> {
    if let [left, right] = all { number(left).zip(number(right)) } else { None }
}

pub fn to_whole<'a>(value: &Json<'a>) -> Outcome<'a> {
    Some(Number::Whole(whole(number(value)?)?).into())
}

pub fn to_decimal<'a>(value: &Json<'a>) -> Outcome<'a> {
    Some(Number::Decimal(number(value)?.decimal()).into())
}

pub fn abs<'a>(value: &Json<'a>) -> Outcome<'a> {
    Some(match (value, number(value)?) {
        (Json::Number(spelling), _) => Json::Number(spelling.trim_start_matches('-').to_owned().into()),
        (_, Number::Whole(whole)) => Number::Whole(whole.checked_abs()?).into(),
        (_, Number::Decimal(decimal)) => Number::Decimal(decimal.abs()).into(),
    })
}

pub fn extreme<'a>(all: Arguments<'_, 'a>, wanted: Ordering) -> Outcome<'a> {
    if let [only @ Json::Number(_)] = all {
        return Some((*only).clone());
    }
    let all = listed(all)?;
    let candidates = all.iter().filter_map(|value| Some((number(value)?, *value)));
    match candidates.reduce(|best, next| if next.0.compare(best.0) == Some(wanted) { next } else { best })? {
        (_, spelt @ Json::Number(_)) => Some(spelt.clone()),
        (parsed, _) => Some(parsed.into()),
    }
}

fn sum(all: Arguments<'_, '_>) -> f64 {
    numbers(all).fold(0.0, |sum, next| sum + next.decimal())
}

pub fn average<'a>(all: Arguments<'_, 'a>, _: &Tools<'_>) -> Outcome<'a> {
    let count = numbers(all).count();
    (count > 0).then(|| Number::Decimal(sum(all) / count as f64).into())
}

pub fn whole_sum<'a>(all: Arguments<'_, 'a>, _: &Tools<'_>) -> Outcome<'a> {
    Some(Number::Whole(numbers(all).try_fold(0_i64, |sum, next| sum.checked_add(whole(next)?))?).into())
}

pub fn decimal_sum<'a>(all: Arguments<'_, 'a>, _: &Tools<'_>) -> Outcome<'a> {
    Some(Number::Decimal(sum(all)).into())
}

pub fn whole_difference<'a>(all: Arguments<'_, 'a>, _: &Tools<'_>) -> Outcome<'a> {
    let [Json::Number(left), Json::Number(right)] = all else { return None };
    Some(Number::Whole(left.parse::<i64>().ok()?.checked_sub(right.parse().ok()?)?).into())
}

pub fn decimal_difference<'a>(all: Arguments<'_, 'a>, _: &Tools<'_>) -> Outcome<'a> {
    let [left, right] = all else { return None };
    Some(Number::Decimal(left.number()?.decimal() - right.number()?.decimal()).into())
}

pub fn quotient(all: Arguments<'_, '_>) -> Option<Number> {
    let (left, right) = pair(all)?;
    Some(left.decimal() / right.decimal()).filter(|it| it.is_finite()).map(Number::Decimal)
}

pub fn product(all: Arguments<'_, '_>) -> Option<Number> {
    match pair(all)? {
        (Number::Whole(left), Number::Whole(right)) => left.checked_mul(right).map(Number::Whole),
        (left, right) => Some(left.decimal() * right.decimal()).filter(|it| it.is_finite()).map(Number::Decimal),
    }
}

pub fn exact_digits(decimal: f64) -> String {
    format!("{decimal:.ALL_DIGITS$}")
}

/// Computes with all but the first argument, and rounds the `digits` of that half up to as many places as it says.
pub fn rounded<'a>(
    all: Arguments<'_, 'a>,
    compute: fn(Arguments<'_, '_>) -> Option<Number>,
    digits: fn(f64) -> String,
) -> Outcome<'a> {
    let (places, rest) = all.split_first()?;
    let (places, result) = (count(places)?, compute(&listed(rest)?)?);
    let Number::Decimal(decimal) = result else { return Some(result.into()) };
    let digits = digits(decimal.abs());
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let kept = fraction.split_at_checked(places).filter(|(_, dropped)| !dropped.is_empty());
    // More digits than this number holds are more than an `f64` has.
    let scaled = kept.and_then(|(kept, dropped)| {
        format!("{whole}{kept}").parse::<u128>().ok()?.checked_add((dropped.as_bytes()[0] >= b'5').into())
    });
    let magnitude: f64 = scaled.map_or(Some(decimal.abs()), |scaled| format!("{scaled}e-{places}").parse().ok())?;
    Some(Number::Decimal(if magnitude == 0.0 { 0.0 } else { magnitude.copysign(decimal) }).into())
}
