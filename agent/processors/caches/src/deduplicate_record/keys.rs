//! The keys of records.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use ring::digest::{SHA256, SHA512, digest};
use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Record, RecordPath, Value};

const HASH_ATTRIBUTE: &str = "record.hash.value";
const MOST_KEYS: usize = 4_000_000;
/// Each grows by itself, so that growing never needs the memory twice.
const SHARDS: usize = 20;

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
        match self {
            Self::None => values.into(),
            Self::Sha256 => hex::encode(digest(&SHA256, values.as_bytes())).into(),
            Self::Sha512 => hex::encode(digest(&SHA512, values.as_bytes())).into(),
        }
    }
}

/// Joins what tells a record from others.
pub fn write_key(record: &Record, paths: &[(String, RecordPath)], names_fields: bool, key: &mut String) -> Result<()> {
    key.clear();
    let mut push = |text: Option<&str>| {
        match text {
            Some(text) if text.contains(['~', '\\']) => *key += &text.replace('\\', r"\\").replace('~', r"\~"),
            text => *key += text.unwrap_or(r"\0"),
        }
        key.push('~');
    };
    for (name, path) in paths {
        push(Some(name));
        path.each(record, |selected| {
            text_of(&selected.value()).inspect(|text| push(Some(text)));
            Ok(())
        })?;
    }
    for (name, value) in record.iter().filter(|(_, value)| paths.is_empty() && !(names_fields && value.is_null())) {
        if names_fields {
            push(Some(name));
        }
        push(text_of(value).as_deref());
    }
    key.pop();
    Ok(())
}

fn text_of(value: &Value) -> Option<Cow<'_, str>> {
    (!value.is_null()).then(|| value.to_text())
}

/// The keys of one item, as 96 bits of a keyed hash each.
#[derive(Default)]
pub struct Seen {
    hasher: RandomState,
    shards: [HashSet<([u8; 8], [u8; 4])>; SHARDS],
    len: usize,
}

impl Seen {
    /// Returns whether the key is new.
    pub fn insert(&mut self, key: &str) -> Result<bool> {
        let [one, other] = [false, true].map(|half| self.hasher.hash_one((half, key)));
        let shard = (other >> 32) as usize % SHARDS;
        let is_new = self.shards[shard].insert((one.to_le_bytes(), (other as u32).to_le_bytes()));
        self.len += usize::from(is_new);
        match self.len > MOST_KEYS {
            true => Err(Error::invalid("the item has more than four million distinct records; split it first")),
            false => Ok(is_new),
        }
    }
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
