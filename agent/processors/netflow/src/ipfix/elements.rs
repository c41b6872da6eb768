//! The names and types of information elements, and their values.

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::net::Ipv6Addr;

use data_encoding::HEXLOWER;
use jiff::Timestamp;
use weir_record::{Text, Type, Value};

use crate::packet::{dotted, unsigned};

/// The name of a type, then `number=name` for each element that has it.
///
/// The numbers, names and types are those of IANA's registry "IPFIX Information Elements",
/// <https://www.iana.org/assignments/ipfix>.
const REGISTERED: &str = include_str!("elements.txt");
/// RFC 5103 gives each registered element a twin for the other direction of a flow.
const REVERSE: u32 = 29_305;
/// From 1900 to 1970.
const NTP_EPOCH: i64 = 2_208_988_800;

/// An enterprise, which is 0 for IANA, and a number.
pub type Id = (u32, u16);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Octets,
    Unsigned,
    Signed,
    Float,
    Boolean,
    Mac,
    Text,
    Seconds,
    Millis,
    Micros,
    Nanos,
    Ipv4,
    Ipv6,
}

impl Kind {
    fn named(name: &str) -> Option<Self> {
        Some(match name.trim_end_matches(|it: char| it.is_ascii_digit()) {
            "octetArray" => Self::Octets,
            "unsigned" => Self::Unsigned,
            "signed" => Self::Signed,
            "float" => Self::Float,
            "boolean" => Self::Boolean,
            "macAddress" => Self::Mac,
            "string" => Self::Text,
            "dateTimeSeconds" => Self::Seconds,
            "dateTimeMilliseconds" => Self::Millis,
            "dateTimeMicroseconds" => Self::Micros,
            "dateTimeNanoseconds" => Self::Nanos,
            "ipv4Address" => Self::Ipv4,
            "ipv6Address" => Self::Ipv6,
            _ => return None,
        })
    }

    pub fn record_type(self, length: u16) -> Type {
        match self {
            Self::Unsigned if length >= 8 => Type::Choice(vec![Type::Long, Type::BigInt]),
            Self::Unsigned | Self::Signed => Type::Long,
            Self::Float => Type::Double,
            Self::Boolean => Type::Boolean,
            Self::Seconds | Self::Millis | Self::Micros | Self::Nanos => Type::Timestamp,
            Self::Octets | Self::Mac | Self::Text | Self::Ipv4 | Self::Ipv6 => Type::String,
        }
    }

    /// `None` if the bytes are no value of this type.
    pub fn read(self, bytes: &[u8], value: &mut Value) -> Option<()> {
        let number = || unsigned(bytes);
        *value = match (self, bytes.len()) {
            (Self::Text, _) => {
                value.set_str(String::from_utf8_lossy(bytes).trim_end_matches('\0'));
                return Some(());
            }
            (Self::Octets, _) => spelt(HEXLOWER.encode_display(bytes)),
            (_, 0) => Value::Null,
            (Self::Unsigned, ..=8) => {
                number().try_into().map_or_else(|_| Value::number(itoa::Buffer::new().format(number())), Value::Int)
            }
            (Self::Signed, size @ ..=8) => Value::Int((number() << (64 - 8 * size)).cast_signed() >> (64 - 8 * size)),
            (Self::Float, 4) => Value::Double(Value::Float(f32::from_bits(number() as u32)).as_f64()?),
            (Self::Float, 8) => Value::Double(f64::from_bits(number())),
            // False is 2, but exporters also send 0.
            (Self::Boolean, 1) => Value::Bool(number() == 1),
            (Self::Mac, 6) => {
                let [a, b, c, d, e, f] = *bytes.first_chunk()?;
                spelt(format_args!("{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}:{f:02x}"))
            }
            (Self::Seconds, 4) => Value::Timestamp(Timestamp::from_second(number().cast_signed()).ok()?),
            (Self::Millis, 8) => Value::Timestamp(Timestamp::from_millisecond(number().cast_signed()).ok()?),
            (Self::Micros | Self::Nanos, 8) if number() == 0 => Value::Null,
            (Self::Micros | Self::Nanos, 8) => {
                // NTP's seconds wrap in 2036, and no flow is from before 1968.
                let seconds = (number() >> 32).cast_signed() + if number() >> 63 == 0 { 1 << 32 } else { 0 };
                let unit = if self == Self::Micros { 1000 } else { 1 };
                let nanos = (((number() & 0xffff_ffff) * (1_000_000_000 / unit) + (1 << 31)) >> 32) * unit;
                Value::Timestamp(Timestamp::new(seconds - NTP_EPOCH, nanos.min(999_999_999) as i32).ok()?)
            }
            (Self::Ipv4, 4) => Value::String(dotted(number() as u32)),
            (Self::Ipv6, 16) => spelt(Ipv6Addr::from(*bytes.first_chunk::<16>()?)),
            _ => return None,
        };
        Some(())
    }
}

fn spelt(value: impl Display) -> Value {
    let mut text = Text::default();
    write!(text, "{value}").expect("a string takes any text");
    Value::String(text)
}

pub struct Elements(HashMap<Id, (String, Kind)>);

impl Elements {
    pub fn registered() -> Self {
        let (mut known, mut kind) = (HashMap::new(), Kind::Octets);
        for word in REGISTERED.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_ascii_whitespace) {
            match word.split_once('=') {
                Some((number, name)) => {
                    drop(known.insert((0, number.parse().expect("it is a number")), (name.into(), kind)))
                }
                None => kind = Kind::named(word).expect("the table has known types"),
            }
        }
        Self(known)
    }

    /// Adds an element by a definition like `9/12235 string`.
    pub fn define(&mut self, name: &str, definition: &str) -> Option<()> {
        let (id, kind) = definition.trim().split_once(' ')?;
        let (enterprise, number) = id.split_once('/').unwrap_or(("0", id));
        let id = (enterprise.parse().ok()?, number.parse().ok().filter(|&number| number < 0x8000)?);
        self.0.insert(id, (name.into(), Kind::named(kind.trim())?));
        Some(())
    }

    pub fn describe(&self, (enterprise, number): Id) -> (String, Kind) {
        match (self.0.get(&(enterprise, number)), self.0.get(&(0, number))) {
            (Some(known), _) => known.clone(),
            (None, Some((name, kind))) if enterprise == REVERSE => {
                let mut letters = name.chars();
                let first = letters.next().unwrap_or_default().to_ascii_uppercase();
                (format!("reverse{first}{}", letters.as_str()), *kind)
            }
            _ => (format!("element_{enterprise}_{number}"), Kind::Octets),
        }
    }
}
