//! Spells tags and text so that any name and any value leave the document well-formed.

use std::fmt::Write;

use weir_api::prelude::*;

pub struct Markup {
    pub out: String,
    charset: Charset,
    is_pretty: bool,
    depth: usize,
    /// Whether the last thing written was an end tag.
    is_after_element: bool,
}

impl Markup {
    pub fn new(charset: Charset, is_pretty: bool) -> Self {
        Self { out: String::new(), charset, is_pretty, depth: 0, is_after_element: false }
    }

    pub fn reset(&mut self) {
        *self = Self { out: std::mem::take(&mut self.out), ..Self::new(self.charset, self.is_pretty) };
        self.out.clear();
    }

    #[inline]
    pub fn open(&mut self, name: &str) {
        if self.is_pretty && self.depth > 0 {
            self.new_line();
        }
        self.tag("<", name);
        (self.depth, self.is_after_element) = (self.depth + 1, false);
    }

    #[inline]
    pub fn close(&mut self, name: &str) {
        self.depth -= 1;
        if self.is_pretty && self.is_after_element {
            self.new_line();
        }
        self.tag("</", name);
        self.is_after_element = true;
    }

    pub fn end_line(&mut self) {
        if self.is_pretty {
            self.out.push('\n');
        }
    }

    #[inline]
    pub fn text(&mut self, text: &str) {
        let is_plain = |byte| matches!(byte, b' '..=b'~') & !matches!(byte, b'<' | b'>' | b'&');
        if text.bytes().fold(true, |all, byte| all & is_plain(byte)) && !text.trim_ascii_start().is_empty() {
            return self.out.push_str(text);
        }
        // Readers take white space at either end for indentation, unless it is spelt as references.
        let inner = text.len() - text.trim_ascii_start().len()..text.trim_ascii_end().len();
        for (at, character) in text.char_indices() {
            match character {
                '<' => self.out.push_str("&lt;"),
                '>' => self.out.push_str("&gt;"),
                '&' => self.out.push_str("&amp;"),
                '\t' | '\n' | ' ' if inner.contains(&at) => self.out.push(character),
                '\t' | '\n' | ' ' | '\r' => self.reference(character),
                ..' ' | '\u{fffe}' | '\u{ffff}' => self.stand_in(character),
                _ if self.can_encode(character) => self.out.push(character),
                _ => self.reference(character),
            }
        }
    }

    #[inline]
    fn tag(&mut self, start: &str, name: &str) {
        self.out.push_str(start);
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if is_plain && name.as_bytes().first().is_some_and(|first| !first.is_ascii_digit()) {
            self.out.push_str(name);
        } else {
            self.unusual_name(name);
        }
        self.out.push('>');
    }

    fn unusual_name(&mut self, name: &str) {
        if name.is_empty() {
            self.out.push('_');
        }
        for (at, character) in name.char_indices() {
            let is_valid = match character {
                '0'..='9' | '-' | '.' => at > 0,
                'ª' | 'µ' | 'º' | '\u{300}'..='\u{36f}' | '\u{2190}'..='\u{2bff}' | '\u{2e00}'..='\u{2fff}' => false,
                _ => character == '_' || character.is_alphabetic(),
            };
            if is_valid && self.can_encode(character) { self.out.push(character) } else { self.stand_in(character) }
        }
    }

    fn can_encode(&self, character: char) -> bool {
        let mut bytes = [0; 4];
        let text = &*character.encode_utf8(&mut bytes);
        character.is_ascii() || self.charset.is_utf8() || self.charset.decode(&self.charset.encode(text)) == text
    }

    fn reference(&mut self, character: char) {
        _ = write!(self.out, "&#{};", u32::from(character));
    }

    /// The spelling of SQL/XML and of Office documents for what XML cannot hold.
    fn stand_in(&mut self, character: char) {
        _ = write!(self.out, "_x{:04X}_", u32::from(character));
    }

    fn new_line(&mut self) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("  ", self.depth));
    }
}
