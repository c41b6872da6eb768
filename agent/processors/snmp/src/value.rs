//! Object identifiers and values, and their text as NiFi writes it.

use std::fmt;
use std::net::Ipv4Addr;

use weir_api::{Property, ValueInfo};

use crate::ber::{self, INTEGER, NULL, OCTETS, OID};

pub(crate) const IP_ADDRESS: u8 = 0x40;
pub(crate) const COUNTER: u8 = 0x41;
const GAUGE: u8 = 0x42;
pub(crate) const TIME_TICKS: u8 = 0x43;
const OPAQUE: u8 = 0x44;
const COUNTER_64: u8 = 0x46;
/// This tag and those above it stand for the lack of a value.
const NO_SUCH_OBJECT: u8 = 0x80;

/// Has at least two numbers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Oid(pub Vec<u32>);

impl Property for Oid {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let numbers: Result<Vec<u32>, _> = text.trim().trim_start_matches('.').split('.').map(str::parse).collect();
        let numbers = numbers.ok().filter(|numbers| matches!(numbers[..], [0 | 1, ..40, ..] | [2, ..1_000_000, ..]));
        numbers.map(Self).ok_or_else(|| format!("`{text:.100}` is not a numeric OID such as 1.3.6.1.2.1.1.5.0"))
    }
}

impl Oid {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let number = |digits: &[u8]| {
            digits.iter().try_fold(0u32, |sum, digit| Some(sum.checked_mul(128)? | u32::from(digit & 0x7F)))
        };
        let mut numbers = bytes.split_inclusive(|digit| digit & 0x80 == 0).map(number);
        let joined = numbers.next().unwrap_or(Some(0))?;
        let first = (joined / 40).min(2);
        [Some(first), Some(joined - first * 40)].into_iter().chain(numbers).collect::<Option<_>>().map(Self)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for number in [self.0[0] * 40 + self.0[1]].iter().chain(&self.0[2..]) {
            let high_digits = [28, 21, 14, 7].map(|shift| number >> shift).into_iter().filter(|rest| *rest > 0);
            bytes.extend(high_digits.map(|rest| rest as u8 | 0x80).chain([*number as u8 & 0x7F]));
        }
        bytes
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .zip(std::iter::once("").chain(std::iter::repeat(".")))
            .try_for_each(|(number, dot)| write!(out, "{dot}{number}"))
    }
}

#[derive(Clone)]
pub(crate) struct Value {
    pub tag: u8,
    pub bytes: Vec<u8>,
}

impl Value {
    pub const NULL: Self = Self { tag: NULL, bytes: Vec::new() };

    pub fn is_absent(&self) -> bool {
        self.tag >= NO_SUCH_OBJECT
    }

    pub fn parse(tag: u8, text: &str) -> Option<Self> {
        let word = text.trim();
        let bytes = match tag {
            INTEGER => ber::number_bytes(word.parse::<i32>().ok()?.into()),
            OCTETS => text.into(),
            NULL => Vec::new(),
            OID => Oid::parse(word).ok()?.encode(),
            IP_ADDRESS => word.parse::<Ipv4Addr>().ok()?.octets().into(),
            COUNTER | GAUGE => ber::number_bytes(word.parse::<u32>().ok()?.into()),
            TIME_TICKS => ber::number_bytes(word.parse().ok().or_else(|| parse_ticks(word))?.into()),
            OPAQUE => word.split(':').map(|digits| u8::from_str_radix(digits, 16).ok()).collect::<Option<_>>()?,
            COUNTER_64 => ber::number_bytes(word.parse::<u64>().ok()?.into()),
            _ => return None,
        };
        Some(Self { tag, bytes })
    }

    /// Bytes that are not what the tag says are shown in hexadecimal.
    pub fn text(&self) -> String {
        let bytes = &self.bytes[..];
        let is_printable =
            |text: &&str| text.chars().all(|character| !character.is_control() || character.is_ascii_whitespace());
        let text = match self.tag {
            INTEGER => ber::signed(bytes).map(|number| number.to_string()),
            OCTETS => str::from_utf8(bytes).ok().filter(is_printable).map(str::to_owned),
            NULL => Some("Null".to_owned()),
            OID => Oid::decode(bytes).map(|oid| oid.to_string()),
            IP_ADDRESS => <[u8; 4]>::try_from(bytes).ok().map(|octets| Ipv4Addr::from(octets).to_string()),
            COUNTER | GAUGE | COUNTER_64 => ber::unsigned(bytes).map(|number| number.to_string()),
            TIME_TICKS => ber::unsigned(bytes).map(ticks_text),
            NO_SUCH_OBJECT => Some("noSuchObject".to_owned()),
            0x81 => Some("noSuchInstance".to_owned()),
            0x82 => Some("endOfMibView".to_owned()),
            _ => None,
        };
        text.unwrap_or_else(|| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":"))
    }
}

fn ticks_text(ticks: u64) -> String {
    let days = match ticks / 8_640_000 {
        0 => String::new(),
        1 => "1 day, ".to_owned(),
        days => format!("{days} days, "),
    };
    format!("{days}{}:{:02}:{:02}.{:02}", ticks / 360_000 % 24, ticks / 6000 % 60, ticks / 100 % 60, ticks % 100)
}

/// The inverse of [`ticks_text`].
fn parse_ticks(text: &str) -> Option<u32> {
    let numbers = text.rsplit(|character: char| !character.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let mut parts = numbers.zip([1, 100, 6000, 360_000, 8_640_000]);
    let ticks =
        parts.try_fold(0u32, |sum, (digits, unit)| sum.checked_add(digits.parse::<u32>().ok()?.checked_mul(unit)?))?;
    (ticks_text(ticks.into()) == text).then_some(ticks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_comes_back_from_its_bytes() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let (wide, narrow) = (random.u64(..) >> random.u32(..64), random.u32(..) >> random.u32(..32));
            for (tag, text) in [
                (INTEGER, (random.i32(..) >> random.u32(..32)).to_string()),
                (COUNTER_64, wide.to_string()),
                (GAUGE, narrow.to_string()),
                (TIME_TICKS, ticks_text(narrow.into())),
                (OID, format!("2.{}.{narrow}.0", narrow % 999)),
                (OCTETS, "é".repeat(random.usize(..200))),
            ] {
                let encoded = ber::wrap(tag, &[&Value::parse(tag, &text).unwrap().bytes]);
                let (tag, bytes) = ber::Reader(&encoded).any().unwrap();
                assert_eq!(Value { tag, bytes: bytes.into() }.text(), text);
            }
        }
    }
}
