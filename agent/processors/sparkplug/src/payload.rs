//! Sparkplug's payloads. So few fields are needed that they are written without a Protocol Buffers library.

use serde::{Deserialize, Serialize};
use weir_processors_metering::Cell;

pub const REBIRTH: &str = "Node Control/Rebirth";
pub const BIRTH_NUMBER: &str = "bdSeq";

/// The numbers of the fields, and of the two types that only properties have.
mod field {
    pub const TIMESTAMP: u8 = 1;
    pub const METRIC: u8 = 2;
    pub const SEQUENCE: u8 = 3;

    pub const NAME: u8 = 1;
    pub const ALIAS: u8 = 2;
    pub const TIME: u8 = 3;
    pub const DATATYPE: u8 = 4;
    pub const IS_HISTORICAL: u8 = 5;
    pub const IS_NULL: u8 = 7;
    pub const PROPERTIES: u8 = 9;
    pub const LONG: u8 = 11;
    pub const DOUBLE: u8 = 13;
    pub const BOOLEAN: u8 = 14;
    pub const STRING: u8 = 15;

    pub const KEY: u8 = 1;
    pub const VALUE: u8 = 2;
    pub const PROPERTY_TYPE: u8 = 1;
    pub const PROPERTY_INT: u8 = 3;
    pub const PROPERTY_STRING: u8 = 8;
    pub const INT32: u64 = 3;
}

/// The discriminants are the specification's.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Datatype {
    Int64 = 4,
    Double = 10,
    Boolean = 11,
    String = 12,
}

impl Datatype {
    /// The type that a metric needs for this value, which is `current` if that will do.
    pub fn holding(value: &Cell, current: Option<Self>) -> Self {
        match value {
            Cell::Null => current.unwrap_or(Self::Double),
            Cell::Int(whole) if current == Some(Self::Double) && whole.unsigned_abs() <= 1 << 53 => Self::Double,
            Cell::Int(_) => Self::Int64,
            Cell::Double(_) => Self::Double,
            Cell::Bool(_) => Self::Boolean,
            Cell::Text(_) => Self::String,
        }
    }
}

fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn put_number(out: &mut Vec<u8>, field: u8, number: u64) {
    out.push(field << 3);
    put_varint(out, number);
}

fn put_text(out: &mut Vec<u8>, field: u8, text: &str) {
    put_nested(out, field, &|out| out.extend_from_slice(text.as_bytes()));
}

fn put_nested(out: &mut Vec<u8>, field: u8, write: &dyn Fn(&mut Vec<u8>)) {
    out.push(field << 3 | 2);
    let start = out.len();
    write(out);
    let length = out.len() - start;
    put_varint(out, length as u64);
    let width = out.len() - start - length;
    out[start..].rotate_right(width);
}

/// One value in a payload.
pub struct Entry<'a> {
    /// With it go the datatype and the unit, as in a birth.
    pub name: Option<&'a str>,
    pub alias: Option<u64>,
    pub time: u64,
    pub datatype: Datatype,
    pub value: &'a Cell,
    pub is_historical: bool,
    pub is_good: Option<bool>,
    pub unit: &'a str,
}

impl<'a> Entry<'a> {
    /// One of the metrics that the specification itself names.
    pub fn named(name: &'a str, value: &'a Cell, time: u64) -> Self {
        let datatype = Datatype::holding(value, None);
        Self { name: Some(name), alias: None, time, datatype, value, is_historical: false, is_good: None, unit: "" }
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        put_nested(out, field::METRIC, &|out| {
            self.name.inspect(|name| put_text(out, field::NAME, name));
            self.alias.inspect(|alias| put_number(out, field::ALIAS, *alias));
            put_number(out, field::TIME, self.time);
            if self.name.is_some() {
                put_number(out, field::DATATYPE, self.datatype as u64);
            }
            if self.is_historical {
                put_number(out, field::IS_HISTORICAL, 1);
            }
            let has_unit = self.name.is_some() && !self.unit.is_empty();
            if has_unit || self.is_good.is_some() {
                put_nested(out, field::PROPERTIES, &|out| self.put_properties(out, has_unit));
            }
            self.put_value(out);
        });
    }

    fn put_properties(&self, out: &mut Vec<u8>, has_unit: bool) {
        if let Some(is_good) = self.is_good {
            put_text(out, field::KEY, "Quality");
            put_nested(out, field::VALUE, &|out| {
                put_number(out, field::PROPERTY_TYPE, field::INT32);
                put_number(out, field::PROPERTY_INT, if is_good { 192 } else { 0 });
            });
        }
        if has_unit {
            put_text(out, field::KEY, "engUnit");
            put_nested(out, field::VALUE, &|out| {
                put_number(out, field::PROPERTY_TYPE, Datatype::String as u64);
                put_text(out, field::PROPERTY_STRING, self.unit);
            });
        }
    }

    fn put_value(&self, out: &mut Vec<u8>) {
        let double = match self.value {
            Cell::Int(whole) if self.datatype == Datatype::Double => *whole as f64,
            Cell::Double(number) => *number,
            Cell::Null => return put_number(out, field::IS_NULL, 1),
            Cell::Bool(truth) => return put_number(out, field::BOOLEAN, (*truth).into()),
            Cell::Int(whole) => return put_number(out, field::LONG, whole.cast_unsigned()),
            Cell::Text(text) => return put_text(out, field::STRING, text),
        };
        out.push(field::DOUBLE << 3 | 1);
        out.extend_from_slice(&double.to_le_bytes());
    }
}

/// Makes a payload of entries.
pub fn seal(out: &mut Vec<u8>, time: u64, sequence: Option<u8>) {
    put_number(out, field::TIMESTAMP, time);
    sequence.inspect(|sequence| put_number(out, field::SEQUENCE, (*sequence).into()));
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| *byte < 0x80)?;
    Some(bytes.split_off(..=last)?.iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7F)))
}

/// The number of each field, with its integer or its bytes, up to the end or to any damage.
fn fields(mut bytes: &[u8]) -> impl Iterator<Item = (u8, u64, &[u8])> {
    std::iter::from_fn(move || {
        let tag = take_varint(&mut bytes)?;
        let (number, length) = match tag & 7 {
            0 => (take_varint(&mut bytes)?, 0),
            1 => (0, 8),
            2 => (0, take_varint(&mut bytes)?.try_into().ok()?),
            5 => (0, 4),
            _ => return None,
        };
        Some(((tag >> 3).try_into().unwrap_or(0), number, bytes.split_off(..length)?))
    })
}

pub fn asks_for_rebirth(payload: &[u8]) -> bool {
    fields(payload).any(|(number, _, metric)| {
        number == field::METRIC
            && fields(metric).any(|(number, _, name)| number == field::NAME && name == REBIRTH.as_bytes())
            && fields(metric).any(|(number, value, _)| number == field::BOOLEAN && value != 0)
    })
}
