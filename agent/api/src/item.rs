//! The FlowFile.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::io::{self, Read};
use std::ops::Range;

use bytes::Bytes;
use triomphe::Arc;
use weir_expr::Subject;

use crate::host::{Origin, Ticket};
use crate::provenance::Descent;
use crate::{Attributes, Content, Dialect, Error, ItemId, Result};

/// The most that [`Item::read`] brings into memory.
pub const WHOLE_CONTENT_LIMIT: u64 = 64 * 1024 * 1024;

/// Content up to this size is kept in the item's own, recycled buffer.
const INLINE_CONTENT: usize = 2048;
const POOLED_ITEMS: usize = 2048;
const POOLED_ITEM_SIZE: usize = 3072;

// Core attributes that are derived when read, and cost nothing until then.
const UUID: u8 = 1;
const FILENAME: u8 = 2;
const PATH: u8 = 4;
/// MiNiFi C++ names a new item after the time rather than its uuid.
const FILENAME_IS_TIME: u8 = 8;
const IMPLIED: [(&str, u8); 3] = [("uuid", UUID), ("filename", FILENAME), ("path", PATH)];

thread_local! {
    /// Finished items, whose buffers the next ones reuse, so that a steady flow allocates nothing.
    static POOL: RefCell<Vec<Arc<Body>>> = const { RefCell::new(Vec::new()) };
}

/// One FlowFile: attributes and content.
///
/// A clone shares everything until one side changes, and [`snapshot`](Self::snapshot) is the way to read an item
/// while writing to it. The queue keeps its own clone until the commit, which is why a crash loses nothing.
#[derive(Clone)]
pub struct Item {
    body: Arc<Body>,
    pub(crate) ticket: Ticket,
}

#[derive(Default)]
struct Body {
    origin: Origin,
    /// These two mean something only until the item's first commit.
    descent: Descent,
    parent: ItemId,
    implied: u8,
    attributes: Attributes,
    inline: Vec<u8>,
    /// Takes the place of `inline`.
    shared: Option<Content>,
}

impl Default for Item {
    fn default() -> Self {
        Self::new()
    }
}

impl Item {
    /// An empty item with a new id.
    #[inline]
    pub fn new() -> Self {
        Self::blank(Origin { id: ItemId::next(), entered: 0, lineage: 0 }, UUID | FILENAME | PATH)
    }

