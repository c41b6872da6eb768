//! Numbers as Java writes and NiFi reads them.

use std::fmt::LowerExp;

use crate::cursor::Cursor;
use crate::error::{Error, Result, quoted};

/// A Java `long` or `double`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// A `long`.
    Whole(i64),
    /// A `double`.
    Decimal(f64),
}

impl Number {
    /// Reads a decimal or hexadecimal number. Other text gives `None`, and a whole number beyond 64 bits an error.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        if let Ok(whole) = text.parse() {
            return Ok(Some(Self::Whole(whole)));
        }
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let sign: i8 = if text.starts_with('-') { -1 } else { 1 };
        let hex = unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X"));
        let (digits, radix) = hex.map_or((unsigned, 10), |digits| (digits, 16));
        if !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix)) {
            let whole =
                i128::from_str_radix(digits, radix).ok().and_then(|size| (size * i128::from(sign)).try_into().ok());
            let too_large = || Error::new(format!("{} does not fit in 64 bits", quoted(text)));
            return whole.map(|whole| Some(Self::Whole(whole))).ok_or_else(too_large);
        }
        let is_decimal =
            matches!(unsigned, "Infinity" | "NaN") || unsigned.ends_with(|last: char| last.is_ascii_digit());
        let decimal = match hex {
            Some(digits) => hex_double(digits).map(|size| size * f64::from(sign)),
            None => text.parse().ok().filter(|_| is_decimal),
        };
        Ok(decimal.map(Self::Decimal))
    }

    /// The number as a `long`, rounded towards zero.
    pub fn whole(self) -> i64 {
        match self {
            Self::Whole(whole) => whole,
            Self::Decimal(decimal) => decimal as i64,
        }
    }

    /// The number as a `double`.
    pub fn decimal(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Decimal(decimal) => decimal,
        }
    }

    /// Compares by value, exactly if both are whole.
    pub fn compare(self, other: Self) -> Option<std::cmp::Ordering> {
        match (self, other) {
            (Self::Whole(left), Self::Whole(right)) => Some(left.cmp(&right)),
            _ => self.decimal().partial_cmp(&other.decimal()),
        }
    }

    /// The number as Java's `toString` writes it.
    pub fn to_text(self) -> String {
        match self {
            Self::Whole(whole) => itoa::Buffer::new().format(whole).to_owned(),
            Self::Decimal(decimal) => float_to_text(decimal),
        }
    }
}

/// Reads what follows `0x` in a number such as `0xF.Fp10`.
fn hex_double(text: &str) -> Option<f64> {
    let mut input = Cursor::new(text);
    let whole = input.take_while(|digit| digit.is_ascii_hexdigit());
    input.eat(".");
    let fraction = input.take_while(|digit| digit.is_ascii_hexdigit());
    let exponent: i32 = input.rest().strip_prefix(['p', 'P'])?.parse().ok()?;
    let digits = whole.chars().chain(fraction.chars()).filter_map(|digit| digit.to_digit(16));
    let mantissa = digits.map(f64::from).reduce(|sum, digit| sum * 16.0 + digit)?;
    Some(mantissa * (f64::from(exponent) - 4.0 * fraction.len() as f64).exp2())
}

/// Writes an `f64` as `Double.toString` does, or an `f32` as `Float.toString`: `1.0`, `0.001`, `1.0E7`.
pub fn float_to_text<F: Into<f64> + LowerExp + zmij::Float>(number: F) -> String {
    let wide: f64 = number.into();
    if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        return zmij::Buffer::new().format_finite(number).to_owned();
    }
    let scientific = format!("{number:e}");
    match scientific.split_once('e') {
        Some((digits, exponent)) => format!("{digits}{}E{exponent}", if digits.contains('.') { "" } else { ".0" }),
        None => scientific.replace("inf", "Infinity"),
    }
}

/// Writes a number as `Long.toString(number, radix)` does, which takes a radix outside 2 to 36 as 10.
pub fn to_radix(number: i64, radix: i64) -> String {
    let radix = if (2..=36).contains(&radix) { radix.unsigned_abs() } else { 10 };
    let quotients =
        std::iter::successors(Some(number.unsigned_abs()), |rest| Some(rest / radix).filter(|rest| *rest > 0));
    let digits: Vec<char> = quotients.filter_map(|rest| char::from_digit((rest % radix) as u32, 36)).collect();
    (number < 0).then_some('-').into_iter().chain(digits.into_iter().rev()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_are_written_as_in_java() {
        let numbers = [1.0, -0.0, 994.44, 0.001, 0.000_15, 9_999_999.0, 1e7, 1.25e21, f64::NEG_INFINITY, f64::NAN];
        let expected = "1.0 -0.0 994.44 0.001 1.5E-4 9999999.0 1.0E7 1.25E21 -Infinity NaN";
        assert_eq!(numbers.map(float_to_text).join(" "), expected);
        assert_eq!(float_to_text(0.1_f32), "0.1");
    }

    #[test]
    fn what_is_written_reads_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (whole, decimal, radix) = (random.i64(..), f64::from_bits(random.u64(..)), random.u32(2..=36));
            assert_eq!(i64::from_str_radix(&to_radix(whole, radix.into()), radix), Ok(whole));
            if !decimal.is_nan() {
                assert_eq!(Number::parse(&float_to_text(decimal)), Ok(Some(Number::Decimal(decimal))));
            }
        }
    }

    #[test]
    fn only_numbers_are_read() {
        assert_eq!(Number::parse("-0x1F"), Ok(Some(Number::Whole(-31))));
        assert_eq!(Number::parse("0xF.8p1"), Ok(Some(Number::Decimal(31.0))));
        for text in ["", "-", "1.", "inf", "0x", "1 2", "1f"] {
            assert_eq!(Number::parse(text), Ok(None), "{text}");
        }
        assert!(Number::parse("9223372036854775808").is_err());
    }
}
