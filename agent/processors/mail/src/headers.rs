//! Headers that stay one header, whatever text goes into them (RFC 5322, 2047 and 2231).

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use weir_api::prelude::*;

/// Longer text is cut into encoded words, which can be folded anywhere.
const LONGEST_PLAIN: usize = 700;
const WORD: usize = 39;
const LONGEST_ADDRESS: usize = 254;

pub(crate) struct Mailbox {
    name: String,
    pub address: String,
}

/// Reads `a@example.com, "Last, First" <b@example.com>`. Semicolons separate too.
pub(crate) fn mailboxes(list: &str) -> Result<Vec<Mailbox>> {
    let mut is_quoted = false;
    let entries = list.split(|character| {
        is_quoted ^= character == '"';
        !is_quoted && matches!(character, ',' | ';')
    });
    entries.map(str::trim).filter(|entry| !entry.is_empty()).map(mailbox).collect()
}

fn mailbox(entry: &str) -> Result<Mailbox> {
    let (name, address) = entry.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')).unwrap_or(("", entry));
    let (name, address) = (name.trim(), address.trim());
    let quoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"<>()\",;\\".contains(&byte);
    let is_valid = (1..=LONGEST_ADDRESS).contains(&address.len()) && address.bytes().all(is_allowed);
    // An address within a bare name is one whose comma was forgotten.
    if !is_valid || (quoted.is_none() && name.contains('<')) {
        return Err(Error::invalid(format_args!("{:?} is not a mail address", format!("{entry:.100}"))));
    }
    Ok(Mailbox { name: quoted.unwrap_or(name).to_owned(), address: address.to_owned() })
}

pub(crate) fn address_list(mailboxes: &[Mailbox]) -> String {
    let written = |Mailbox { name, address }: &Mailbox| match name {
        _ if name.is_empty() => address.clone(),
        _ if is_quotable(name) => format!("\"{name}\" <{address}>"),
        _ => format!("{} <{address}>", encoded_words(name)),
    };
    mailboxes.iter().map(written).collect::<Vec<_>>().join(",\r\n ")
}

pub(crate) fn text(value: &str) -> String {
    if is_plain(value) { value.to_owned() } else { encoded_words(value) }
}

/// The parameter that names an attachment.
pub(crate) fn file_name(name: &str) -> String {
    if is_quotable(name) {
        return format!("filename=\"{name}\"");
    }
    let parts = pieces(name).enumerate().map(|(number, piece)| {
        let charset = if number == 0 { "UTF-8''" } else { "" };
        format!("filename*{number}*={charset}{}", utf8_percent_encode(piece, NON_ALPHANUMERIC))
    });
    parts.collect::<Vec<_>>().join(";\r\n ")
}

pub(crate) fn is_plain(value: &str) -> bool {
    value.len() <= LONGEST_PLAIN && value.bytes().all(|byte| matches!(byte, b' '..=b'~')) && !value.contains("=?")
}

fn is_quotable(value: &str) -> bool {
    is_plain(value) && !value.contains(['"', '\\'])
}

fn encoded_words(value: &str) -> String {
    let value = value.replace(char::is_control, " ");
    pieces(&value)
        .map(|piece| format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(piece)))
        .collect::<Vec<_>>()
        .join("\r\n ")
}

fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(WORD));
        (!piece.is_empty()).then_some(piece)
    })
}
