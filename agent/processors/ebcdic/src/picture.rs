//! What a PICTURE and a USAGE mean, and the values that they describe.

use std::fmt::Write;

use weir_record::{Type, Value};

use crate::code_page::CodePage;
use crate::copybook::{Parsed, Sign, Usage};

const MAX_DIGITS: u32 = 38;

#[derive(Clone, Copy)]
pub struct Picture {
    pub usage: Usage,
    /// In bytes.
    pub size: usize,
    /// `None` for text, as which an edited number counts too.
    number: Option<Number>,
}

#[derive(Clone, Copy)]
struct Number {
    digits: u32,
    /// The places after the point, and the zeros that `P` implies before it.
    scale: u32,
    zeros: u32,
    sign: Option<Sign>,
}

/// Each symbol and how often it stands there.
fn symbols(mut text: &str) -> Option<Vec<(char, u32)>> {
    let mut symbols = Vec::new();
    while let Some(symbol) = text.chars().next().filter(|symbol| "XA9SVPNZB0/,.+-*$£€CRDE".contains(*symbol)) {
        let count;
        text = &text[symbol.len_utf8()..];
        (count, text) = text.strip_prefix('(').map_or(Some(("1", text)), |rest| rest.split_once(')'))?;
        symbols.push((symbol, count.parse().ok().filter(|count| (1..=1 << 20).contains(count))?));
    }
    (text.is_empty() && symbols.len() <= 256).then_some(symbols)
}

impl Picture {
    pub fn new(text: Option<&str>, usage: Usage, sign: Sign) -> Parsed<Self> {
        if let Usage::Float(size) = usage {
            return Ok(Self { usage, size, number: None });
        }
        let text = text.ok_or("it has neither a PICTURE nor fields")?;
        let symbols = symbols(text).ok_or_else(|| format!("`{text}` is no known PICTURE"))?;
        let count =
            |among: &[(char, u32)], set: &str| among.iter().filter(|it| set.contains(it.0)).map(|it| it.1).sum();
        let (digits, all): (u32, u32) = (count(&symbols, "9"), symbols.iter().map(|(_, count)| count).sum());
        if count(&symbols, "9SVP") < all {
            let letters = (all - count(&symbols, "SVP")) as usize;
            return match usage {
                Usage::Binary | Usage::Packed => Err(format!("`{text}` is no number, as its USAGE demands")),
                _ if usage == Usage::National || text.contains('N') => {
                    Ok(Self { usage: Usage::National, size: 2 * letters, number: None })
                }
                _ => Ok(Self { usage, size: letters, number: None }),
            };
        }
        let implied = count(&symbols, "P");
        if digits == 0 || digits + implied > if usage == Usage::Binary { 18 } else { MAX_DIGITS } {
            return Err(format!("`{text}` has no digits or too many"));
        }
        let (scale, zeros) = match symbols.iter().position(|(symbol, _)| "VP".contains(*symbol)) {
            Some(point) if count(&symbols[point..], "9") > 0 => (count(&symbols[point..], "9P"), 0),
            _ => (0, implied),
        };
        let sign = text.starts_with('S').then_some(sign);
        let size = match (usage, digits as usize) {
            (Usage::National, _) => return Err("numbers of USAGE NATIONAL are not known".into()),
            (Usage::Binary, ..=4) => 2,
            (Usage::Binary, ..=9) => 4,
            (Usage::Binary, _) => 8,
            (Usage::Packed, digits) => digits / 2 + 1,
            (_, digits) => digits + usize::from(sign.is_some_and(|sign| sign.is_separate)),
        };
        Ok(Self { usage, size, number: Some(Number { digits, scale, zeros, sign }) })
    }

    pub fn is_whole_number(&self) -> bool {
        self.number.is_some_and(|number| number.scale == 0)
    }

    pub fn record_type(&self) -> Type {
        let Some(Number { mut digits, scale, zeros, sign }) = self.number else {
            return if matches!(self.usage, Usage::Float(_)) { Type::Double } else { Type::String };
        };
        match self.usage {
            Usage::Binary if scale + zeros == 0 && (self.size < 8 || sign.is_some()) => return Type::Long,
            // Programs use all the bits and nibbles, whatever the picture says.
            Usage::Binary => digits = self.size as u32 * 5 / 2,
            Usage::Packed if scale == 0 && digits + zeros <= 18 => return Type::Long,
            Usage::Packed => digits = (digits | 1).min(MAX_DIGITS),
            _ if scale == 0 && digits + zeros <= 18 => return Type::Long,
            _ => {}
        }
        Type::Decimal { precision: (digits + zeros).max(scale), scale }
    }

