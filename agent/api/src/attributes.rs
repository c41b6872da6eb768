//! The attributes of one item, in two flat buffers so that copying them is two `memcpy`s.

use std::fmt;

use serde::{Serialize, Serializer};

/// Named text values, in the order in which they were first set.
#[derive(Default)]
pub struct Attributes {
    /// Each name, followed at once by its value.
    text: String,
    entries: Vec<Entry>,
    /// One bit per tag seen, which spares most look-ups of an absent name a scan.
    seen: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    tag: u32,
    start: u32,
    middle: u32,
    end: u32,
}

/// A constant-time digest of a name. Equal tags are confirmed by comparing the text.
#[inline]
fn tag_of(name: &str) -> u32 {
    let bytes = name.as_bytes();
    let Some(&last) = bytes.last() else { return 0 };
    let sample = [bytes.len() as u8, bytes[bytes.len() / 2], bytes[bytes.len() * 3 / 4], last];
    u32::from_le_bytes(sample).wrapping_mul(0x9E37_79B1)
}

#[inline]
fn bit_of(tag: u32) -> u64 {
    1 << (tag >> 26)
}

impl Attributes {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<&str> {
        self.position(name, tag_of(name)).map(|index| self.value_of(self.entries[index]))
    }

    #[inline]
    pub fn set(&mut self, name: &str, value: &str) {
        let tag = tag_of(name);
        let existing = self.position(name, tag);
        let entry = self.append(tag, name, value);
        match existing {
            None => {
                self.seen |= bit_of(tag);
                self.entries.push(entry);
            }
            Some(index) => {
                self.entries[index] = entry;
                self.drop_replaced_text();
            }
        }
    }

    pub fn remove(&mut self, name: &str) {
        if let Some(index) = self.position(name, tag_of(name)) {
            self.entries.remove(index);
            self.drop_replaced_text();
        }
    }

    /// Sets every attribute of `other`. Onto an empty set this is a plain copy.
    #[inline]
    pub fn extend(&mut self, other: &Attributes) {
        if self.entries.is_empty() {
            self.clone_from(other);
        } else {
            other.iter().for_each(|(name, value)| self.set(name, value));
        }
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.entries.iter().map(|&entry| (self.name_of(entry), self.value_of(entry)))
    }

    /// Removes each attribute that `other` lacks or has with another value.
    #[inline]
    pub fn intersect(&mut self, other: &Attributes) {
        let (ours, theirs) = (self.text.as_bytes(), other.text.as_bytes());
        self.entries.retain(|a| {
            other.entries.iter().any(|b| {
                a.tag == b.tag
                    && a.middle - a.start == b.middle - b.start
                    && ours[a.start as usize..a.end as usize] == theirs[b.start as usize..b.end as usize]
            })
        });
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.entries.clear();
        self.seen = 0;
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.text.capacity() + self.entries.capacity() * size_of::<Entry>()
    }

    #[inline]
    fn position(&self, name: &str, tag: u32) -> Option<usize> {
        if self.seen & bit_of(tag) == 0 {
            return None;
        }
        let text = self.text.as_bytes();
        self.entries
            .iter()
            .position(|entry| entry.tag == tag && &text[entry.start as usize..entry.middle as usize] == name.as_bytes())
    }

    #[inline]
    fn append(&mut self, tag: u32, name: &str, value: &str) -> Entry {
        let start = self.text.len();
        self.text.push_str(name);
        self.text.push_str(value);
        let end = u32::try_from(self.text.len()).expect("the attributes of one item stay under 4 GiB");
        Entry { tag, start: start as u32, middle: (start + name.len()) as u32, end }
    }

    #[inline]
    fn name_of(&self, entry: Entry) -> &str {
        &self.text[entry.start as usize..entry.middle as usize]
    }

    #[inline]
    fn value_of(&self, entry: Entry) -> &str {
        &self.text[entry.middle as usize..entry.end as usize]
    }

    /// An item that circles a loop must not grow with each turn.
    fn drop_replaced_text(&mut self) {
        const WORTH_A_LOOK: usize = 1024;
        if self.text.len() > WORTH_A_LOOK {
            let live: usize = self.entries.iter().map(|entry| (entry.end - entry.start) as usize).sum();
            if live < self.text.len() / 2 {
                *self = self.iter().collect();
            }
        }
    }
}

impl Clone for Attributes {
    fn clone(&self) -> Self {
        Self { text: self.text.clone(), entries: self.entries.clone(), seen: self.seen }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.text.clone_from(&source.text);
        self.entries.clone_from(&source.entries);
        self.seen = source.seen;
    }
}

impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, V)> for Attributes {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut attributes = Self::new();
        pairs.into_iter().for_each(|(name, value)| attributes.set(name.as_ref(), value.as_ref()));
        attributes
    }
}

impl Serialize for Attributes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl fmt::Debug for Attributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn behaves_like_a_map_and_does_not_grow() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut attributes, mut model) = (Attributes::new(), BTreeMap::new());
        for _ in 0..20_000 {
            let name = format!("{}é{}", random.u8(0..6), "x".repeat(random.usize(0..5)));
            if random.u8(0..4) == 0 {
                attributes.remove(&name);
                model.remove(&name);
            } else {
                let value = "ü".repeat(random.usize(0..20));
                attributes.set(&name, &value);
                model.insert(name.clone(), value);
            }
            assert_eq!(attributes.get(&name), model.get(&name).map(String::as_str));
            assert_eq!(attributes.len(), model.len());
        }
        assert!(attributes.iter().all(|(name, value)| model[name] == value));
        assert!(attributes.heap_size() < 16 * 1024);
    }
}
