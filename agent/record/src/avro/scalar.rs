//! Scalar types, and how their values map to the integers and bytes that Avro and Parquet store.

use std::sync::Arc;

use compact_str::format_compact;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, civil};
use weir_api::{Error, Result};

use super::{converted, decimal, unfit};
use crate::infer::is_json_number;
use crate::{Type, Value};

const EPOCH: civil::Date = civil::date(1970, 1, 1);
const SECONDS_PER_DAY: i64 = 86_400;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeUnit {
    #[default]
    Millis,
    Micros,
    Nanos,
}

impl TimeUnit {
    #[inline]
    fn duration(self, count: i64) -> SignedDuration {
        match self {
            Self::Millis => SignedDuration::from_millis(count),
            Self::Micros => SignedDuration::from_micros(count),
            Self::Nanos => SignedDuration::from_nanos(count),
        }
    }

    /// Rounded down.
    #[inline]
    fn count(self, duration: SignedDuration) -> Option<i64> {
        let (per_second, rest) = match self {
            Self::Millis => (1_000, duration.subsec_nanos().div_euclid(1_000_000)),
            Self::Micros => (1_000_000, duration.subsec_nanos().div_euclid(1_000)),
            Self::Nanos => (1_000_000_000, duration.subsec_nanos()),
        };
        duration.as_secs().checked_mul(per_second)?.checked_add(rest.into())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    /// Of a fixed size, or of any.
    Bytes(Option<usize>),
    Enum(Arc<[String]>),
    Uuid,
    BinaryUuid,
    Decimal {
        precision: u32,
        scale: u32,
        size: Option<usize>,
    },
    BigDecimal,
    Date,
    Time(TimeUnit),
    Timestamp(TimeUnit),
    /// What a clock shows, which is taken to be the device's.
    LocalTimestamp(TimeUnit),
}

/// A scalar as it is stored. An enum's is the position of its symbol.
pub enum Datum<'a> {
    Bool(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    Bytes(&'a [u8]),
}

impl Scalar {
    pub fn kind(&self) -> Type {
        match self {
            Self::Boolean => Type::Boolean,
            Self::Int => Type::Int,
            Self::Long => Type::Long,
            Self::Float => Type::Float,
            Self::Double => Type::Double,
            Self::String | Self::BigDecimal => Type::String,
            Self::Bytes(_) => Type::Bytes,
            Self::Enum(symbols) => Type::Enum(Arc::clone(symbols)),
            Self::Uuid | Self::BinaryUuid => Type::Uuid,
            &Self::Decimal { precision, scale, .. } => Type::Decimal { precision, scale },
            Self::Date => Type::Date,
            Self::Time(_) => Type::Time,
            Self::Timestamp(_) | Self::LocalTimestamp(_) => Type::Timestamp,
        }
    }

    pub fn time_unit(&self) -> TimeUnit {
        match self {
            Self::Time(unit) | Self::Timestamp(unit) | Self::LocalTimestamp(unit) => *unit,
            _ => TimeUnit::default(),
        }
    }

    /// How many bytes each value has, if that is fixed.
    #[inline]
    pub fn size(&self) -> Option<usize> {
        match self {
            Self::Bytes(size) | Self::Decimal { size, .. } => *size,
            Self::BinaryUuid => Some(16),
            _ => None,
        }
    }

    pub(super) fn admits(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Bytes(Some(size)), Value::Bytes(bytes)) => bytes.len() == *size,
            _ => self.kind().describes(value),
        }
    }

    /// A timestamp past 30 December 9999, as databases use for "never", becomes its milliseconds.
    #[inline]
    pub fn load_integer(&self, whole: i64) -> Result<Value> {
        let moment = |unit: &TimeUnit| Timestamp::from_duration(unit.duration(whole)).ok();
        let far = |unit: &TimeUnit| TimeUnit::Millis.count(unit.duration(whole)).map(Value::Int);
        let loaded = match self {
            Self::Int => i32::try_from(whole).ok().map(Value::from),
            Self::Timestamp(unit) => moment(unit).map(Value::Timestamp).or_else(|| far(unit)),
            Self::LocalTimestamp(unit) => {
                let local = |moment| TimeZone::system().to_timestamp(Offset::UTC.to_datetime(moment)).ok();
                moment(unit).and_then(local).map(Value::Timestamp).or_else(|| far(unit))
            }
            Self::Date => {
                let since = SignedDuration::from_secs(whole.saturating_mul(SECONDS_PER_DAY));
                EPOCH.checked_add(since).ok().map(Value::Date)
            }
            Self::Time(unit) => civil::Time::midnight().checked_add(unit.duration(whole)).ok().map(Value::Time),
            Self::Enum(symbols) => {
                usize::try_from(whole).ok().and_then(|at| symbols.get(at)).map(|it| it.as_str().into())
            }
            Self::Decimal { scale, .. } => return decimal::load(&whole.to_be_bytes(), *scale),
            _ => Some(Value::Int(whole)),
        };
        loaded.ok_or_else(|| Error::invalid(format!("{whole} is out of range for {}", self.kind())))
    }

