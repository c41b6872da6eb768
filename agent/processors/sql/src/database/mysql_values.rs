//! Columns and values in MySQL's binary protocol.

use std::fmt::Write;

use bytes::BufMut;
use jiff::tz::TimeZone;
use weir_api::Result;
use weir_record::{Text, Type, Value};

use super::Column;
use super::wire::{Fields, malformed};

const TINY: u8 = 1;
const SHORT: u8 = 2;
const LONG: u8 = 3;
const FLOAT: u8 = 4;
const DOUBLE: u8 = 5;
const NULL: u8 = 6;
const TIMESTAMP: u8 = 7;
const LONGLONG: u8 = 8;
const INT24: u8 = 9;
const DATE: u8 = 10;
const TIME: u8 = 11;
const DATETIME: u8 = 12;
const YEAR: u8 = 13;
const BIT: u8 = 16;
const JSON: u8 = 245;
const DECIMAL: u8 = 246;
const BLOB: u8 = 252;
const STRING: u8 = 253;
const BINARY_CHARSET: u64 = 63;
const UNSIGNED_FLAG: u64 = 32;

/// How a column's values are encoded.
pub struct Encoding {
    code: u8,
    is_unsigned: bool,
    decimals: u8,
}

pub fn count(fields: &mut Fields<'_>) -> Result<u64> {
    match fields.array()? {
        [0xFC] => fields.little_endian(2),
        [0xFD] => fields.little_endian(3),
        [0xFE] => fields.little_endian(8),
        [small] => Ok(small.into()),
    }
}

fn counted<'a>(fields: &mut Fields<'a>) -> Result<&'a [u8]> {
    let length = count(fields)?.try_into().map_err(|_| malformed())?;
    fields.take(length)
}

pub fn column(packet: &[u8]) -> Result<(Column, Encoding)> {
    let fields = &mut Fields(packet);
    (0..4).try_for_each(|_| counted(fields).map(drop))?;
    let name = String::from_utf8_lossy(counted(fields)?).into_owned();
    counted(fields)?;
    let fields = &mut Fields(counted(fields)?);
    let (charset, length, [code]) = (fields.little_endian(2)?, fields.little_endian(4)? as u32, fields.array()?);
    let (is_unsigned, [decimals]) = (fields.little_endian(2)? & UNSIGNED_FLAG != 0, fields.array()?);
    let kind = match code {
        LONG if is_unsigned => Type::Long,
        LONGLONG if is_unsigned => Type::Decimal { precision: 20, scale: 0 },
        TINY | SHORT | INT24 | LONG | YEAR => Type::Int,
        LONGLONG => Type::Long,
        FLOAT => Type::Float,
        DOUBLE => Type::Double,
        DECIMAL => {
            let signs = u32::from(decimals > 0) + u32::from(!is_unsigned);
            Type::Decimal { precision: length.saturating_sub(signs), scale: decimals.into() }
        }
        DATE => Type::Date,
        TIME => Type::Time,
        DATETIME | TIMESTAMP => Type::Timestamp,
        BIT if length == 1 => Type::Boolean,
        _ if charset == BINARY_CHARSET && !matches!(code, JSON | NULL) => Type::Bytes,
        _ => Type::String,
    };
    Ok((Column { name, kind }, Encoding { code, is_unsigned, decimals }))
}

pub fn read_row(packet: &[u8], columns: &[Column], encodings: &[Encoding], values: &mut [Value]) -> Result<()> {
    let fields = &mut Fields(&packet[1..]);
    let nulls = fields.take((columns.len() + 9) / 8)?;
    for (bit, ((column, encoding), value)) in (2..).zip(columns.iter().zip(encodings).zip(values)) {
        if nulls[bit / 8] >> (bit % 8) & 1 == 1 {
            *value = Value::Null;
            continue;
        }
        match (encoding.code, &column.kind) {
            (TINY, _) => *value = encoding.integer(fields, 1)?,
            (SHORT | YEAR, _) => *value = encoding.integer(fields, 2)?,
            (LONG | INT24, _) => *value = encoding.integer(fields, 4)?,
            (LONGLONG, _) => *value = encoding.integer(fields, 8)?,
            (FLOAT, _) => *value = Value::Float(f32::from_le_bytes(fields.array()?)),
            (DOUBLE, _) => *value = Value::Double(f64::from_le_bytes(fields.array()?)),
            (DECIMAL, _) => *value = decimal(&String::from_utf8_lossy(counted(fields)?)),
            (DATE | TIME | DATETIME | TIMESTAMP, _) => *value = Value::String(encoding.moment(counted(fields)?)),
            (_, Type::Boolean) => *value = Value::Bool(counted(fields)? != [0]),
            (_, Type::Bytes) => *value = Value::Bytes(counted(fields)?.to_vec()),
            _ => value.set_str(&String::from_utf8_lossy(counted(fields)?)),
        }
    }
    Ok(())
}

