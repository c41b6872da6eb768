//! Paths such as `a.&1[#2].@(1,name)`, which refer to the levels that were matched on the way to a rule.

use std::borrow::Cow;

use weir_api::{Error, Result};
use weir_expr::json::{Json, MAX_DEPTH};

use super::keys::{Pattern, masked, unescaped};
use super::tree::Text;

/// The way from the top of a document to the rule that is running. Level 0 is the innermost.
pub trait Trail<'a> {
    /// The key at a level, and the pattern that it matched.
    fn key(&self, up: usize) -> Option<(&Text<'a>, Option<&Pattern>)>;
    fn value(&self, up: usize) -> Option<&Json<'a>>;
    /// How many children of a level have matched so far.
    fn matches(&self, up: usize) -> Option<usize>;
}

#[cold]
fn too_high(up: usize) -> Error {
    Error::invalid(format!("a reference goes up {up} levels, past the top of the document"))
}

fn number(text: &str) -> Result<usize> {
    text.parse().map_err(|_| Error::invalid(format!("`{text}` is not a level or an index")))
}

/// `&(up,star)` or `$(up,star)`: a matched key, or with a star above 0 a part of it.
#[derive(Clone, Copy, PartialEq)]
pub struct KeyReference {
    up: usize,
    star: usize,
}

impl KeyReference {
    /// Reads what follows the `&` or `$`.
    pub fn parse(text: &str) -> Result<Self> {
        let (up, star) = match text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            Some(inner) => inner.split_once(',').unwrap_or((inner, "0")),
            None => (if text.is_empty() { "0" } else { text }, "0"),
        };
        Ok(Self { up: number(up)?, star: number(star)? })
    }

    #[inline]
    pub fn evaluate<'a>(self, trail: &impl Trail<'a>) -> Result<Text<'a>> {
        let (key, pattern) = trail.key(self.up).ok_or_else(|| too_high(self.up))?;
        if self.star == 0 {
            return Ok(key.clone());
        }
        match (pattern.and_then(|pattern| pattern.capture(key, self.star)), key) {
            (Some(part), Cow::Borrowed(key)) => Ok(key[part].into()),
            (Some(part), Cow::Owned(key)) => Ok(key[part].to_owned().into()),
            (None, _) => Err(Error::invalid(format!("the key that matched `{key}` has no star {}", self.star))),
        }
    }
}

/// A name with `&` references in it.
#[derive(PartialEq)]
pub struct Template(Vec<Piece>);

#[derive(PartialEq)]
enum Piece {
    Text(String),
    Key(KeyReference),
}

impl Template {
    pub fn parse(text: &str) -> Result<Self> {
        let (mask, mut pieces, mut start) = (masked(text), Vec::new(), 0);
        while start < text.len() {
            let rest = &mask[start..];
            let length = match rest.strip_prefix('&') {
                Some(after) => {
                    let end = after.find(|it| !matches!(it, '0'..='9' | '(' | ')' | ',')).unwrap_or(after.len());
                    pieces.push(Piece::Key(KeyReference::parse(&after[..end])?));
                    end + 1
                }
                None => {
                    let end = rest.find('&').unwrap_or(rest.len());
                    pieces.push(Piece::Text(unescaped(&text[start..start + end])));
                    end
                }
            };
            start += length;
        }
        Ok(Self(pieces))
    }

    #[inline]
    pub fn evaluate<'a>(&'a self, trail: &impl Trail<'a>) -> Result<Text<'a>> {
        let text = |piece: &'a Piece| match piece {
            Piece::Text(text) => Ok(Cow::Borrowed(text.as_str())),
            Piece::Key(reference) => reference.evaluate(trail),
        };
        match &*self.0 {
            [only] => text(only),
            pieces => pieces.iter().map(text).collect::<Result<String>>().map(Cow::Owned),
        }
    }

    /// The text with every reference written in full, by which rules are ranked.
    pub fn spelling(&self) -> String {
        let spell = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Key(KeyReference { up, star }) => format!("&({up},{star})"),
        };
        self.0.iter().map(spell).collect()
    }
}

/// `@(up,path)`: a value of the input.
#[derive(PartialEq)]
pub struct Lookup {
    up: usize,
    path: Path,
}

impl Lookup {
    /// Reads what follows the `@`.
    pub fn parse(text: &str) -> Result<Self> {
        if masked(text).contains(['@', '*']) || masked(text).contains("[]") {
            return Err(Error::invalid(format!("the look-up `@{text}` cannot hold `@`, `*` or `[]`")));
        }
        let inner = match text.strip_prefix('(') {
            Some(rest) => rest.strip_suffix(')').ok_or_else(|| Error::invalid(format!("`@{text}` lacks its `)`")))?,
            None => text,
        };
        if !inner.starts_with(|first: char| first.is_ascii_digit()) {
            return Ok(Self { up: 0, path: Path::parse(inner)? });
        }
        let (up, path) = inner.split_once(',').unwrap_or((inner, ""));
        Ok(Self { up: number(up)?, path: Path::parse(path)? })
    }