    /// A new item with a copy of `bytes` as its content.
    #[inline]
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut item = Self::new();
        item.set_bytes(bytes);
        item
    }

    pub fn from_content(content: impl Into<Content>) -> Self {
        let mut item = Self::new();
        item.set_content(content);
        item
    }

    /// An empty item that inherits this one's attributes and lineage.
    pub fn child(&self) -> Self {
        let mut child = self.heir(Descent::Child);
        child.remove("discard.reason");
        child.remove("alternate.identifier");
        child
    }

    /// A new item with the same attributes and content.
    pub fn duplicate(&self) -> Self {
        let mut copy = self.heir(Descent::Copy);
        let body = copy.body_mut();
        body.inline.clone_from(&self.body.inline);
        body.shared.clone_from(&self.body.shared);
        copy
    }

    /// The item as it is now, to read while this one is changed. If it will be, this costs less than a clone.
    #[inline]
    pub fn snapshot(&mut self) -> Self {
        Self { body: self.unshare(), ticket: self.ticket }
    }

    /// Makes this new item's lineage start no later than that of `parent`, as a merge does.
    #[inline]
    pub fn descend_from(&mut self, parent: &Item) {
        if self.lineage_start() == 0 || parent.lineage_start() < self.lineage_start() {
            let body = self.body_mut();
            body.origin.lineage = parent.lineage_start();
            if body.descent == Descent::None {
                (body.descent, body.parent) = (Descent::Merge, parent.id());
            }
        }
    }

    pub fn id(&self) -> ItemId {
        self.body.origin.id
    }

    /// When the item entered this agent, in milliseconds since 1970; 0 before its first commit.
    pub fn entry_date(&self) -> u64 {
        self.body.origin.entered
    }

    /// When its oldest ancestor did.
    #[inline]
    pub fn lineage_start(&self) -> u64 {
        self.body.origin.lineage
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<Cow<'_, str>> {
        match self.body.attributes.get(name) {
            Some(value) => Some(Cow::Borrowed(value)),
            None => self.derive(Self::implied_bit(name)),
        }
    }

    /// Every attribute, the derived `uuid`, `filename` and `path` included.
    pub fn attributes(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        let own = self.body.attributes.iter().map(|(name, value)| (name, Cow::Borrowed(value)));
        own.chain(self.derived().filter_map(|(name, bit)| Some((name, self.derive(bit)?))))
    }

    /// The names of the [`attributes`](Self::attributes), without the cost of deriving any.
    pub fn attribute_names(&self) -> impl Iterator<Item = &str> {
        self.body.attributes.iter().map(|(name, _)| name).chain(self.derived().map(|(name, _)| name))
    }

    /// The attributes that were set, which is cheaper to walk than [`attributes`](Self::attributes).
    #[inline]
    pub fn stored_attributes(&self) -> &Attributes {
        &self.body.attributes
    }

    /// Sets an attribute. As in NiFi, `uuid` cannot be changed.
    #[inline]
    pub fn set(&mut self, name: &str, value: impl AsRef<str>) {
        if name != "uuid" || self.body.implied & UUID == 0 {
            self.body_mut().attributes.set(name, value.as_ref());
        }
    }

    /// Sets many attributes. On a new item this is a plain copy, so build the set once for a whole batch.
    #[inline]
    pub fn set_all(&mut self, attributes: &Attributes) {
        self.change_attributes(|own| own.extend(attributes));
    }

    /// Sets many attributes to parts of one text, as [`Attributes::set_parts`] does.
    #[inline]
    pub fn set_parts(&mut self, names: &Attributes, text: &str, parts: impl Iterator<Item = Option<Range<usize>>>) {
        self.change_attributes(|own| own.set_parts(names, text, parts));
    }

    pub fn remove(&mut self, name: &str) {
        let bit = Self::implied_bit(name) & !UUID & self.body.implied;
        if bit != 0 || self.body.attributes.get(name).is_some() {
            let body = self.body_mut();
            body.implied &= !bit;
            body.attributes.remove(name);
        }
    }

    /// The size of the content.
    #[inline]
    pub fn len(&self) -> u64 {
        self.body.shared.as_ref().map_or(self.body.inline.len() as u64, Content::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The content, unless it is large and must be streamed through [`reader`](Self::reader).
    #[inline]
    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.body.shared {
            None => Some(&self.body.inline),
            Some(Content::Memory(bytes)) => Some(bytes),
            Some(Content::Large(_)) => None,
        }
    }

    /// The whole content. Past [`WHOLE_CONTENT_LIMIT`] the item is invalid.
    #[inline]
    pub fn read(&self) -> Result<Cow<'_, [u8]>> {
        if self.len() > WHOLE_CONTENT_LIMIT {
            return Err(Error::invalid(format!(
                "the content has {} bytes, and this processor reads at most {WHOLE_CONTENT_LIMIT}",
                self.len()
            )));
        }
        self.read_up_to(WHOLE_CONTENT_LIMIT)
    }

    /// The first `limit` bytes of the content.
    #[inline]
    pub fn read_up_to(&self, limit: u64) -> Result<Cow<'_, [u8]>> {
        let wanted = limit.min(self.len());
        if let Some(bytes) = self.bytes() {
            return Ok(Cow::Borrowed(&bytes[..wanted as usize]));
        }
        let mut start = Vec::with_capacity(wanted as usize);
        self.reader()?.take(wanted).read_to_end(&mut start)?;
        Ok(Cow::Owned(start))
    }

    pub fn reader(&self) -> io::Result<Box<dyn Read + Send>> {
        self.content().reader()
    }

    /// The content, to give to another item.
    pub fn content(&self) -> Content {
        self.body.shared.clone().unwrap_or_else(|| Bytes::copy_from_slice(&self.body.inline).into())
    }

    /// Replaces the content with a copy of `bytes`.
    #[inline]
    pub fn set_bytes(&mut self, bytes: &[u8]) {
        self.write_content(|buffer| buffer.extend_from_slice(bytes));
    }

    /// Replaces the content with what `write` puts into an empty, recycled buffer.
    /// For content that may be large use a [`ContentWriter`](crate::ContentWriter).
    #[inline]
    pub fn write_content<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let body = self.body_mut();
        body.inline.clear();
        let result = write(&mut body.inline);
        body.shared = (body.inline.len() > INLINE_CONTENT).then(|| std::mem::take(&mut body.inline).into());
        result
    }

    pub fn set_content(&mut self, content: impl Into<Content>) {
        let body = self.body_mut();
        body.inline.clear();
        body.shared = Some(content.into());
    }

    #[inline]
    fn blank(origin: Origin, implied: u8) -> Self {
        let mut item = Self { body: POOL.with_borrow_mut(Vec::pop).unwrap_or_default(), ticket: Ticket::NONE };
        let body = item.body_mut();
        body.origin = origin;
        body.descent = Descent::None;
        body.implied = implied;
        item
    }

    fn heir(&self, descent: Descent) -> Self {
        let origin = Origin { id: ItemId::next(), entered: 0, lineage: self.lineage_start() };
        let mut heir = Self::blank(origin, self.body.implied);
        // An item that is itself new may be only a model for others, and never committed.
        let is_model = self.entry_date() == 0 && self.body.descent != Descent::None;
        heir.set_descent(if is_model { self.descent() } else { (descent, self.id()) });
        heir.body_mut().attributes.clone_from(&self.body.attributes);
        // A derived filename would otherwise follow the new id.
        if let Some(Cow::Owned(filename)) = self.get("filename") {
            heir.set("filename", filename);
        }
        heir
    }

    #[inline]
    fn body_mut(&mut self) -> &mut Body {
        if !self.body.is_unique() {
            self.unshare();
        }
        Arc::get_mut(&mut self.body).expect("the body was just made unique")
    }

    #[inline]
    fn change_attributes(&mut self, change: impl FnOnce(&mut Attributes)) {
        let body = self.body_mut();
        change(&mut body.attributes);
        if body.implied & UUID != 0 {
            body.attributes.remove("uuid");
        }
    }

    /// Moves to a copy of the body, and returns the original.
    fn unshare(&mut self) -> Arc<Body> {
        let mut copy = POOL.with_borrow_mut(Vec::pop).unwrap_or_default();
        let body = Arc::get_mut(&mut copy).expect("pooled bodies are unique");
        body.origin = self.body.origin;
        (body.descent, body.parent) = self.descent();
        body.implied = self.body.implied;
        body.attributes.clone_from(&self.body.attributes);
        body.inline.clone_from(&self.body.inline);
        body.shared.clone_from(&self.body.shared);
        std::mem::replace(&mut self.body, copy)
    }

    #[inline]
    fn implied_bit(name: &str) -> u8 {
        IMPLIED.iter().find(|(implied, _)| *implied == name).map_or(0, |&(_, bit)| bit)
    }

    fn derived(&self) -> impl Iterator<Item = (&str, u8)> {
        let Body { implied, attributes, .. } = &*self.body;
        IMPLIED.into_iter().filter(move |(name, bit)| implied & bit != 0 && attributes.get(name).is_none())
    }

    fn derive(&self, bit: u8) -> Option<Cow<'_, str>> {
        let Body { origin, implied, .. } = &*self.body;
        Some(match bit & implied {
            0 => return None,
            PATH => Cow::Borrowed("./"),
            FILENAME if implied & FILENAME_IS_TIME != 0 => {
                format!("{}{:06}", origin.entered, origin.id.serial % 1_000_000).into()
            }
            _ => origin.id.to_string().into(),
        })
    }
}