    /// Overwrites `value`, in the buffer that it has.
    #[inline]
    pub fn load_bytes(&self, bytes: &[u8], value: &mut Value) -> Result<()> {
        match (self, &mut *value) {
            (Self::String | Self::Uuid, _) => match str::from_utf8(bytes) {
                Ok(text) => value.set_str(text),
                Err(_) => return Err(Error::invalid("a string is not valid UTF-8")),
            },
            (Self::Decimal { scale, .. }, _) => *value = decimal::load(bytes, *scale)?,
            // No type of records has a scale that varies, and as text it keeps every digit.
            (Self::BigDecimal, _) => value.set_str(&decimal::load_with_scale(bytes)?.to_text()),
            (Self::BinaryUuid, _) => {
                let hex = format_compact!("{:032x}", bytes.iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte)));
                let parts = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]];
                value.set_str(&parts.join("-"));
            }
            (_, Value::Bytes(own)) => bytes.clone_into(own),
            _ => *value = Value::Bytes(bytes.to_vec()),
        }
        Ok(())
    }

    /// `scratch` holds the bytes that have to be made.
    #[inline]
    pub fn store<'a>(&self, value: &'a Value, scratch: &'a mut Vec<u8>) -> Result<Datum<'a>> {
        Ok(match (self, value) {
            (Self::String | Self::Uuid, Value::String(text)) => Datum::Bytes(text.as_bytes()),
            (Self::Long, Value::Int(whole)) => Datum::Integer(*whole),
            (Self::Int, Value::Int(whole)) if i32::try_from(*whole).is_ok() => Datum::Integer(*whole),
            (Self::Double, Value::Double(double)) => Datum::Double(*double),
            (Self::Boolean, Value::Bool(truth)) => Datum::Bool(*truth),
            (Self::Bytes(size), Value::Bytes(bytes)) if size.is_none_or(|it| it == bytes.len()) => Datum::Bytes(bytes),
            _ => {
                let made = match self.make(value, scratch) {
                    None => self.make(&converted(value, &self.kind())?, scratch),
                    made => made,
                };
                match made.ok_or_else(|| self.unfit(value))? {
                    Datum::Bytes(_) => Datum::Bytes(scratch),
                    other => other,
                }
            }
        })
    }

    /// Bytes are left in `out`, and the result has none.
    fn make(&self, value: &Value, out: &mut Vec<u8>) -> Option<Datum<'static>> {
        out.clear();
        let integer = |whole: Option<i64>| whole.map(Datum::Integer);
        let spelling = || Some(value.to_text()).filter(|text| is_json_number(text));
        match (self, value) {
            (_, Value::Null | Value::Missing) => return None,
            (Self::Boolean, Value::Bool(truth)) => return Some(Datum::Bool(*truth)),
            (Self::Float, Value::Float(float)) => return Some(Datum::Float(*float)),
            (Self::Double, _) => return value.as_f64().map(Datum::Double),
            (Self::Long, _) => return integer(value.as_i64()),
            (Self::Int, _) => return integer(value.as_i64().filter(|whole| i32::try_from(*whole).is_ok())),
            (Self::Enum(symbols), Value::String(text)) => {
                return integer(symbols.iter().position(|symbol| symbol == text).map(|at| at as i64));
            }
            (Self::Date, Value::Date(date)) => {
                return integer(Some(date.duration_since(EPOCH).as_secs() / SECONDS_PER_DAY));
            }
            (Self::Time(unit), Value::Time(time)) => {
                return integer(unit.count(time.duration_since(civil::Time::midnight())));
            }
            (Self::Timestamp(unit), Value::Timestamp(moment)) => return integer(unit.count(moment.as_duration())),
            (Self::Timestamp(unit) | Self::LocalTimestamp(unit), Value::Int(millis)) => {
                return integer(unit.count(SignedDuration::from_millis(*millis)));
            }
            (Self::LocalTimestamp(unit), Value::Timestamp(moment)) => {
                let offset = TimeZone::system().to_offset(*moment).duration_since(Offset::UTC);
                return integer(unit.count(moment.as_duration() + offset));
            }
            (Self::String | Self::Uuid, _) => out.extend_from_slice(value.to_text().as_bytes()),
            (Self::Bytes(size), Value::Bytes(bytes)) if size.is_none_or(|it| it == bytes.len()) => out.extend(bytes),
            (Self::BinaryUuid, Value::String(text)) if crate::scalar::is_uuid(text) => {
                let bits = text.chars().filter_map(|it| it.to_digit(16)).fold(0, |bits, it| bits << 4 | u128::from(it));
                out.extend(bits.to_be_bytes());
            }
            (&Self::Decimal { precision, scale, size }, _) => {
                decimal::store(&spelling()?, precision, scale, size, out)?
            }
            (Self::BigDecimal, _) => decimal::store_with_scale(&spelling()?, out)?,
            _ => return None,
        }
        Some(Datum::Bytes(&[]))
    }

    #[cold]
    fn unfit(&self, value: &Value) -> Error {
        match self {
            Self::BigDecimal => unfit(value, "big-decimal"),
            Self::Bytes(Some(size)) => unfit(value, format_args!("{size} bytes")),
            other => unfit(value, other.kind()),
        }
    }
}
