//! The built-in types that hold one value, by the numbers of their universal tags.

use data_encoding::HEXUPPER;
use jiff::civil;
use jiff::tz::TimeZone;
use num_bigint::BigInt;
use weir_record::{Type, Value};

const BOOLEAN: u32 = 1;
pub const INTEGER: u32 = 2;
pub const BIT_STRING: u32 = 3;
pub const OCTET_STRING: u32 = 4;
const NULL: u32 = 5;
const OID: u32 = 6;
const REAL: u32 = 9;
pub const ENUMERATED: u32 = 10;
const RELATIVE_OID: u32 = 13;
const UNIVERSAL_STRING: u32 = 28;
const BMP_STRING: u32 = 30;
const DATE: u32 = 31;
const TIME_OF_DAY: u32 = 32;
const DATE_TIME: u32 = 33;
/// Not a tag: an octet string of telephone digits.
pub const TBCD: u32 = u32::MAX;
/// Decimal digits take quadratic time. This is room for any key of RSA.
const LONGEST_INTEGER: usize = 4096;

/// The type that starts with this word, and its second word.
pub fn named(word: &str) -> Option<(u32, Option<&'static str>)> {
    #[rustfmt::skip]
    const NAMES: [(&str, u32); 27] = [
        ("BOOLEAN", BOOLEAN), ("INTEGER", INTEGER), ("NULL", NULL), ("ObjectDescriptor", 7), ("REAL", REAL),
        ("ENUMERATED", ENUMERATED), ("UTF8String", 12), ("RELATIVE-OID", RELATIVE_OID), ("TIME", 14),
        ("NumericString", 18), ("PrintableString", 19), ("TeletexString", 20), ("T61String", 20), ("VideotexString", 21),
        ("IA5String", 22), ("UTCTime", 23), ("GeneralizedTime", 24), ("GraphicString", 25), ("VisibleString", 26),
        ("ISO646String", 26), ("GeneralString", 27), ("UniversalString", UNIVERSAL_STRING), ("BMPString", BMP_STRING),
        ("DATE", DATE), ("TIME-OF-DAY", TIME_OF_DAY), ("DATE-TIME", DATE_TIME), ("DURATION", 34),
    ];
    match word {
        "BIT" => Some((BIT_STRING, Some("STRING"))),
        "OCTET" => Some((OCTET_STRING, Some("STRING"))),
        "OBJECT" => Some((OID, Some("IDENTIFIER"))),
        _ => NAMES.iter().find(|(name, _)| *name == word).map(|(_, number)| (*number, None)),
    }
}

pub fn record_type(number: u32) -> Type {
    match number {
        BOOLEAN | NULL => Type::Boolean,
        INTEGER => Type::BigInt,
        ENUMERATED => Type::Int,
        REAL => Type::Double,
        DATE => Type::Date,
        TIME_OF_DAY => Type::Time,
        DATE_TIME => Type::Timestamp,
        _ => Type::String,
    }
}

fn signed(bytes: &[u8]) -> Option<i64> {
    let first = i64::from(bytes.first().filter(|_| bytes.len() <= 8)?.cast_signed());
    Some(bytes[1..].iter().fold(first, |number, &byte| number << 8 | i64::from(byte)))
}

/// `None` if the bytes are no value of the type. `text` is a buffer.
pub fn read(number: u32, bytes: &[u8], value: &mut Value, text: &mut String) -> Option<()> {
    let utf8 = || str::from_utf8(bytes).ok();
    *value = match (number, bytes.len()) {
        (BOOLEAN, 1) => Value::Bool(bytes[0] != 0),
        (NULL, 0) => Value::Bool(true),
        (INTEGER | ENUMERATED, ..=8) => Value::Int(signed(bytes)?),
        (INTEGER, ..=LONGEST_INTEGER) => Value::number(&BigInt::from_signed_bytes_be(bytes).to_string()),
        (BOOLEAN | NULL | INTEGER | ENUMERATED, _) => return None,
        (REAL, _) => Value::Double(real(bytes)?),
        (DATE, _) => Value::Date(utf8()?.parse().ok()?),
        (TIME_OF_DAY, _) => Value::Time(civil::Time::strptime("%H%M%S", utf8()?.replace(':', "")).ok()?),
        (DATE_TIME, _) => {
            let time = civil::DateTime::strptime("%Y%m%d%H%M%S", utf8()?.replace(['-', 'T', ':'], "")).ok()?;
            Value::Timestamp(TimeZone::system().to_timestamp(time).ok()?)
        }
        _ => {
            text.clear();
            spell(number, bytes, text)?;
            value.set_str(text);
            return Some(());
        }
    };
    Some(())
}

