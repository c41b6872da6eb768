//! The attributes of one item, in two flat buffers so that copying them is two `memcpy`s.

use std::cell::Cell;
use std::fmt;
use std::ops::Range;

use serde::{Serialize, Serializer};

/// Named text values, in the order in which they were first set.
#[derive(Default)]
pub struct Attributes {
    /// Names and values. Values may overlap.
    text: String,
    entries: Vec<Entry>,
    /// One bit per tag seen, which spares most look-ups of an absent name a scan.
    seen: u64,
}

#[derive(Clone, Copy)]
struct Entry {
    tag: u32,
    name: Span,
    value: Span,
}

#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    fn moved(self, distance: u32) -> Self {
        Self { start: self.start + distance, end: self.end + distance }
    }
}

/// Compares short texts in two overlapping words, which costs less than a call to `memcmp`.
#[inline]
fn same(left: &[u8], right: &[u8]) -> bool {
    fn ends_agree<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.first_chunk::<N>() == right.first_chunk() && left.last_chunk::<N>() == right.last_chunk()
    }
    left.len() == right.len()
        && match left.len() {
            8..=16 => ends_agree::<8>(left, right),
            4..8 => ends_agree::<4>(left, right),
            17..=32 => ends_agree::<16>(left, right),
            _ => left == right,
        }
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

    /// Like [`get`](Self::get), but looks at `place` first and keeps it up to date. The items of a flow mostly have
    /// their attributes in the same order.
    #[inline]
    pub fn get_near(&self, name: &str, place: &Cell<usize>) -> Option<&str> {
        if !self.entries.get(place.get()).is_some_and(|entry| same(self.bytes_of(entry.name), name.as_bytes())) {
            place.set(self.position(name, tag_of(name))?);
        }
        Some(self.value_of(self.entries[place.get()]))
    }

    #[inline]
    pub fn set(&mut self, name: &str, value: &str) {
        let tag = tag_of(name);
        match self.position(name, tag) {
            None => {
                let entry = Entry { tag, name: self.append(name), value: self.append(value) };
                self.seen |= bit_of(tag);
                self.entries.push(entry);
            }
            Some(index) => {
                self.entries[index].value = self.append(value);
                self.drop_replaced_text();
            }
        }
    }

    /// Gives each name in `names` a part of `text` as its value, or skips it for `None`. The text is copied once,
    /// however many parts there are.
    #[inline]
    pub fn set_parts(&mut self, names: &Attributes, text: &str, parts: impl Iterator<Item = Option<Range<usize>>>) {
        let (names_start, text_start) = (self.append(&names.text).start, self.append(text).start);
        self.entries.reserve(names.len());
        for (name, part) in names.entries.iter().zip(parts) {
            let Some(part) = part else { continue };
            assert!(text.get(part.clone()).is_some(), "a part lies within the text");
            let value = Span { start: part.start as u32, end: part.end as u32 }.moved(text_start);
            // The new names differ from each other, so `seen` need not have them yet.
            match self.position_of(names.bytes_of(name.name), name.tag) {
                None => self.entries.push(Entry { tag: name.tag, name: name.name.moved(names_start), value }),
                Some(index) => self.entries[index].value = value,
            }
        }
        self.seen |= names.seen;
        self.drop_replaced_text();
    }

    #[inline]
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
        let (ours, mut next) = (self.text.as_bytes(), 0);
        self.entries.retain(|entry| {
            let name = &ours[entry.name.range()];
            let is_it = |theirs: &Entry| theirs.tag == entry.tag && same(other.bytes_of(theirs.name), name);
            // Both mostly have the same order, so the search goes on from the last find.
            let later = other.entries[next..].iter().position(is_it).map(|index| next + index);
            let Some(index) = later.or_else(|| other.position_of(name, entry.tag)) else { return false };
            next = index + 1;
            same(other.bytes_of(other.entries[index].value), &ours[entry.value.range()])
        });
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.entries.clear();
        self.seen = 0;
    }

    /// About the size of the stored form, and rarely less.
    #[doc(hidden)]
    pub fn encoded_size(&self) -> usize {
        2 + self.iter().map(|(name, value)| name.len() + value.len() + 3).sum::<usize>()
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.text.capacity() + self.entries.capacity() * size_of::<Entry>()
    }

    #[inline]
    fn position(&self, name: &str, tag: u32) -> Option<usize> {
        self.position_of(name.as_bytes(), tag)
    }

    #[inline]
    fn position_of(&self, name: &[u8], tag: u32) -> Option<usize> {
        if self.seen & bit_of(tag) == 0 {
            return None;
        }
        self.entries.iter().position(|entry| entry.tag == tag && same(self.bytes_of(entry.name), name))
    }

    #[inline]
    fn append(&mut self, text: &str) -> Span {
        let start = self.text.len() as u32;
        self.text.push_str(text);
        Span { start, end: u32::try_from(self.text.len()).expect("the attributes of one item stay under 4 GiB") }
    }

    #[inline]
    fn bytes_of(&self, span: Span) -> &[u8] {
        &self.text.as_bytes()[span.range()]
    }

    #[inline]
    fn name_of(&self, entry: Entry) -> &str {
        &self.text[entry.name.range()]
    }

    #[inline]
    fn value_of(&self, entry: Entry) -> &str {
        &self.text[entry.value.range()]
    }

    /// An item that circles a loop must not grow with each turn.
    fn drop_replaced_text(&mut self) {
        const WORTH_A_LOOK: usize = 1024;
        if self.text.len() > WORTH_A_LOOK {
            let live: usize =
                self.entries.iter().map(|entry| entry.name.range().len() + entry.value.range().len()).sum();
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

    #[test]
    fn tells_apart_texts_that_differ_in_any_one_byte() {
        for length in 0..40 {
            let text = vec![b'a'; length];
            assert!(same(&text, &text) && !same(&text, &vec![b'a'; length + 1]));
            for place in 0..length {
                let mut other = text.clone();
                other[place] = b'b';
                assert!(!same(&text, &other), "{place} of {length}");
            }
        }
    }

    #[test]
    fn parts_overlap_replace_and_do_not_pile_up() {
        let names: Attributes = [("all", ""), ("skipped", ""), ("old", "")].into_iter().collect();
        let mut attributes: Attributes = [("old", "1"), ("skipped", "2")].into_iter().collect();
        for _ in 0..1000 {
            attributes.set_parts(&names, "zoë 42", [Some(0..7), None, Some(5..7)].into_iter());
        }
        assert_eq!(attributes.iter().collect::<Vec<_>>(), [("old", "42"), ("skipped", "2"), ("all", "zoë 42")]);
        assert!(attributes.heap_size() < 4096);
        let place = Cell::new(7);
        assert_eq!(attributes.get_near("all", &place), Some("zoë 42"));
        assert_eq!(attributes.get_near("none", &place), None);
    }

    #[test]
    fn an_intersection_ignores_the_order() {
        let mut ours: Attributes = [("a", "1"), ("b", "2"), ("c", "3"), ("d", "4")].into_iter().collect();
        ours.intersect(&[("d", "4"), ("b", "0"), ("a", "1")].into_iter().collect());
        assert_eq!(ours.iter().collect::<Vec<_>>(), [("a", "1"), ("d", "4")]);
    }
}
