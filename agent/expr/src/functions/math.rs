//! Arithmetic. Whole numbers wrap round as Java's `long` does.

use std::borrow::Cow;

use super::Body::{Source, Text, Typed};
use super::Type::{self, Any};
use super::text::{fill, length};
use super::{Arguments, Function, IfNull, function};
use crate::error::{Error, Result, quoted};
use crate::number::Number::{self, Decimal, Whole};
use crate::number::to_radix;
use crate::value::{Kind, Value};

const NUMBER: Type = Type::Number;

pub(super) const FUNCTIONS: &[Function] = &[
    function("toNumber", &[], Kind::Number, Typed(NUMBER, |value, _| Ok(value.whole()?.into()))),
    function("toDecimal", &[], Kind::Number, Typed(NUMBER, |value, _| Ok(value.number()?.map(Number::decimal).into()))),
    function(
        "plus",
        &[NUMBER],
        Kind::Number,
        Typed(NUMBER, |value, args| arithmetic(&value, args, |a, b| Some(a.wrapping_add(b)), |a, b| a + b)),
    ),
    function(
        "minus",
        &[NUMBER],
        Kind::Number,
        Typed(NUMBER, |value, args| arithmetic(&value, args, |a, b| Some(a.wrapping_sub(b)), |a, b| a - b)),
    ),
    function(
        "multiply",
        &[NUMBER],
        Kind::Number,
        Typed(NUMBER, |value, args| arithmetic(&value, args, |a, b| Some(a.wrapping_mul(b)), |a, b| a * b)),
    ),
    function(
        "divide",
        &[NUMBER],
        Kind::Number,
        Typed(NUMBER, |value, args| arithmetic(&value, args, |a, b| (b != 0).then(|| a.wrapping_div(b)), |a, b| a / b)),
    ),
    function(
        "mod",
        &[NUMBER],
        Kind::Number,
        Typed(NUMBER, |value, args| arithmetic(&value, args, |a, b| (b != 0).then(|| a.wrapping_rem(b)), |a, b| a % b)),
    ),
    function(
        "toRadix",
        &[NUMBER, NUMBER],
        Kind::Text,
        Typed(NUMBER, |value, args| {
            let Some((number, radix)) = value.whole()?.zip(args.whole(0)?) else { return Ok(Value::Null) };
            let digits = to_radix(number, radix);
            Ok((fill("0", args.whole(1)?.unwrap_or(0).saturating_sub(length(&digits)))? + &digits).into())
        }),
    )
    .needing(1),
    function("fromRadix", &[NUMBER], Kind::Number, Text(IfNull::Null, from_radix)),
    function("random", &[], Kind::Number, Source(|_| Ok(fastrand::i64(0..).into()))),
    function("math", &[Any], Kind::Number, Source(|args| math(args, &[]))),
    function(
        "math",
        &[Any, NUMBER],
        Kind::Number,
        Typed(NUMBER, |value, args| match (value.number()?, args.number(1)?, args.list.len()) {
            (Some(only), _, 1) => math(args, &[only]),
            (Some(first), Some(second), _) => math(args, &[first, second]),
            _ => Ok(Value::Null),
        }),
    )
    .needing(1),
];

fn arithmetic<'a>(
    value: &Value<'a>,
    args: &Arguments<'a, '_>,
    whole: fn(i64, i64) -> Option<i64>,
    decimal: fn(f64, f64) -> f64,
) -> Result<Value<'a>> {
    Ok(match value.number()?.zip(args.number(0)?) {
        None => Value::Null,
        Some((Whole(left), Whole(right))) => whole(left, right).ok_or_else(|| Error::new("division by zero"))?.into(),
        Some((left, right)) => decimal(left.decimal(), right.decimal()).into(),
    })
}

fn from_radix<'a>(text: Cow<'a, str>, args: &Arguments<'a, '_>) -> Result<Value<'a>> {
    let Some(radix) = args.whole(0)? else { return Ok(Value::Null) };
    let number = (2..=36).contains(&radix).then(|| i64::from_str_radix(&text, radix as u32).ok()).flatten();
    number
        .map(Value::from)
        .ok_or_else(|| Error::new(format!("{} is not a 64-bit number in base {radix}", quoted(&text))))
}