fn spell(number: u32, bytes: &[u8], out: &mut String) -> Option<()> {
    match number {
        OCTET_STRING => HEXUPPER.encode_append(bytes, out),
        BIT_STRING => {
            let (&unused, bytes) = bytes.split_first().filter(|(unused, _)| **unused < 8)?;
            let count = (bytes.len() * 8).checked_sub(unused.into())?;
            out.extend((0..count).map(|bit| char::from(b'0' + (bytes[bit / 8] >> (7 - bit % 8) & 1))));
        }
        TBCD => {
            let mut digits = bytes.iter().flat_map(|byte| [byte & 0xf, byte >> 4]);
            out.extend(
                digits.by_ref().map_while(|digit| b"0123456789*#abc".get(usize::from(digit))).map(|&it| char::from(it)),
            );
            digits.all(|filler| filler == 0xf).then_some(())?;
        }
        OID | RELATIVE_OID => {
            bytes.last().filter(|last| **last < 0x80)?;
            for part in bytes.split_inclusive(|byte| *byte < 0x80) {
                let mut arc =
                    part.iter().try_fold(0_u128, |arc, byte| Some(arc.checked_mul(128)? | u128::from(byte & 0x7f)))?;
                if out.is_empty() && number == OID {
                    let first = (arc / 40).min(2);
                    arc -= 40 * first;
                    out.push_str(itoa::Buffer::new().format(first));
                }
                out.extend([if out.is_empty() { "" } else { "." }, itoa::Buffer::new().format(arc)]);
            }
        }
        BMP_STRING => {
            let (units, []) = bytes.as_chunks() else { return None };
            for letter in char::decode_utf16(units.iter().map(|&unit| u16::from_be_bytes(unit))) {
                out.push(letter.ok()?);
            }
        }
        UNIVERSAL_STRING => {
            let (units, []) = bytes.as_chunks() else { return None };
            for &unit in units {
                out.push(char::from_u32(u32::from_be_bytes(unit))?);
            }
        }
        // Teletex and its kin, which in practice hold Latin-1.
        20 | 21 | 25 | 27 => out.extend(bytes.iter().map(|&byte| char::from(byte))),
        _ => out.push_str(&String::from_utf8_lossy(bytes)),
    }
    Some(())
}

/// X.690, 8.5.
fn real(bytes: &[u8]) -> Option<f64> {
    match *bytes {
        [] => Some(0.0),
        [special @ 0x40..=0x43] => Some([f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -0.0][usize::from(special & 3)]),
        [1..=3, ref digits @ ..] => str::from_utf8(digits).ok()?.trim().replace(',', ".").parse().ok(),
        [first @ 0x80..=0xff, ref rest @ ..] => {
            let mut rest = rest;
            let size = if first & 3 == 3 { *rest.split_off_first()? } else { (first & 3) + 1 };
            let exponent = signed(rest.split_off(..usize::from(size))?)?.clamp(-9999, 9999) as i32;
            let exponent = exponent * [1, 3, 4].get(usize::from(first >> 4 & 3))? + i32::from(first >> 2 & 3);
            let mantissa = rest.iter().fold(0.0, |sum, &byte| sum * 256.0 + f64::from(byte));
            // In two steps, since the power alone may be out of range.
            let size = mantissa * 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2);
            Some(if first & 0x40 == 0 { size } else { -size })
        }
        _ => None,
    }
}
