//! Writes JSON.

use std::fmt;

use super::Json;
use crate::words::{below, count_until, equal};

/// How many bytes at the start can stand in a JSON string as they are.
#[inline]
pub(super) fn plain_prefix(bytes: &[u8]) -> usize {
    // Flipping this bit moves the quote next to the control characters, and the space out from between them.
    const FLIP: u64 = 0x0202_0202_0202_0202;
    count_until(bytes, |word| below(word ^ FLIP, b'!') | equal(word, b'\\'))
}

/// Appends `text` as a JSON string, escaping only what must be.
#[inline]
pub fn write_string(out: &mut Vec<u8>, text: &str) {
    let mut rest = text.as_bytes();
    out.push(b'"');
    loop {
        let (plain, special) = rest.split_at(plain_prefix(rest));
        out.extend_from_slice(plain);
        let Some((&byte, after)) = special.split_first() else { break };
        write_escape(out, byte);
        rest = after;
    }
    out.push(b'"');
}

fn write_escape(out: &mut Vec<u8>, byte: u8) {
    let hex = |digit: u8| b"0123456789ABCDEF"[usize::from(digit)];
    let letter = match byte {
        b'"' | b'\\' => byte,
        0x08 => b'b',
        0x0c => b'f',
        b'\n' => b'n',
        b'\r' => b'r',
        b'\t' => b't',
        _ => return out.extend_from_slice(&[b'\\', b'u', b'0', b'0', hex(byte >> 4), hex(byte & 15)]),
    };
    out.extend_from_slice(&[b'\\', letter]);
}

impl Json<'_> {
    /// Appends the value with no white space.
    pub fn write(&self, out: &mut Vec<u8>) {
        self.write_indented(out, None);
    }

    /// Appends the value as Jackson's pretty printer lays it out: a line for each member, arrays on one line.
    pub fn write_pretty(&self, out: &mut Vec<u8>) {
        self.write_indented(out, Some(0));
    }

    fn write_indented(&self, out: &mut Vec<u8>, level: Option<usize>) {
        let space = |out: &mut Vec<u8>| out.extend(level.map(|_| b' '));
        let new_line = |out: &mut Vec<u8>, deeper: usize| {
            if let Some(level) = level {
                out.push(b'\n');
                out.resize(out.len() + 2 * (level + deeper), b' ');
            }
        };
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Bool(value) => out.extend_from_slice(if *value { b"true" } else { b"false" }),
            Self::Number(spelling) => out.extend_from_slice(spelling.as_bytes()),
            Self::String(text) => write_string(out, text),
            Self::Array(elements) => {
                out.push(b'[');
                for (index, element) in elements.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    space(out);
                    element.write_indented(out, level);
                }
                space(out);
                out.push(b']');
            }
            Self::Object(members) => {
                out.push(b'{');
                for (index, (name, value)) in members.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    new_line(out, 1);
                    write_string(out, name);
                    out.extend_from_slice(if level.is_some() { b" : " } else { b":" });
                    value.write_indented(out, level.map(|level| level + 1));
                }
                if members.is_empty() {
                    space(out)
                } else {
                    new_line(out, 0)
                }
                out.push(b'}');
            }
        }
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        out.write_str(&String::from_utf8_lossy(&bytes))
    }
}
