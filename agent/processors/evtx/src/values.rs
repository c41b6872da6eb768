//! The values of events, spelt as NiFi spells them and escaped for XML.

use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use jiff::tz::Offset;
use weir_api::{Error, Result};

use crate::file::unsigned;

const ARRAY: u8 = 0x80;
/// From 1601 to 1970.
const EPOCH_MILLIS: i64 = 11_644_473_600_000;

pub fn letters(utf16: &[u8]) -> impl Iterator<Item = char> {
    let units = utf16.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit));
    char::decode_utf16(units).map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER))
}

fn write_letter(letter: char, is_attribute: bool, out: &mut String) {
    match letter {
        '\0' => {}
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        '&' => out.push_str("&amp;"),
        '"' if is_attribute => out.push_str("&quot;"),
        '\t' | '\n' | '\r' => out.push(letter),
        '\x01'..='\x1f' | '\u{fffe}' | '\u{ffff}' => out.push(char::REPLACEMENT_CHARACTER),
        _ => out.push(letter),
    }
}

pub fn write_text(utf16: &[u8], is_attribute: bool, out: &mut String) {
    letters(utf16).for_each(|letter| write_letter(letter, is_attribute, out));
}

pub fn write_value(kind: u8, bytes: &[u8], is_attribute: bool, out: &mut String) -> Result<()> {
    let number = unsigned(&bytes[..bytes.len().min(8)]);
    let word = |index: usize| unsigned(&bytes[2 * index..][..2]);
    let mut put = |text: std::fmt::Arguments<'_>| out.write_fmt(text).expect("a string takes any text");
    match (kind, bytes.len()) {
        (0x00, _) | (_, 0) => {}
        (0x01, _) => write_text(bytes, is_attribute, out),
        (0x02, _) => bytes.iter().for_each(|&byte| write_letter(byte.into(), is_attribute, out)),
        (0x03, size @ 1) | (0x05, size @ 2) | (0x07, size @ 4) | (0x09, size @ 8) => {
            put(format_args!("{}", (number << (64 - 8 * size)).cast_signed() >> (64 - 8 * size)))
        }
        (0x04, 1) | (0x06, 2) | (0x08, 4) | (0x0a, 8) | (0x10, 4 | 8) => put(format_args!("{number}")),
        (0x0b, 4) => put(format_args!("{:?}", f32::from_bits(number as u32))),
        (0x0c, 8) => put(format_args!("{:?}", f64::from_bits(number))),
        (0x0d, 1 | 4) => put(format_args!("{}", number != 0)),
        (0x0e, _) => BASE64_STANDARD.encode_string(bytes, out),
        (0x0f, 16) => {
            let tail = unsigned(&bytes[8..]).swap_bytes();
            let (fourth, fifth) = (tail >> 48, tail & 0xffff_ffff_ffff);
            put(format_args!("{:08x}-{:04x}-{:04x}-{fourth:04x}-{fifth:012x}", number as u32, word(2), word(3)))
        }
        (0x11, 8) => {
            // Windows says "never" with a time beyond any calendar.
            let moment = Timestamp::from_millisecond((number / 10_000).cast_signed() - EPOCH_MILLIS);
            let time = Offset::UTC.to_datetime(moment.unwrap_or(Timestamp::MAX));
            put(format_args!("{} {:.3}", time.date(), time.time()))
        }
        (0x12, 16) => {
            let [year, month, _, day, hour, minute, second, millis] = std::array::from_fn(word);
            put(format_args!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{millis:03}"))
        }
        (0x13, 8..) => {
            put(format_args!("S-{}-{}", bytes[0], number.swap_bytes() & 0xffff_ffff_ffff));
            bytes[8..].chunks_exact(4).for_each(|part| put(format_args!("-{}", unsigned(part))));
        }
        (0x14, 4) | (0x15, 8) => put(format_args!("{number:#x}")),
        (ARRAY.., _) => write_array(kind - ARRAY, bytes, is_attribute, out)?,
        (_, size) => return Err(Error::invalid(format!("it has a value of type {kind:#04x} with {size} bytes"))),
    }
    Ok(())
}

/// NiFi gives an array of strings as the text `<string>a</string><string>b</string>`, and knows no other arrays.
fn write_array(kind: u8, mut bytes: &[u8], is_attribute: bool, out: &mut String) -> Result<()> {
    while !bytes.is_empty() {
        let terminated =
            |unit| bytes.chunks(unit).position(|it| unsigned(it) == 0).map_or(bytes.len(), |at| (at + 1) * unit);
        let size = match kind {
            0x01 => terminated(2),
            0x02 => terminated(1),
            0x03 | 0x04 => 1,
            0x05 | 0x06 => 2,
            0x07 | 0x08 | 0x0b | 0x0d | 0x14 => 4,
            0x0f | 0x12 => 16,
            0x13 => 8 + 4 * usize::from(bytes.get(1).copied().unwrap_or_default()),
            _ => 8,
        };
        let element;
        (element, bytes) = bytes.split_at(size.min(bytes.len()));
        out.push_str("&lt;string&gt;");
        write_value(kind, element, is_attribute, out)?;
        out.push_str("&lt;/string&gt;");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings() {
        let cases: [(u8, &[u8], &str); 7] = [
            (0x01, b"<\0\"\0\x07\0\0\0", "&lt;&quot;\u{fffd}"),
            (0x05, b"\xfe\xff", "-2"),
            (
                0x0f,
                b"\x03\x02\x01\0\x05\x04\x07\x06\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f",
                "00010203-0405-0607-0809-0a0b0c0d0e0f",
            ),
            (0x11, &116_444_736_015_000_000_u64.to_le_bytes(), "1970-01-01 00:00:01.500"),
            (0x13, b"\x01\x01\0\0\0\0\0\x05\x12\0\0\0", "S-1-5-18"),
            (0x14, b"\x1f\0\0\0", "0x1f"),
            (0x81, b"a\0\0\0b\0", "&lt;string&gt;a&lt;/string&gt;&lt;string&gt;b&lt;/string&gt;"),
        ];
        for (kind, bytes, expected) in cases {
            let mut out = String::new();
            write_value(kind, bytes, true, &mut out).unwrap();
            assert_eq!(out, expected);
        }
    }
}
