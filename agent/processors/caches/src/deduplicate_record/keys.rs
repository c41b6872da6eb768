//! The keys of records.

use std::borrow::Cow;

use ring::digest::{SHA256, SHA512, digest};
use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Record, RecordPath, Value};

const HASH_ATTRIBUTE: &str = "record.hash.value";

#[derive(Clone, Copy, Choice)]
pub enum Hashing {
    /// The values themselves are the key.
    #[choice(name = "none")]
    None,
    /// 64 hex digits.
    #[choice(name = "SHA-256")]
    Sha256,
    /// 128 hex digits.
    #[choice(name = "SHA-512")]
    Sha512,
}

impl Hashing {
    pub fn of(self, values: &str) -> Cow<'_, str> {
        let hash = match self {
            Self::None => return values.into(),
            Self::Sha256 => digest(&SHA256, values.as_bytes()),
            Self::Sha512 => digest(&SHA512, values.as_bytes()),
        };
        let mut digits = vec![0; 2 * hash.as_ref().len()];
        hex::encode_to_slice(hash, &mut digits).expect("there are two digits for each byte");
        String::from_utf8(digits).expect("digits are ASCII").into()
    }
}

/// Joins what tells a record from others.
pub fn write_key(record: &Record, paths: &[(String, RecordPath)], names_fields: bool, key: &mut String) -> Result<()> {
    key.clear();
    for (name, path) in paths {
        push_text(name, key);
        path.each(record, |selected| {
            let value = selected.value();
            if !value.is_null() {
                push_value(&value, key);
            }
            Ok(())
        })?;
    }
    for (name, value) in record.iter().filter(|(_, value)| paths.is_empty() && !(names_fields && value.is_null())) {
        if names_fields {
            push_text(name, key);
        }
        push_value(value, key);
    }
    key.pop();
    Ok(())
}

fn push_value(value: &Value, key: &mut String) {
    match value {
        Value::Null | Value::Missing => key.push_str(r"\0~"),
        Value::Int(whole) => push_text(itoa::Buffer::new().format(*whole), key),
        other => push_text(&other.to_text(), key),
    }
}

fn push_text(text: &str, key: &mut String) {
    match memchr::memchr2(b'~', b'\\', text.as_bytes()) {
        Some(_) => key.push_str(&text.replace('\\', r"\\").replace('~', r"\~")),
        None => key.push_str(text),
    }
    key.push('~');
}

/// An item as `Cache Identifier` sees it.
pub struct WithHash<'a> {
    pub item: &'a Item,
    pub hash: &'a str,
}

impl Subject for WithHash<'_> {
    fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        if name == HASH_ATTRIBUTE { Some(self.hash.into()) } else { self.item.attribute(name) }
    }

    fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str)) {
        self.item.for_each_attribute(visit);
        visit(HASH_ATTRIBUTE, self.hash);
    }
}