/// Calls a method of `java.lang.Math`. Where it has no form for whole numbers, they are widened.
fn math<'a>(args: &Arguments<'a, '_>, operands: &[Number]) -> Result<Value<'a>> {
    let Some(name) = args.text(0)? else { return Ok(Value::Null) };
    let whole = match *operands {
        [Whole(x)] => of_whole(&name, x),
        [Whole(x), Whole(y)] => of_two_wholes(&name, x, y),
        [Decimal(x)] if name == "round" => Some(Some((if x - x.floor() >= 0.5 { x.ceil() } else { x.floor() }) as i64)),
        [x] if name == "getExponent" => Some(Some((x.decimal().to_bits() >> 52 & 0x7ff) as i64 - 1023)),
        _ => None,
    };
    if let Some(result) = whole {
        return result.map(Value::from).ok_or_else(|| Error::new(format!("`{name}` overflows or divides by zero")));
    }
    let decimal = match *operands {
        [] => (name == "random").then(fastrand::f64),
        [x] => of_decimal(&name, x.decimal()),
        [x, y, ..] => of_two_decimals(&name, x.decimal(), y.decimal()),
    };
    let unknown = || Error::new(format!("java.lang.Math has no method {} for these operands", quoted(&name)));
    decimal.map(Value::from).ok_or_else(unknown)
}

/// The outer `None` is an unknown method, the inner one a result that does not exist.
fn of_whole(name: &str, x: i64) -> Option<Option<i64>> {
    Some(match name {
        "abs" => Some(x.wrapping_abs()),
        "round" => Some(x),
        "absExact" => x.checked_abs(),
        "negateExact" => x.checked_neg(),
        "incrementExact" => x.checked_add(1),
        "decrementExact" => x.checked_sub(1),
        "toIntExact" => i32::try_from(x).ok().map(i64::from),
        _ => return None,
    })
}

fn of_two_wholes(name: &str, x: i64, y: i64) -> Option<Option<i64>> {
    let floor = || Some(x.checked_div(y)? - i64::from(x % y != 0 && (x < 0) != (y < 0)));
    let ceiling = || Some(x.checked_div(y)? + i64::from(x % y != 0 && (x < 0) == (y < 0)));
    let remainder = |quotient: i64| x.wrapping_sub(quotient.wrapping_mul(y));
    Some(match name {
        "max" => Some(x.max(y)),
        "min" => Some(x.min(y)),
        "addExact" => x.checked_add(y),
        "subtractExact" => x.checked_sub(y),
        "multiplyExact" => x.checked_mul(y),
        "divideExact" => x.checked_div(y),
        "multiplyHigh" => Some(((i128::from(x) * i128::from(y)) >> 64) as i64),
        "unsignedMultiplyHigh" => Some(((u128::from(x as u64) * u128::from(y as u64)) >> 64) as i64),
        "floorDiv" | "floorDivExact" => floor(),
        "floorMod" => floor().map(remainder),
        "ceilDiv" | "ceilDivExact" => ceiling(),
        "ceilMod" => ceiling().map(remainder),
        _ => return None,
    })
}

fn of_decimal(name: &str, x: f64) -> Option<f64> {
    Some(match name {
        "abs" => x.abs(),
        "acos" => x.acos(),
        "asin" => x.asin(),
        "atan" => x.atan(),
        "cbrt" => x.cbrt(),
        "ceil" => x.ceil(),
        "cos" => x.cos(),
        "cosh" => x.cosh(),
        "exp" => x.exp(),
        "expm1" => x.exp_m1(),
        "floor" => x.floor(),
        "log" => x.ln(),
        "log10" => x.log10(),
        "log1p" => x.ln_1p(),
        "nextDown" => x.next_down(),
        "nextUp" => x.next_up(),
        "rint" => x.round_ties_even(),
        "signum" if x == 0.0 => x,
        "signum" => x.signum(),
        "sin" => x.sin(),
        "sinh" => x.sinh(),
        "sqrt" => x.sqrt(),
        "tan" => x.tan(),
        "tanh" => x.tanh(),
        "toDegrees" => x.to_degrees(),
        "toRadians" => x.to_radians(),
        "ulp" => x.abs().next_up() - x.abs(),
        _ => return None,
    })
}

fn of_two_decimals(name: &str, x: f64, y: f64) -> Option<f64> {
    Some(match name {
        "max" | "min" | "nextAfter" if x.is_nan() || y.is_nan() => f64::NAN,
        "max" => x.max(y),
        "min" => x.min(y),
        "atan2" => x.atan2(y),
        "copySign" => x.copysign(y),
        "hypot" => x.hypot(y),
        "IEEEremainder" => (-(x / y).round_ties_even()).mul_add(y, x),
        "nextAfter" => y.clamp(x.next_down(), x.next_up()),
        "pow" => x.powf(y),
        "scalb" => x * y.trunc().exp2(),
        _ => return None,
    })
}
