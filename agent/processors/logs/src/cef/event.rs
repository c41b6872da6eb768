//! Cuts a line into the header and the extensions of an event.

use std::borrow::Cow;

/// NiFi's names for the fields of [`Event::header`].
pub const HEADER_FIELDS: [&str; 7] =
    ["version", "deviceVendor", "deviceProduct", "deviceVersion", "deviceEventClassId", "name", "severity"];

pub struct Event<'a> {
    pub header: [Cow<'a, str>; 7],
    /// Empty, or it starts with a key.
    extensions: &'a str,
}

impl<'a> Event<'a> {
    /// Whatever stands before `CEF:`, such as a syslog header, is passed over. The error says what is wrong.
    pub fn parse(line: &'a str) -> Result<Self, &'static str> {
        let start = memchr::memchr_iter(b':', line.as_bytes()).find(|&at| line[..at].ends_with("CEF"));
        let mut rest = line[start.ok_or("it has no `CEF:`")? + 1..].trim_ascii_start();
        let mut header = <[Cow<'a, str>; 7]>::default();
        for (index, field) in header.iter_mut().enumerate() {
            // Senders leave out the last bar where there are no extensions.
            let is_last = index + 1 == HEADER_FIELDS.len() && !rest.is_empty() && !rest.contains('=');
            let end = unescaped_places(rest, b'|').next().or(is_last.then_some(rest.len()));
            let end = end.ok_or("its header has fewer than seven fields")?;
            *field = unescape(&rest[..end], false);
            rest = rest.get(end + 1..).unwrap_or_default();
        }
        let extensions = rest.trim_ascii();
        if !extensions.is_empty() && next_key(extensions, true).is_none_or(|(start, _)| start > 0) {
            return Err("its extensions do not start with `key=`");
        }
        Ok(Self { header, extensions })
    }

    /// Each key and its value, which reaches to the next key.
    pub fn extensions(&self) -> impl Iterator<Item = (&'a str, Cow<'a, str>)> + use<'a> {
        let mut rest = self.extensions;
        std::iter::from_fn(move || {
            let (key, after) = rest.split_once('=')?;
            let value;
            (value, rest) = after.split_at(next_key(after, false).map_or(after.len(), |(start, _)| start));
            Some((key, unescape(value.trim_ascii_end(), true)))
        })
    }
}

/// The places of `mark` that no backslash escapes.
fn unescaped_places(text: &str, mark: u8) -> impl Iterator<Item = usize> {
    let is_bare = |&at: &usize| text.as_bytes()[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0;
    memchr::memchr_iter(mark, text.as_bytes()).filter(is_bare)
}

/// Where the first key starts and ends. It follows a space, so the `=` of a URL stays in its value.
fn next_key(text: &str, may_be_first: bool) -> Option<(usize, usize)> {
    let is_in_key = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'[' | b']');
    let bytes = text.as_bytes();
    memchr::memchr_iter(b'=', bytes).find_map(|end| {
        let start = end - bytes[..end].iter().rev().take_while(is_in_key).count();
        let is_apart = if start == 0 { may_be_first } else { bytes[start - 1].is_ascii_whitespace() };
        (start < end && is_apart).then_some((start, end))
    })
}

fn unescape(text: &str, is_extension: bool) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let (mut out, mut chars) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(next) = chars.next() {
        let is_escaped =
            |it: &char| next == '\\' && (matches!(it, '\\' | '|' | '=') || is_extension && "nr".contains(*it));
        out.push(match chars.next_if(is_escaped) {
            Some('n') => '\n',
            Some('r') => '\r',
            escaped => escaped.unwrap_or(next),
        });
    }
    out.into()
}
