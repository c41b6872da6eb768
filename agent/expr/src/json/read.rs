//! A strict reader of RFC 8259, which can build values or only step over them.

use std::borrow::Cow;
use std::collections::HashMap;

use super::Json;
use crate::cursor::Cursor;
use crate::error::{Error, Result};

/// How deeply arrays and objects may nest.
pub const MAX_DEPTH: usize = 256;

/// Up to this many members, a search for a repeated name is quicker than a map.
const FEW_MEMBERS: usize = 32;

/// Checks that the text is one JSON value, without building it.
pub fn validate(text: &str) -> Result<()> {
    Reader::document(text, Reader::skip)
}

/// Reads JSON token by token. Between calls it stands on a token, never on white space.
pub struct Reader<'a> {
    text: &'a str,
    /// The next byte. After an error, it is where reading stopped.
    pub at: usize,
    depth: usize,
}

impl<'a> Reader<'a> {
    /// Stands at the start of `text`.
    #[inline]
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, depth: 0 }
    }

    /// Reads a text that has one value, with `read`.
    pub fn document<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut reader = Self::new(text);
        reader.byte_order_mark();
        reader.skip_spaces();
        let value = read(&mut reader)?;
        reader.skip_spaces();
        if reader.peek().is_some() { Err(reader.expected("the end")) } else { Ok(value) }
    }

    /// Steps over a byte order mark, if there is one.
    #[inline]
    pub fn byte_order_mark(&mut self) -> bool {
        let found = self.text[self.at..].starts_with('\u{feff}');
        self.at += if found { 3 } else { 0 };
        found
    }

    /// The next byte, which tells the kind of a value.
    #[inline]
    pub fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Steps over white space.
    #[inline]
    pub fn skip_spaces(&mut self) {
        while matches!(self.peek(), Some(b' ' | b'\n' | b'\r' | b'\t')) {
            self.at += 1;
        }
    }

    /// Steps over white space, and then over `byte` if it is there.
    #[inline]
    pub fn punctuation(&mut self, byte: u8) -> bool {
        self.skip_spaces();
        self.eat(byte)
    }

    /// A fault of syntax at this place.
    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        self.refuse(format_args!("invalid JSON: expected {what}"))
    }

    /// Any fault at this place.
    #[cold]
    pub fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(cause.to_string()).at(self.text, self.at)
    }

    /// Reads any value.
    pub fn value(&mut self) -> Result<Json<'a>> {
        match self.peek() {
            Some(b'{') => self.object(),
            Some(b'[') => {
                let mut elements = Vec::new();
                self.entries(b']', |reader| reader.value().map(|element| elements.push(element)))?;
                Ok(Json::Array(elements))
            }
            Some(b'"') => self.string().map(Json::String),
            Some(b'-' | b'0'..=b'9') => self.number().map(|spelling| Json::Number(spelling.into())),
            _ => self.word().map(|word| word.map_or(Json::Null, Json::Bool)),
        }
    }

    /// Checks any value, and steps over it.
    pub fn skip(&mut self) -> Result<()> {
        match self.peek() {
            Some(b'{') => self.members(|reader, _| reader.skip()),
            Some(b'[') => self.entries(b']', Self::skip),
            Some(b'"') => self.string().map(drop),
            Some(b'-' | b'0'..=b'9') => self.number().map(drop),
            _ => self.word().map(drop),
        }
    }

    fn object(&mut self) -> Result<Json<'a>> {
        let mut members: Vec<(Cow<'a, str>, Json<'a>)> = Vec::new();
        let mut later_places = HashMap::new();
        self.members(|reader, name| {
            let (value, end) = (reader.value()?, members.len());
            let mut place = members.iter().take(FEW_MEMBERS).position(|(known, _)| *known == name);
            if place.is_none() && end >= FEW_MEMBERS {
                place = Some(*later_places.entry(name.clone()).or_insert(end));
            }
            match place.and_then(|place| members.get_mut(place)) {
                Some(member) => member.1 = value,
                None => members.push((name, value)),
            }
            Ok(())
        })?;
        Ok(Json::Object(members))
    }

    /// Reads an object. `visit` must read the value of each member.
    #[inline]
    pub fn members(&mut self, mut visit: impl FnMut(&mut Self, Cow<'a, str>) -> Result<()>) -> Result<()> {
        self.entries(b'}', |reader| reader.name().and_then(|name| visit(reader, name)))
    }

    /// Reads the name of a member, and its colon.
    #[inline]
    pub fn name(&mut self) -> Result<Cow<'a, str>> {
        let name = self.string()?;
        if !self.punctuation(b':') {
            return Err(self.expected("`:`"));
        }
        self.skip_spaces();
        Ok(name)
    }

    /// Steps over `tokens`, which are whole, if they come next in just this spelling.
    #[inline]
    pub fn exactly(&mut self, tokens: &[u8]) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(tokens);
        if found {
            self.at += tokens.len();
            self.skip_spaces();
        }
        found
    }

    /// Reads from an opening bracket to `closing`. `visit` must read what lies between two commas.
    #[inline]
    pub fn entries(&mut self, closing: u8, mut visit: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.at += 1;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::new(format!("the JSON is nested more than {MAX_DEPTH} deep")));
        }
        let mut closed = self.punctuation(closing);
        while !closed {
            self.skip_spaces();
            visit(self)?;
            closed = self.punctuation(closing);
            if !closed && !self.eat(b',') {
                return Err(self.expected("`,` or a closing bracket"));
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// Reads a string.
    #[inline(always)]
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        if !self.eat(b'"') {
            return Err(self.expected("a string"));
        }
        let plain = self.plain_text();
        if self.eat(b'"') { Ok(plain.into()) } else { self.escaped_string(plain.to_owned()).map(Cow::from) }
    }

    #[inline(always)]
    fn plain_text(&mut self) -> &'a str {
        let start = self.at;
        self.at += super::write::plain_prefix(&self.text.as_bytes()[start..]);
        &self.text[start..self.at]
    }

    #[cold]
    fn escaped_string(&mut self, mut out: String) -> Result<String> {
        while self.eat(b'\\') {
            let mut input = Cursor::new(&self.text[self.at..]);
            out.push(escaped_char(&mut input).ok_or_else(|| self.expected("an escape"))?);
            self.at += input.at;
            out += self.plain_text();
        }
        if self.eat(b'"') { Ok(out) } else { Err(self.expected("the string's closing quote")) }
    }

    /// Reads a number's spelling.
    #[inline]
    pub fn number(&mut self) -> Result<&'a str> {
        let start = self.at;
        self.eat(b'-');
        let mut valid = self.eat(b'0') || self.digits();
        if self.eat(b'.') {
            valid &= self.digits();
        }
        if self.eat(b'e') || self.eat(b'E') {
            let _ = self.eat(b'-') || self.eat(b'+');
            valid &= self.digits();
        }
        if valid { Ok(&self.text[start..self.at]) } else { Err(self.expected("a digit")) }
    }

    #[inline]
    fn digits(&mut self) -> bool {
        let start = self.at;
        while self.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            self.at += 1;
        }
        self.at > start
    }

    /// Reads `true`, `false` or `null`.
    #[inline]
    pub fn word(&mut self) -> Result<Option<bool>> {
        let words = [("true", Some(true)), ("false", Some(false)), ("null", None)];
        let found = words.into_iter().find(|(word, _)| self.text[self.at..].starts_with(word));
        let (word, value) = found.ok_or_else(|| self.expected("a value"))?;
        self.at += word.len();
        Ok(value)
    }
}

/// Reads what follows a backslash in a JSON string.
pub(crate) fn escaped_char(input: &mut Cursor<'_>) -> Option<char> {
    match input.next()? {
        itself @ ('"' | '\\' | '/') => Some(itself),
        'b' => Some('\u{8}'),
        'f' => Some('\u{c}'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'u' => unicode_escape(input),
        _ => None,
    }
}

/// Reads what follows `\u`, with the second escape of a surrogate pair. Half a pair gives U+FFFD.
pub(crate) fn unicode_escape(input: &mut Cursor<'_>) -> Option<char> {
    let unit =
        |input: &mut Cursor<'_>| u16::from_str_radix(input.take(4).filter(|hex| !hex.starts_with('+'))?, 16).ok();
    let first = unit(input)?;
    let mut ahead = *input;
    let second = ahead.eat("\\u").then(|| unit(&mut ahead)).flatten();
    let decoded =
        char::decode_utf16(std::iter::once(first).chain(second)).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
    if decoded.len_utf16() == 2 {
        *input = ahead;
    }
    Some(decoded)
}