/// What only the engine does with an item.
#[doc(hidden)]
impl Item {
    #[inline]
    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    #[inline]
    pub fn with_ticket(self, ticket: Ticket) -> Self {
        Self { ticket, ..self }
    }

    /// How a new item was made, and from which.
    #[inline]
    pub fn descent(&self) -> (Descent, ItemId) {
        (self.body.descent, self.body.parent)
    }

    #[inline]
    pub fn set_descent(&mut self, descent: (Descent, ItemId)) {
        let body = self.body_mut();
        (body.descent, body.parent) = descent;
    }

    /// Dates a new item at its first commit.
    #[inline]
    pub fn stamp(&mut self, now: u64, dialect: Dialect) {
        let body = self.body_mut();
        body.origin.entered = now;
        if body.origin.lineage == 0 {
            body.origin.lineage = now;
            if dialect == Dialect::Cpp {
                body.implied = (body.implied & FILENAME) | FILENAME_IS_TIME;
            }
        }
    }

    /// Corrects the dates of an item that was stamped before the clock was set.
    pub fn redate(&mut self, origin: Origin) {
        self.body_mut().origin = origin;
    }

    /// The memory that the item occupies.
    #[inline]
    pub fn footprint(&self) -> usize {
        // A file counts for something, so that a queue never holds a great many open.
        let shared = match &self.body.shared {
            None => 0,
            Some(Content::Memory(bytes)) => bytes.len(),
            Some(Content::Large(_)) => 256 * 1024,
        };
        size_of::<Body>() + self.body.attributes.heap_size() + self.body.inline.capacity() + shared
    }

