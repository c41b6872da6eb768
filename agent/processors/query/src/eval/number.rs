//! Arithmetic. Whole numbers stay whole and decimals stay exact, until they meet a double.

use compact_str::ToCompactString;
use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};
use weir_api::{Error, Result};
use weir_record::Value;

/// The digits of a quotient, as in Java's `DECIMAL64`.
const QUOTIENT_DIGITS: u32 = 16;

#[derive(Clone, Copy)]
pub enum Number {
    Whole(i64),
    Exact(Decimal),
    Double(f64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Number {
    /// `None` for a null or blank text.
    #[inline]
    pub fn of(value: &Value) -> Result<Option<Self>> {
        let number = match value {
            Value::Int(whole) => Some(Self::Whole(*whole)),
            Value::Missing | Value::Null => return Ok(None),
            Value::String(text) if text.trim().is_empty() => return Ok(None),
            Value::String(text) => Self::parse(text),
            Value::Number(spelling) => Self::parse_fraction(spelling),
            other => other.as_f64().map(Self::Double),
        };
        number.map(Some).ok_or_else(|| not_a_number(value))
    }

    pub fn required(value: &Value) -> Result<Self> {
        Self::of(value)?.ok_or_else(|| not_a_number(value))
    }

    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        text.parse().map(Self::Whole).ok().or_else(|| Self::parse_fraction(text))
    }

    fn parse_fraction(text: &str) -> Option<Self> {
        // Rust alone would read `inf` and `nan`, and the decimal parser `1_000`.
        let double = text.parse().ok().filter(|_| text.ends_with(|it: char| it.is_ascii_digit() || it == '.'))?;
        Some(Decimal::from_str_exact(text).map_or(Self::Double(double), Self::Exact))
    }

    pub fn double(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            // Through its spelling, which rounds correctly.
            Self::Exact(exact) => exact.to_compact_string().parse().unwrap_or(f64::NAN),
            Self::Double(double) => double,
        }
    }

    pub fn exact(self) -> Result<Decimal> {
        match self {
            Self::Whole(whole) => Ok(whole.into()),
            Self::Exact(exact) => Ok(exact),
            Self::Double(double) => double.to_compact_string().parse().map_err(|_| overflow()),
        }
    }

    /// Without its fraction.
    pub fn whole(self) -> Result<i64> {
        match self {
            Self::Whole(whole) => Ok(whole),
            Self::Exact(exact) => exact.to_i64().ok_or_else(overflow),
            Self::Double(double) => double.to_i64().ok_or_else(overflow),
        }
    }

    /// Keeps `places` digits after the point, or drops digits before it.
    pub fn round(self, places: i64, strategy: RoundingStrategy) -> Result<Self> {
        let exact = match (self, self.exact()) {
            (Self::Whole(_), _) if places >= 0 => return Ok(self),
            (_, Ok(exact)) => exact,
            // Too large to have a fraction.
            (_, Err(_)) => return Ok(self),
        };
        let rounded = match u32::try_from(places) {
            Ok(places) => exact.round_dp_with_strategy(places, strategy),
            Err(_) => {
                let unit = Decimal::from(10i64.pow(places.unsigned_abs().min(18) as u32));
                (exact / unit).round_dp_with_strategy(0, strategy).checked_mul(unit).ok_or_else(overflow)?
            }
        };
        let rounded = Self::Exact(rounded);
        Ok(match self {
            Self::Whole(_) => Self::Whole(rounded.whole()?),
            Self::Exact(_) => rounded,
            Self::Double(_) => Self::Double(rounded.double()),
        })
    }
}

impl From<Number> for Value {
    #[inline]
    fn from(number: Number) -> Self {
        match number {
            Number::Whole(whole) => Self::Int(whole),
            Number::Exact(exact) => Self::Number(if exact.is_zero() { exact.abs() } else { exact }.to_compact_string()),
            Number::Double(double) => Self::Double(double),
        }
    }
}

impl Arithmetic {
    #[inline]
    pub fn apply(self, left: Number, right: Number) -> Result<Number> {
        let result = match (left, right) {
            (Number::Whole(left), Number::Whole(right)) => match self {
                Self::Add => left.checked_add(right),
                Self::Subtract => left.checked_sub(right),
                Self::Multiply => left.checked_mul(right),
                Self::Divide => left.checked_div(right),
                Self::Remainder => left.checked_rem(right),
            }
            .map(Number::Whole),
            (Number::Double(_), _) | (_, Number::Double(_)) => {
                let (left, right) = (left.double(), right.double());
                Some(Number::Double(match self {
                    Self::Add => left + right,
                    Self::Subtract => left - right,
                    Self::Multiply => left * right,
                    Self::Divide => left / right,
                    Self::Remainder => left % right,
                }))
            }
            _ => self.apply_exactly(left.exact()?, right.exact()?).map(Number::Exact),
        };
        result.ok_or_else(|| if right.double() == 0.0 { Error::invalid("division by zero") } else { overflow() })
    }

    fn apply_exactly(self, left: Decimal, right: Decimal) -> Option<Decimal> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Remainder => left.checked_rem(right),
            Self::Divide => {
                let quotient = left.checked_div(right)?;
                let digits = quotient.mantissa().unsigned_abs().checked_ilog10().map_or(0, |it| it + 1);
                let places = quotient.scale().saturating_sub(digits.saturating_sub(QUOTIENT_DIGITS));
                Some(quotient.round_dp(places).normalize())
            }
        }
    }
}

#[cold]
fn not_a_number(value: &Value) -> Error {
    Error::invalid(format!("{} is not a number", value.describe()))
}

#[cold]
pub fn overflow() -> Error {
    Error::invalid("a number is out of range")
}
