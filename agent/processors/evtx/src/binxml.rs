//! Turns binary XML ([MS-EVEN6] 2.2.12) into text. An event is a template, and values to put in its gaps.

use std::ops::Range;

use weir_api::{Error, Result};

use crate::file::Cursor;
use crate::values::{letters, write_text, write_value};

const MAX_DEPTH: usize = 64;
/// Templates may use each other, so a small chunk could stand for any amount of work and text.
const MAX_STEPS: usize = 2_000_000;
const MAX_TEXT: usize = 8 * 1024 * 1024;
const NESTED_XML: u8 = 0x21;

/// Renders the events of one chunk.
pub struct Renderer<'a> {
    chunk: &'a [u8],
    pub out: &'a mut String,
    /// The types and values of all the templates that are being filled.
    values: Vec<(u8, Cursor<'a>)>,
    steps: usize,
}

#[derive(Clone)]
struct Scope {
    /// Which of the values belong to the innermost template.
    values: Range<usize>,
    /// Elements directly in a value lack the field that says which value they depend on.
    is_in_value: bool,
    depth: usize,
}

/// The bit 0x40 says only that more follows.
fn peek(cursor: &Cursor<'_>) -> Option<u8> {
    cursor.rest().first().map(|token| token & !0x40)
}

impl<'a> Renderer<'a> {
    pub fn new(chunk: &'a [u8], out: &'a mut String) -> Self {
        Self { chunk, out, values: Vec::new(), steps: 0 }
    }

    pub fn event(&mut self, body: Cursor<'a>) -> Result<()> {
        self.fragment(body, &Scope { values: 0..0, is_in_value: false, depth: 0 })
    }

    fn spend(&mut self, steps: usize, scope: &Scope) -> Result<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS || self.out.len() > MAX_TEXT || scope.depth > MAX_DEPTH {
            return Err(Error::invalid("its XML is over the limits of size or nesting"));
        }
        Ok(())
    }

    /// One element or template, after a header.
    fn fragment(&mut self, mut cursor: Cursor<'a>, scope: &Scope) -> Result<()> {
        if peek(&cursor) == Some(0x0f) {
            cursor.take(4)?;
        }
        self.spend(1, scope)?;
        match peek(&cursor) {
            None | Some(0x00) => Ok(()),
            Some(0x01) => self.element(&mut cursor, scope),
            Some(0x0c) => self.template(cursor, scope),
            Some(token) => Err(unexpected(token)),
        }
    }

    fn template(&mut self, mut cursor: Cursor<'a>, scope: &Scope) -> Result<()> {
        cursor.take(6)?;
        let body = self.shared(&mut cursor, |definition| {
            definition.take(20)?;
            let size = definition.number(4)?;
            definition.part(size)
        })?;
        let (count, first) = (cursor.number(4)?, self.values.len());
        let descriptors = cursor.take(count.saturating_mul(4))?;
        self.spend(count * 4, scope)?;
        for &[low, high, kind, _] in descriptors.as_chunks().0 {
            self.values.push((kind, cursor.part(u16::from_le_bytes([low, high]).into())?));
        }
        self.fragment(body, &Scope { values: first..first + count, is_in_value: false, depth: scope.depth + 1 })?;
        self.values.truncate(first);
        Ok(())
    }

    /// Reads a name or a template by its place. Where it is first used, that is right here.
    fn shared<T>(&self, cursor: &mut Cursor<'a>, read: fn(&mut Cursor<'a>) -> Result<T>) -> Result<T> {
        let place = cursor.number(4)?;
        if place == cursor.at { read(cursor) } else { read(&mut Cursor::new(self.chunk, place)) }
    }

    /// Writes a name, and returns where it stands in the text.
    fn name(&mut self, cursor: &mut Cursor<'a>) -> Result<Range<usize>> {
        let name = self.shared(cursor, |entry| {
            entry.take(6)?;
            let name = entry.text()?;
            entry.take(2).map(|_| name)
        })?;
        let start = self.out.len();
        self.out.extend(letters(name));
        let (name, is_first) = (&self.out[start..], |letter: char| letter.is_alphabetic() || letter == '_');
        if !name.starts_with(is_first) || !name.chars().all(|it| it.is_alphanumeric() || "_:.-".contains(it)) {
            return Err(Error::invalid("it has a name that XML does not allow"));
        }
        Ok(start..self.out.len())
    }

    fn element(&mut self, cursor: &mut Cursor<'a>, scope: &Scope) -> Result<()> {
        let inner = Scope { depth: scope.depth + 1, ..scope.clone() };
        let has_attributes = cursor.take(if scope.is_in_value { 5 } else { 7 })?[0] & 0x40 != 0;
        self.out.push('<');
        let name = self.name(cursor)?;
        cursor.take(if has_attributes { 4 } else { 0 })?;
        while peek(cursor) == Some(0x06) {
            cursor.take(1)?;
            self.out.push(' ');
            self.name(cursor)?;
            self.out.push_str("=\"");
            self.content(cursor, &inner, true)?;
            self.out.push('"');
        }
        self.out.push('>');
        let mut token = cursor.take(1)?[0];
        if token == 0x02 {
            self.content(cursor, &inner, false)?;
            token = cursor.take(1)?[0];
        }
        self.out.push_str("</");
        self.out.extend_from_within(name);
        self.out.push('>');
        if matches!(token, 0x03 | 0x04) { Ok(()) } else { Err(unexpected(token)) }
    }

    /// Up to the first token that is not content.
    fn content(&mut self, cursor: &mut Cursor<'a>, scope: &Scope, is_attribute: bool) -> Result<()> {
        loop {
            self.spend(1, scope)?;
            match peek(cursor) {
                Some(0x01) if !is_attribute => self.element(cursor, scope)?,
                // Text, which has a type, and CDATA.
                Some(token @ (0x05 | 0x07)) => {
                    cursor.take(if token == 0x05 { 2 } else { 1 })?;
                    let text = cursor.text()?;
                    self.steps += text.len() / 16;
                    write_text(text, is_attribute, self.out);
                }
                Some(0x08) => write_text(&cursor.take(3)?[1..], is_attribute, self.out),
                Some(0x09) => {
                    cursor.take(1)?;
                    self.out.push('&');
                    let name = self.name(cursor)?;
                    if !matches!(&self.out[name.clone()], "amp" | "lt" | "gt" | "quot" | "apos") {
                        self.out.insert_str(name.start, "amp;");
                    }
                    self.out.push(';');
                }
                // A processing instruction says nothing about the event.
                Some(0x0a) => {
                    let start = self.out.len();
                    cursor.take(1)?;
                    self.steps += self.name(cursor)?.len();
                    self.out.truncate(start);
                }
                Some(0x0b) => cursor.take(1).and_then(|_| cursor.text()).map(drop)?,
                Some(0x0d | 0x0e) => {
                    let index = Cursor::new(cursor.take(4)?, 1).number(2)?;
                    let value = self.values[scope.values.clone()].get(index);
                    let &(kind, value) = value.ok_or_else(|| Error::invalid("a template lacks one of its values"))?;
                    if kind == NESTED_XML && !is_attribute {
                        self.fragment(value, &Scope { values: 0..0, is_in_value: true, depth: scope.depth + 1 })?;
                    } else {
                        self.steps += value.rest().len() / 16;
                        write_value(kind, value.rest(), is_attribute, self.out)?;
                    }
                }
                _ => return Ok(()),
            }
        }
    }
}

fn unexpected(token: u8) -> Error {
    Error::invalid(format!("its binary XML has the token {token:#04x} out of place"))
}