    /// Offers a finished item's buffers to the next new one.
    #[inline]
    pub fn recycle(mut self) {
        let Some(body) = Arc::get_mut(&mut self.body) else { return };
        body.shared = None;
        if body.attributes.heap_size() + body.inline.capacity() <= POOLED_ITEM_SIZE {
            body.attributes.clear();
            body.inline.clear();
            POOL.with_borrow_mut(|pool| {
                if pool.len() < POOLED_ITEMS {
                    pool.push(self.body);
                }
            });
        }
    }

    /// Frees this thread's recycled buffers.
    pub fn release_pool() {
        POOL.take();
    }

    /// Appends the stored form of the attributes to `head`, and returns what is stored beside them.
    pub fn encode(&self, head: &mut Vec<u8>) -> Origin {
        let fields = (self.body.implied, &self.body.attributes);
        *head = postcard::to_extend(&fields, std::mem::take(head)).expect("writing to memory succeeds");
        self.body.origin
    }

    /// The inverse of [`encode`](Self::encode); the content is still empty.
    pub fn decode(origin: Origin, head: &[u8]) -> postcard::Result<Self> {
        let ((implied, count), mut rest) = postcard::take_from_bytes::<(u8, usize)>(head)?;
        let mut item = Self::blank(origin, implied);
        let attributes = &mut item.body_mut().attributes;
        for _ in 0..count {
            let ((name, value), tail) = postcard::take_from_bytes::<(&str, &str)>(rest)?;
            attributes.set(name, value);
            rest = tail;
        }
        Ok(item)
    }
}

impl Subject for Item {
    #[inline]
    fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        self.get(name).or_else(|| {
            let number = match name {
                "fileSize" => self.len(),
                "entryDate" | "lastQueueDate" => self.entry_date(),
                "lineageStartDate" => self.lineage_start(),
                "flowFileId" | "queueDateIndex" => self.id().serial,
                _ => return None,
            };
            Some(number.to_string().into())
        })
    }

    /// Unlike [`Item::attributes`], this spells the `uuid` without allocating.
    fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str)) {
        self.body.attributes.iter().for_each(|(name, value)| visit(name, value));
        let mut buffer = [0; 36];
        let uuid = self.id().spell(&mut buffer);
        for (name, bit) in self.derived() {
            if bit == UUID || (bit == FILENAME && self.body.implied & FILENAME_IS_TIME == 0) {
                visit(name, uuid);
            } else {
                visit(name, &self.derive(bit).unwrap_or_default());
            }
        }
    }
}

impl fmt::Debug for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let content = self.bytes().map(|bytes| String::from_utf8_lossy(&bytes[..bytes.len().min(200)]));
        f.debug_struct("Item").field("attributes", &self.body.attributes).field("content", &content).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_does_not_reach_a_clone() {
        let mut item = Item::from_bytes(b"one");
        item.set("a", "1");
        let before = item.clone();
        item.set("a", "2");
        item.set_bytes(&[7; 5000]);
        assert_eq!((before.get("a").as_deref(), before.bytes()), (Some("1"), Some(&b"one"[..])));
        assert_eq!((item.id(), item.len()), (before.id(), 5000));
    }

    #[test]
    fn a_child_keeps_the_filename_and_gets_its_own_uuid() {
        let mut parent = Item::new();
        parent.set("uuid", "mine");
        let child = parent.child();
        assert_eq!(parent.get("uuid").unwrap(), parent.id().to_string());
        assert_eq!(child.get("filename"), parent.get("uuid"));
        assert_ne!(child.get("uuid"), parent.get("uuid"));
    }

    #[test]
    fn the_stored_form_keeps_set_derived_and_removed_attributes() {
        let mut item = Item::new();
        item.set("größe", "994.44");
        item.remove("path");
        let mut head = Vec::new();
        let restored = Item::decode(item.encode(&mut head), &head).unwrap();
        assert_eq!(restored.attributes().collect::<Vec<_>>(), item.attributes().collect::<Vec<_>>());
        assert_eq!(restored.attributes().map(|(name, _)| name).collect::<Vec<_>>(), ["größe", "uuid", "filename"]);
    }
}