/// `ZEROFILL` pads with zeros, which no number of JSON may have.
fn decimal(text: &str) -> Value {
    let padding = text.as_bytes().windows(2).take_while(|pair| pair[0] == b'0' && pair[1] != b'.').count();
    Value::Number(text[padding..].into())
}

impl Encoding {
    fn integer(&self, fields: &mut Fields<'_>, size: usize) -> Result<Value> {
        let (bits, unused) = (fields.little_endian(size)?, 64 - 8 * size);
        Ok(match self.is_unsigned {
            true => Value::number(itoa::Buffer::new().format(bits)),
            false => Value::Int((bits << unused) as i64 >> unused),
        })
    }

    /// Spells it as the server's own client does. Parts that are zero at the end are not sent.
    fn moment(&self, sent: &[u8]) -> Text {
        let byte = |at: usize| u64::from(sent.get(at).copied().unwrap_or(0));
        let number = |at: usize, size: usize| (at..at + size).rfold(0, |number, at| number << 8 | byte(at));
        let mut text = Text::default();
        let (hours, rest) = if self.code == TIME {
            text.push_str(if byte(0) == 1 { "-" } else { "" });
            (number(1, 4) * 24 + byte(5), 6)
        } else {
            let _ = write!(text, "{:04}-{:02}-{:02}", number(0, 2), byte(2), byte(3));
            if self.code == DATE {
                return text;
            }
            text.push(' ');
            (byte(4), 5)
        };
        let _ = write!(text, "{hours:02}:{:02}:{:02}", byte(rest), byte(rest + 1));
        if self.decimals > 0 {
            let _ = write!(text, ".{:06}", number(rest + 2, 4));
            text.truncate(text.len() - 6_usize.saturating_sub(self.decimals.into()));
        }
        text
    }
}

/// The part of an execution that follows its header.
pub fn write_values(values: &[Value], out: &mut Vec<u8>) {
    if values.is_empty() {
        return;
    }
    out.extend(values.chunks(8).map(|eight| eight.iter().rfold(0, |bits, it| bits << 1 | u8::from(it.is_null()))));
    out.push(1);
    let codes = out.len();
    out.put_bytes(0, 2 * values.len());
    for (index, value) in values.iter().enumerate() {
        let mut fixed = |code, bytes: &[u8]| {
            out.put_slice(bytes);
            code
        };
        let code = match value {
            Value::Null | Value::Missing => NULL,
            Value::Bool(truth) => fixed(TINY, &[u8::from(*truth)]),
            Value::Int(whole) => fixed(LONGLONG, &whole.to_le_bytes()),
            Value::Double(double) => fixed(DOUBLE, &double.to_le_bytes()),
            Value::Bytes(bytes) => put_counted(BLOB, bytes, out),
            Value::Number(digits) if !digits.contains(['e', 'E']) => put_counted(DECIMAL, digits.as_bytes(), out),
            Value::Timestamp(moment) => {
                put_counted(STRING, format!("{:.6}", TimeZone::system().to_datetime(*moment)).as_bytes(), out)
            }
            other => put_counted(STRING, other.to_text().as_bytes(), out),
        };
        out[codes + 2 * index] = code;
    }
}

fn put_counted(code: u8, bytes: &[u8], out: &mut Vec<u8>) -> u8 {
    if bytes.len() < 0xFB {
        out.push(bytes.len() as u8);
    } else {
        out.push(0xFE);
        out.put_u64_le(bytes.len() as u64);
    }
    out.put_slice(bytes);
    code
}