    pub fn find<'t, 'a>(&'a self, trail: &'t impl Trail<'a>) -> Result<Option<&'t Json<'a>>> {
        let mut value = trail.value(self.up).ok_or_else(|| too_high(self.up))?;
        for segment in &self.path.0 {
            let child = match (segment.evaluate(trail)?, value) {
                (Some(Place::Member(name)), _) => value.get(&name),
                (Some(Place::Element(index)), Json::Array(elements)) => elements.get(index),
                _ => None,
            };
            let Some(child) = child else { return Ok(None) };
            value = child;
        }
        Ok(Some(value))
    }
}

/// What a value is called when it serves as a key.
pub fn as_key<'a>(value: &Json<'a>) -> Option<Text<'a>> {
    match value {
        Json::String(text) | Json::Number(text) => Some(text.clone()),
        Json::Bool(truth) => Some(if *truth { "true" } else { "false" }.into()),
        _ => None,
    }
}

/// One step of a path, with its references resolved.
pub enum Place<'a> {
    Member(Text<'a>),
    Element(usize),
    End,
}

#[derive(PartialEq)]
pub struct Path(pub Vec<Segment>);

#[derive(PartialEq)]
pub enum Segment {
    Name(Template),
    NameAt(Lookup),
    End,
    Index(usize),
    IndexOfKey(KeyReference),
    IndexOfMatch(usize),
    IndexAt(Lookup),
}

impl Path {
    pub fn parse(text: &str) -> Result<Self> {
        let (mask, mut segments, mut start) = (masked(text), Vec::new(), 0);
        while start < text.len() {
            let rest = &mask[start..];
            let length = match rest.as_bytes() {
                [b'.', ..] => {
                    start += 1;
                    continue;
                }
                [b'@', b'(', ..] => closing(rest, b'(', b')'),
                [b'[', ..] => closing(rest, b'[', b']'),
                _ => Some(rest.find(['.', '[']).unwrap_or(rest.len())),
            };
            let length = length.ok_or_else(|| Error::invalid(format!("a bracket in `{text}` is not closed")))?;
            segments.push(Segment::parse(&text[start..start + length], &rest[..length])?);
            start += length;
        }
        if segments.len() > MAX_DEPTH {
            return Err(Error::invalid(format!("a path has more than {MAX_DEPTH} steps")));
        }
        Ok(Self(segments))
    }
}

/// The length of the text up to the bracket that closes its first.
fn closing(text: &str, open: u8, close: u8) -> Option<usize> {
    let mut depth = 0;
    let last = text.bytes().position(|byte| {
        depth += i32::from(byte == open) - i32::from(byte == close);
        byte == close && depth == 0
    });
    last.map(|last| last + 1)
}

impl Segment {
    fn parse(text: &str, mask: &str) -> Result<Self> {
        let inner = |skipped: usize| &text[skipped..text.len() - 1];
        Ok(match mask.as_bytes() {
            b"[]" => Self::End,
            [b'[', b'&', ..] => Self::IndexOfKey(KeyReference::parse(inner(2))?),
            b"[#]" => Self::IndexOfMatch(0),
            [b'[', b'#', ..] => Self::IndexOfMatch(number(inner(2))?),
            [b'[', b'@', ..] => Self::IndexAt(Lookup::parse(inner(2))?),
            [b'[', ..] => Self::Index(number(inner(1))?),
            [b'@', _, ..] => Self::NameAt(Lookup::parse(&text[1..])?),
            _ if mask.contains(['*', '$', '@']) || (mask.starts_with('#') && !mask.contains('&')) => {
                return Err(Error::invalid(format!(
                    "in the path step `{text}`, `*`, `$`, `@` and `#` need a backslash"
                )));
            }
            _ => Self::Name(Template::parse(text)?),
        })
    }

    /// `None` if the input lacks what the step refers to.
    #[inline]
    pub fn evaluate<'a>(&'a self, trail: &impl Trail<'a>) -> Result<Option<Place<'a>>> {
        let index =
            |key: Text<'_>| key.parse::<u64>().ok().map(|it| Place::Element(it.try_into().unwrap_or(usize::MAX)));
        Ok(match self {
            Self::Name(template) => Some(Place::Member(template.evaluate(trail)?)),
            Self::NameAt(lookup) => lookup.find(trail)?.and_then(as_key).map(Place::Member),
            Self::End => Some(Place::End),
            Self::Index(index) => Some(Place::Element(*index)),
            Self::IndexOfKey(reference) => index(reference.evaluate(trail)?),
            Self::IndexOfMatch(up) => Some(Place::Element(trail.matches(*up).ok_or_else(|| too_high(*up))?)),
            Self::IndexAt(lookup) => lookup.find(trail)?.and_then(|value| match value.number() {
                Some(number) => index(number.whole().to_string().into()),
                None => index(as_key(value)?),
            }),
        })
    }
}
