//! The texts of requests and answers.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::io::{self, Read};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use roxmltree::{Document, Node};
use serde_json::Value;
use weir_api::prelude::*;
use weir_http::client::{Body, Response};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');
const LARGEST_ANSWER: u64 = 32 << 20;
pub const PIECE: usize = 64 * 1024;

pub fn escaped(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}

pub fn escaped_path(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED_IN_PATH)
}

/// Undoes the escapes of a form, where `+` is a space.
pub fn unescaped(text: &str) -> String {
    percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}

/// A query or a form, in the order that a signature needs.
pub fn query<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let escape = |(name, value)| (escaped(name).to_string(), escaped(value).to_string());
    let mut pairs = Vec::from_iter(pairs.into_iter().map(escape));
    pairs.sort();
    Vec::from_iter(pairs.iter().map(|(name, value)| format!("{name}={value}"))).join("&")
}

/// The fields of one member of a list in a form, whose place in the list is not yet known.
#[derive(Default)]
pub struct Member(pub String);

impl Member {
    pub fn add(&mut self, name: impl Display, value: &str) {
        let _ = write!(self.0, "\n{name}={}", escaped(value));
    }

    /// The text of a member, with `prefix` before each name.
    pub fn placed(text: &str, prefix: impl Display) -> String {
        text.replace('\n', &format!("&{prefix}"))
    }
}

/// A JSON string.
pub fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("any text is a JSON string")
}

pub fn json_text<'a>(object: &'a Value, name: &str) -> &'a str {
    object[name].as_str().unwrap_or_default()
}

pub fn json_list<'a>(object: &'a Value, name: &str) -> &'a [Value] {
    object[name].as_array().map_or(&[], Vec::as_slice)
}

/// Parses an answer whose root must be named `root`, so that a login page is not taken for a success.
pub fn xml<'a>(text: &'a str, root: &str) -> Result<Document<'a>> {
    let document = Document::parse(text.trim_start()).ok().filter(|it| it.root_element().tag_name().name() == root);
    document.ok_or_else(|| Error::unavailable(format!("the answer is not the service's {root}")))
}

/// The elements of this name, at any depth.
pub fn elements<'a, 'input>(node: Node<'a, 'input>, name: &str) -> impl Iterator<Item = Node<'a, 'input>> {
    node.descendants().filter(move |node| node.tag_name().name() == name)
}

/// The text of the first element of this name, or an empty one.
pub fn xml_text<'a>(node: Node<'a, '_>, name: &str) -> &'a str {
    elements(node, name).next().and_then(|node| node.text()).unwrap_or_default()
}

pub fn whole_answer(response: &mut Response) -> Result<String> {
    let bytes = response.read_up_to(LARGEST_ANSWER + 1).or_unavailable("the answer was cut short")?;
    if bytes.len() as u64 > LARGEST_ANSWER {
        return Err(Error::refused("the answer is over 32 MiB"));
    }
    String::from_utf8(bytes).or_unavailable("the answer is not text")
}

pub fn each_piece(body: &dyn Body, mut take: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut reader, mut piece) = (body.open()?, vec![0; body.size().min(PIECE as u64) as usize]);
    loop {
        match reader.read(&mut piece)? {
            0 => return Ok(()),
            length => take(&piece[..length]),
        }
    }
}

/// The content, if the service takes that much.
pub fn content_within(item: &Item, limit: usize) -> Result<Cow<'_, [u8]>> {
    check_size(item.len(), limit)?;
    item.read()
}

pub fn check_size(size: u64, limit: usize) -> Result<()> {
    if size > limit as u64 {
        return Err(Error::invalid(format!("the item has {size} bytes, and may have at most {limit}")));
    }
    Ok(())
}

/// Content that is not valid in its character set is refused rather than changed.
pub fn content_text(bytes: &[u8], charset: Charset) -> Result<Cow<'_, str>> {
    let text = charset.decode(bytes);
    if text.contains(char::REPLACEMENT_CHARACTER) && charset.encode(&text) != bytes {
        return Err(Error::invalid(format!("the content is not text in {}", charset.name())));
    }
    Ok(text)
}

/// The value of an optional property, unless it is blank for this item.
pub fn value_of<'a>(property: &'a Option<Expr>, item: &'a Item) -> Result<Option<Cow<'a, str>>> {
    let text = property.as_ref().map(|property| property.text(item)).transpose()?;
    Ok(text.filter(|text| !text.trim().is_empty()))
}

pub fn required<'a>(property: &'a Expr, name: &str, item: &'a Item) -> Result<Cow<'a, str>> {
    let text = Some(property.text(item)?).filter(|text| !text.trim().is_empty());
    text.ok_or_else(|| Error::invalid(format!("{name} is empty for this item")))
}

/// The dynamic properties that are not blank for this item.
pub fn filled<'a>(properties: &'a Dynamic<Expr>, item: &'a Item) -> Result<Vec<(&'a str, Cow<'a, str>)>> {
    let values = properties.iter().map(|(name, value)| Ok((name.as_str(), value.text(item)?)));
    values.filter(|pair| !matches!(pair, Ok((_, value)) if value.trim().is_empty())).collect()
}

/// Sets the attributes that have a value.
pub fn set_known(item: &mut Item, attributes: &[(&str, &str)]) {
    attributes.iter().filter(|(_, value)| !value.is_empty()).for_each(|(name, value)| item.set(name, value));
}
