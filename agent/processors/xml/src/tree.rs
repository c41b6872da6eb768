//! The elements of one record, in document order, in buffers that serve record after record.

use std::ops::Range;

use weir_api::prelude::*;

const MAX_NODES: usize = 500_000;
/// Buffers for more nodes than this are not kept.
const KEPT_NODES: usize = 4096;

#[derive(Default)]
struct Entry {
    name: Range<usize>,
    text: Range<usize>,
    /// The first entry that is not within this one.
    end: usize,
    /// The next sibling of the same name, or 0.
    namesake: usize,
    is_repeat: bool,
    is_attribute: bool,
}

#[derive(Default)]
pub struct Tree {
    entries: Vec<Entry>,
    strings: String,
    siblings: Vec<usize>,
}

/// An element or an attribute.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree,
    pub index: usize,
}

impl Tree {
    pub fn clear(&mut self) {
        if self.entries.len() > KEPT_NODES || self.strings.len() > 64 * KEPT_NODES {
            *self = Self::default();
        }
        self.entries.clear();
        self.strings.clear();
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn node(&self, index: usize) -> Node<'_> {
        Node { tree: self, index }
    }

    /// Starts an element, and returns its index.
    #[inline]
    pub fn open(&mut self, name: &str) -> Result<usize> {
        let (index, name) = (self.entries.len(), self.store(name));
        if index == MAX_NODES {
            return Err(Error::invalid(format!("it has more than {MAX_NODES} elements and attributes")));
        }
        self.entries.push(Entry { name, end: index + 1, ..Entry::default() });
        Ok(index)
    }

    pub fn add_attribute(&mut self, prefix: &str, name: &str, value: &str) -> Result<()> {
        let index = self.open(prefix)?;
        let (name, text) = (self.store(name), self.store(value));
        let entry = &mut self.entries[index];
        (entry.name.end, entry.text, entry.is_attribute) = (name.end, text, true);
        Ok(())
    }

    /// Ends an element, which has all that was added since it was opened.
    #[inline]
    pub fn close(&mut self, index: usize, text: &str) {
        self.entries[index].text = self.store(text);
        self.entries[index].end = self.entries.len();
        if self.entries.len() > index + 2 && self.may_have_namesakes(index) {
            self.link_namesakes(index);
        }
    }

    /// Most children differ in the length or the ends of their names, which spares sorting them.
    fn may_have_namesakes(&self, parent: usize) -> bool {
        let mut seen = [0_u64; 16];
        self.node(parent).children().any(|child| {
            let name = child.name().as_bytes();
            let ends = [name.first(), name.last(), name.get(name.len() / 2)].map(|byte| byte.copied().unwrap_or(0));
            let hash =
                u32::from_le_bytes([name.len() as u8, ends[0], ends[1], ends[2]]).wrapping_mul(0x9E37_79B1) >> 22;
            let (word, bit) = (&mut seen[hash as usize / 64], 1 << (hash % 64));
            std::mem::replace(word, *word | bit) & bit != 0
        })
    }

    fn link_namesakes(&mut self, parent: usize) {
        let mut siblings = std::mem::take(&mut self.siblings);
        siblings.clear();
        siblings.extend(self.node(parent).children().map(|child| child.index));
        let key = |&index: &usize| {
            let name = &self.strings.as_bytes()[self.entries[index].name.clone()];
            (name.len(), name.last(), name, index)
        };
        siblings.sort_unstable_by_key(key);
        for pair in siblings.windows(2) {
            if self.node(pair[0]).name() == self.node(pair[1]).name() {
                (self.entries[pair[0]].namesake, self.entries[pair[1]].is_repeat) = (pair[1], true);
            }
        }
        self.siblings = siblings;
    }

    #[inline]
    fn store(&mut self, text: &str) -> Range<usize> {
        self.strings.push_str(text);
        self.strings.len() - text.len()..self.strings.len()
    }
}

impl<'a> Node<'a> {
    #[inline]
    fn entry(self) -> &'a Entry {
        &self.tree.entries[self.index]
    }

    #[inline]
    pub fn name(self) -> &'a str {
        &self.tree.strings[self.entry().name.clone()]
    }

    /// Without that of its children.
    #[inline]
    pub fn text(self) -> &'a str {
        &self.tree.strings[self.entry().text.clone()]
    }

    pub fn is_attribute(self) -> bool {
        self.entry().is_attribute
    }

    /// Whether an earlier sibling has its name.
    pub fn is_repeat(self) -> bool {
        self.entry().is_repeat
    }

    pub fn has_namesake(self) -> bool {
        self.entry().namesake != 0
    }

    pub fn has_children(self) -> bool {
        self.end() > self.index + 1
    }

    pub fn end(self) -> usize {
        self.entry().end
    }

    /// Attributes, and then elements.
    #[inline]
    pub fn children(self) -> impl Iterator<Item = Self> {
        let at = move |index| (index < self.end()).then(|| self.tree.node(index));
        std::iter::successors(at(self.index + 1), move |child| at(child.end()))
    }

    pub fn child(self, name: &str) -> Option<Self> {
        self.children().find(|child| child.name() == name)
    }

    /// Itself, and its later siblings of the same name.
    pub fn namesakes(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |node| node.has_namesake().then(|| node.tree.node(node.entry().namesake)))
    }
}
