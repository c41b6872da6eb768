//! Escaping for JSON, XML, HTML and CSV, as Apache Commons Text does it.

use std::borrow::Cow;
use std::fmt::Write;

use super::Body::Text;
use super::IfNull::Empty;
use super::entities::Markup::{self, Html3, Html4, Xml};
use super::{Function, function};
use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::json::escaped_char;
use crate::value::{Kind, Value};

const CSV_SPECIAL: [char; 4] = [',', '"', '\r', '\n'];

pub(super) const FUNCTIONS: &[Function] = &[
    function("escapeJson", &[], Kind::Text, Text(Empty, |text, _| Ok(escape_json(&text).into()))),
    function("unescapeJson", &[], Kind::Text, Text(Empty, |text, _| unescape_json(&text).map(Value::from))),
    function("escapeXml", &[], Kind::Text, Text(Empty, |text, _| Ok(escape_markup(&text, Xml).into()))),
    function("unescapeXml", &[], Kind::Text, Text(Empty, |text, _| Ok(unescape_markup(&text, Xml).into()))),
    function("escapeHtml3", &[], Kind::Text, Text(Empty, |text, _| Ok(escape_markup(&text, Html3).into()))),
    function("unescapeHtml3", &[], Kind::Text, Text(Empty, |text, _| Ok(unescape_markup(&text, Html3).into()))),
    function("escapeHtml4", &[], Kind::Text, Text(Empty, |text, _| Ok(escape_markup(&text, Html4).into()))),
    function("unescapeHtml4", &[], Kind::Text, Text(Empty, |text, _| Ok(unescape_markup(&text, Html4).into()))),
    function("escapeCsv", &[], Kind::Text, Text(Empty, |text, _| Ok(escape_csv(text).into()))),
    function("unescapeCsv", &[], Kind::Text, Text(Empty, |text, _| Ok(unescape_csv(text).into()))),
];

/// Unlike a JSON writer, this also escapes `/` and all that is not ASCII.
fn escape_json(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ (b'"' | b'\\' | b'/')) => out.extend(['\\', byte.into()]),
            Ok(byte @ (8..=10 | 12 | 13)) => out.extend(['\\', b"btnvfr"[usize::from(byte - 8)].into()]),
            Ok(byte @ b' '..0x7f) => out.push(byte.into()),
            _ => drop(write!(out, "\\u{unit:04X}")),
        }
    }
    out
}

/// Reads escapes such as `\t` and `\u0001`. A backslash before any other character is dropped.
pub fn unescape_json(text: &str) -> Result<String> {
    let (mut input, mut out) = (Cursor::new(text), String::with_capacity(text.len()));
    loop {
        out += input.take_while(|next| next != '\\');
        if !input.eat("\\") {
            return Ok(out);
        }
        let itself = input.peek();
        match escaped_char(&mut input) {
            None if itself == Some('u') => return Err(Error::new("`\\u` needs four hexadecimal digits")),
            unescaped => out.extend(unescaped.or(itself)),
        }
    }
}

fn escape_markup(text: &str, markup: Markup) -> String {
    let mut out = String::with_capacity(text.len());
    for next in text.chars() {
        match (markup.name_of(next), markup, next) {
            (Some(name), ..) => out.extend(["&", name, ";"]),
            // XML 1.0 cannot hold these at all.
            (_, Xml, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}') => {}
            (_, Xml, '\x7f'..='\u{84}' | '\u{86}'..='\u{9f}') => drop(write!(out, "&#{};", u32::from(next))),
            _ => out.push(next),
        }
    }
    out
}

fn unescape_markup(text: &str, markup: Markup) -> String {
    let decode = |entity: &str| match entity.strip_prefix('#') {
        None => markup.char_of(entity),
        Some(number) => {
            let code =
                number.strip_prefix(['x', 'X']).map_or_else(|| number.parse(), |hex| u32::from_str_radix(hex, 16));
            char::from_u32(code.ok()?)
        }
    };
    let mut pieces = text.split('&');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let decoded = piece.split_once(';').and_then(|(entity, rest)| Some((decode(entity)?, rest)));
        let (first, rest) = decoded.unwrap_or(('&', piece));
        out.push(first);
        out += rest;
    }
    out
}

fn escape_csv(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.contains(CSV_SPECIAL) { format!("\"{}\"", text.replace('"', "\"\"")).into() } else { text }
}

/// Quotes that were not needed stay.
fn unescape_csv(text: Cow<'_, str>) -> Cow<'_, str> {
    match text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains(CSV_SPECIAL) => inner.replace("\"\"", "\"").into(),
        _ => text,
    }
}
