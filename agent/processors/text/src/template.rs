//! Replaces the matches of a regular expression.

use std::borrow::Cow;
use std::ops::Range;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_expr::regex::Captures;
use weir_pieces::Draft;

use crate::encoding::Encoding;

/// Writes new content, up to a limit that no sensible replacement reaches.
pub struct Rewriter {
    pub encoding: Encoding,
    pub draft: Draft,
    limit: u64,
}

impl Rewriter {
    pub fn new(encoding: Encoding, contents: Contents) -> Self {
        Self { encoding, draft: Draft::new(contents), limit: 0 }
    }

    pub fn start(&mut self, item: &Item) {
        self.draft.clear();
        self.limit = item.len().saturating_mul(250).saturating_add(64 << 20);
    }

    #[inline]
    pub fn put(&mut self, utf8: &[u8]) -> Result<()> {
        if self.draft.len() > self.limit {
            return Err(Error::invalid("the content grows to more than 64 MiB plus 250 times its size"));
        }
        self.encoding.write(utf8, &mut self.draft)
    }
}

/// One match. `text` is what was searched, and `bytes` the same with any invalid bytes intact.
pub struct Found<'a> {
    pub bytes: &'a [u8],
    pub text: &'a str,
    pub captures: &'a Captures,
    pub groups: usize,
    pub item: &'a Item,
}

/// Copies `bytes`, and lets `replace` write in place of each match.
pub fn replace_all(
    regex: &Regex,
    (bytes, text): (&[u8], &str),
    item: &Item,
    captures: &mut Captures,
    out: &mut Rewriter,
    mut replace: impl FnMut(&Found<'_>, Range<usize>, &mut Rewriter) -> Result<()>,
) -> Result<()> {
    let (mut copied, mut is_found) = (0, regex.find(text, captures)?);
    while let Some(whole) = captures.get(0).filter(|_| is_found) {
        out.put(&bytes[copied..whole.start])?;
        copied = whole.end;
        replace(&Found { bytes, text, captures, groups: regex.group_names().len(), item }, whole, out)?;
        is_found = regex.find_next(text, captures)?;
    }
    out.put(&bytes[copied..])
}

impl Found<'_> {
    /// Writes `template` with its groups filled in, by Java's rules or else those of C++.
    pub fn expand(&self, template: &str, is_java: bool, out: &mut Rewriter) -> Result<()> {
        let mut rest = template.as_bytes();
        while let Some(at) = rest.iter().position(|&byte| byte == b'$' || (is_java && byte == b'\\')) {
            out.put(&rest[..at])?;
            let (piece, length) = match &rest[at..] {
                [b'\\', next, ..] if next.is_ascii() => (&rest[at + 1..at + 2], 2),
                [b'$', b'$', ..] if !is_java => (&b"$"[..], 2),
                [b'$', b'&', ..] if !is_java => (self.group(0), 2),
                [b'$', digits @ ..] => match self.number(digits) {
                    Some((group, length)) if group < self.groups || !is_java => (self.group(group), 1 + length),
                    _ => (&b"$"[..], 1),
                },
                _ => (&b"\\"[..], 1),
            };
            out.put(piece)?;
            rest = &rest[at + length..];
        }
        out.put(rest)
    }

    fn group(&self, group: usize) -> &[u8] {
        self.captures.get(group).map_or(&[], |range| &self.bytes[range])
    }

    /// Digits after the first count while they name a group.
    fn number(&self, text: &[u8]) -> Option<(usize, usize)> {
        let mut digits = text.iter().map_while(|&byte| char::from(byte).to_digit(10)).map(|digit| digit as usize);
        let mut number = (digits.next()?, 1);
        while let Some(longer) = digits.next().map(|digit| number.0 * 10 + digit).filter(|it| *it < self.groups) {
            number = (longer, number.1 + 1);
        }
        Some(number)
    }
}

/// An expression sees the groups as the attributes `$0`, `$1` and so on.
impl Subject for Found<'_> {
    fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        match name.strip_prefix('$').and_then(|digits| digits.parse().ok()).filter(|group| *group < self.groups) {
            Some(group) => self.captures.get(group).map(|range| self.text[range].into()),
            None => self.item.attribute(name),
        }
    }

    fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str)) {
        self.item.for_each_attribute(visit);
    }
}