    /// `None` if the bytes are no number. `text` is a buffer.
    pub fn read(&self, bytes: &[u8], page: &CodePage, value: &mut Value, text: &mut String) -> Option<()> {
        text.clear();
        let Some(number) = self.number else {
            match self.usage {
                Usage::Float(_) => {
                    *value = Value::Double(hexadecimal_float(bytes));
                    return Some(());
                }
                Usage::National => {
                    let units = bytes.as_chunks().0.iter().map(|&unit| u16::from_be_bytes(unit));
                    text.extend(char::decode_utf16(units).map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)));
                }
                _ => text.extend(bytes.iter().map(|&byte| page.letter(byte))),
            }
            value.set_str(text.trim_end_matches([' ', '\0']));
            return Some(());
        };
        let whole = match self.usage {
            Usage::Binary => {
                let first = if number.sign.is_some() { bytes[0].cast_signed().into() } else { bytes[0].into() };
                Some(bytes[1..].iter().fold(first, |sum: i128, &byte| sum << 8 | i128::from(byte)))
            }
            Usage::Packed => packed(bytes),
            _ => zoned(bytes, number.sign.unwrap_or_default(), page),
        };
        let Some(whole) = whole else { return page.is_blank(bytes).then(|| *value = Value::Null) };
        let whole = whole.checked_mul(10_i128.pow(number.zeros))?;
        *value = match i64::try_from(whole) {
            Ok(whole) if number.scale == 0 => Value::Int(whole),
            _ => {
                let scale = number.scale as usize;
                write!(text, "{whole:0width$}", width = scale + 1 + usize::from(whole < 0)).ok()?;
                if scale > 0 {
                    text.insert(text.len() - scale, '.');
                }
                Value::Number(text.as_str().into())
            }
        };
        Some(())
    }
}

fn with_digit(sum: i128, digit: u8) -> Option<i128> {
    (digit <= 9 && sum < i128::MAX / 10).then(|| sum * 10 + i128::from(digit))
}

fn sign_of(nibble: u8) -> Option<i128> {
    (nibble > 9).then_some(if matches!(nibble, 0xb | 0xd) { -1 } else { 1 })
}

fn packed(bytes: &[u8]) -> Option<i128> {
    let (last, others) = bytes.split_last()?;
    let sum = others.iter().try_fold(0, |sum, byte| with_digit(with_digit(sum, byte >> 4)?, byte & 0xf))?;
    Some(with_digit(sum, last >> 4)? * sign_of(last & 0xf)?)
}

fn zoned(bytes: &[u8], sign: Sign, page: &CodePage) -> Option<i128> {
    let (&signed, others) = if sign.is_leading { bytes.split_first()? } else { bytes.split_last()? };
    let (factor, digit) = match (page.letter(signed), signed) {
        ('+', _) if sign.is_separate => (1, None),
        ('-', _) if sign.is_separate => (-1, None),
        _ if sign.is_separate => return None,
        _ if page.is_ebcdic => (sign_of(signed >> 4)?, Some(signed & 0xf)),
        // In ASCII, what the signs of EBCDIC become, and those of Micro Focus and GnuCOBOL.
        ('0'..='9' | 'A'..='I', _) => (1, Some(signed & 0xf)),
        ('p'..='y', _) => (-1, Some(signed & 0xf)),
        ('J'..='R', _) => (-1, Some(signed - b'I')),
        ('{' | '}', _) => (if signed == b'{' { 1 } else { -1 }, Some(0)),
        _ => return None,
    };
    let (first, last) = if sign.is_leading { (digit, None) } else { (None, digit) };
    let letters = others.iter().map(|&byte| page.letter(byte)).skip_while(|&letter| letter == ' ' && first.is_none());
    let digits = letters.map(|letter| letter.to_digit(10).map_or(u8::MAX, |digit| digit as u8));
    Some(first.into_iter().chain(digits).chain(last).try_fold(0, with_digit)? * factor)
}

/// IBM's format: a sign, seven bits of a power of 16 in excess 64, and a fraction.
fn hexadecimal_float(bytes: &[u8]) -> f64 {
    let fraction = bytes[1..].iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)) as f64;
    let size = fraction * 16_f64.powi(i32::from(bytes[0] & 0x7f) - 64 - 2 * (bytes.len() as i32 - 1));
    if bytes[0] < 0x80 { size } else { -size }
}
