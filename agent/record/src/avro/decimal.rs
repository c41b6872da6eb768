//! Decimals, stored as their digits without the point: an integer in two's complement, high byte first.

use std::fmt::Write;
use std::iter::repeat_n;

use num_bigint::BigInt;
use weir_api::{Error, Result};

use super::{Scalar, varint};
use crate::{Text, Value};

/// As in PostgreSQL, which allows the most.
const MAX_DIGITS: u32 = 1000;

/// The type of decimals in `size` bytes, or in as many as each needs.
pub fn scalar(precision: u32, scale: u32, size: Option<usize>) -> Result<Scalar> {
    if precision.max(scale) > MAX_DIGITS || size.is_some_and(|size| size > MAX_DIGITS as usize) {
        return Err(too_long());
    }
    Ok(Scalar::Decimal { precision, scale, size })
}

fn too_long() -> Error {
    Error::invalid(format!("a decimal has more than {MAX_DIGITS} digits"))
}

pub fn load(bytes: &[u8], scale: u32) -> Result<Value> {
    if bytes.len() > MAX_DIGITS as usize || scale > MAX_DIGITS {
        return Err(too_long());
    }
    if bytes.len() > 16 {
        return Ok(spell(&BigInt::from_signed_bytes_be(bytes).to_string(), scale));
    }
    let sign = -i128::from(bytes.first().is_some_and(|high| *high >= 0x80));
    let unscaled = bytes.iter().fold(sign, |unscaled, &byte| unscaled << 8 | i128::from(byte));
    Ok(spell(itoa::Buffer::new().format(unscaled), scale))
}

/// Avro's `big-decimal` has the scale after each number.
pub fn load_with_scale(mut bytes: &[u8]) -> Result<Value> {
    let size = varint::take(&mut bytes).and_then(|size| usize::try_from(size).ok());
    let parts = size.and_then(|size| bytes.split_off(..size)).zip(varint::take(&mut bytes));
    let (unscaled, scale) = parts.ok_or_else(|| Error::invalid("a big-decimal is damaged"))?;
    match (u32::try_from(scale), scale.unsigned_abs()) {
        (Ok(scale), _) => load(unscaled, scale),
        (_, zeros) if zeros > MAX_DIGITS.into() => Err(too_long()),
        (_, zeros) => Ok(Value::Number(format!("{}e{zeros}", load(unscaled, 0)?.to_text()).into())),
    }
}

fn spell(unscaled: &str, scale: u32) -> Value {
    let (sign, digits) = unscaled.split_at(usize::from(unscaled.starts_with('-')));
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale as usize));
    let mut text = Text::new(sign);
    text.push_str(if whole.is_empty() { "0" } else { whole });
    if scale == 0 {
        return Value::number(&text);
    }
    let _ = write!(text, ".{fraction:0>width$}", width = scale as usize);
    Value::Number(text)
}

/// A number in JSON's grammar.
struct Spelt<'a> {
    is_negative: bool,
    whole: &'a str,
    fraction: &'a str,
    scale: i32,
}

impl<'a> Spelt<'a> {
    fn new(spelling: &'a str) -> Option<Self> {
        let (mantissa, exponent) = spelling.split_once(['e', 'E']).unwrap_or((spelling, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let scale = i32::try_from(fraction.len()).ok()? - i32::from(exponent.parse::<i16>().ok()?);
        Some(Self { is_negative: whole.starts_with('-'), whole: whole.trim_start_matches('-'), fraction, scale })
    }

    /// Appends the shortest form of its digits at `scale`, rounded half up as in NiFi.
    fn store(&self, precision: u32, scale: i32, out: &mut Vec<u8>) -> Option<()> {
        let digits =
            || self.whole.bytes().chain(self.fraction.bytes()).skip_while(|&it| it == b'0').map(|it| it - b'0');
        let count = digits().count();
        let kept = if count == 0 { 0 } else { count as i64 + i64::from(scale - self.scale) };
        let rounds_up = kept >= 0 && digits().nth(kept as usize).is_some_and(|next| next >= 5);
        let kept_digits = || digits().chain(std::iter::repeat(0)).take(kept.max(0) as usize);
        let carries = rounds_up && kept_digits().all(|digit| digit == 9);
        if kept + i64::from(carries) > precision.into() {
            return None;
        }
        let sign = if self.is_negative { -1 } else { 1 };
        if kept <= 38 {
            let magnitude = kept_digits().fold(0, |sum, digit| sum * 10 + i128::from(digit));
            let unscaled = sign * (magnitude + i128::from(rounds_up));
            let repeated_signs = (unscaled ^ (unscaled >> 127)).leading_zeros() - 1;
            out.extend_from_slice(&unscaled.to_be_bytes()[repeated_signs as usize / 8..]);
        } else {
            let magnitude = kept_digits().fold(BigInt::ZERO, |sum, digit| sum * 10u8 + digit);
            out.extend(((magnitude + u8::from(rounds_up)) * sign).to_signed_bytes_be());
        }
        Some(())
    }
}

/// Fills the empty `out`. `None` if the number is too large.
pub fn store(spelling: &str, precision: u32, scale: u32, size: Option<usize>, out: &mut Vec<u8>) -> Option<()> {
    Spelt::new(spelling)?.store(precision, scale as i32, out)?;
    let padding = size.map_or(Some(0), |size| size.checked_sub(out.len()))?;
    out.extend(repeat_n(if out[0] >= 0x80 { 0xff } else { 0 }, padding));
    out.rotate_right(padding);
    Some(())
}

pub fn store_with_scale(spelling: &str, out: &mut Vec<u8>) -> Option<()> {
    let (spelt, mut unscaled) = (Spelt::new(spelling)?, Vec::new());
    spelt.store(MAX_DIGITS, spelt.scale, &mut unscaled)?;
    varint::put_bytes(&unscaled, out);
    varint::put(spelt.scale.into(), out);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(spelling: &str, precision: u32, scale: u32, size: Option<usize>) -> Option<String> {
        let mut bytes = Vec::new();
        store(spelling, precision, scale, size, &mut bytes)?;
        Some(load(&bytes, scale).unwrap().to_text().into_owned())
    }

    #[test]
    fn rounds_half_up_and_refuses_what_is_too_large() {
        let rows = [
            ("1.005", Some("1.01")),
            ("-1.005", Some("-1.01")),
            ("0.004", Some("0.00")),
            ("0.005", Some("0.01")),
            ("5e-9", Some("0.00")),
            ("-0", Some("0.00")),
            ("0e99", Some("0.00")),
            ("1.5E1", Some("15.00")),
            ("99.994", Some("99.99")),
            ("99.995", None),
            ("100", None),
        ];
        for (spelling, expected) in rows {
            assert_eq!(stored(spelling, 4, 2, None).as_deref(), expected, "{spelling}");
        }
        assert_eq!(stored("128", 4, 0, Some(1)), None);
        assert_eq!(stored("-128", 4, 0, Some(1)).as_deref(), Some("-128"));
    }

    #[test]
    fn any_decimal_comes_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (before, scale) = (random.usize(0..40), random.usize(1..30));
            let sign = if random.bool() { "-" } else { "" };
            let mut digits = |count| (0..count).map(|_| random.digit(10)).collect::<String>();
            let spelling = format!("{sign}7{}.{}", digits(before), digits(scale));
            let size = random.bool().then_some(32);
            assert_eq!(stored(&spelling, 70, scale as u32, size), Some(spelling));
        }
    }
}
