//! Finds the values at several fixed places in one pass over a document, building nothing.

use std::ops::Range;

use super::read::Reader;
use crate::error::Result;

/// One step from a value to its child.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    /// The member of an object.
    Name(String),
    /// The element of an array.
    Index(usize),
}

/// A set of places in a document.
#[derive(Clone, Debug, Default)]
pub struct Picker {
    root: Place,
    count: usize,
}

#[derive(Clone, Debug, Default)]
struct Place {
    /// Where in the results this place is reported.
    result: Option<usize>,
    children: Vec<(Key, Place)>,
}

impl Picker {
    /// Adds the place that `keys` lead to, and gives its position in the results of [`Self::pick`].
    pub fn add(&mut self, keys: Vec<Key>) -> usize {
        let mut place = &mut self.root;
        for key in keys {
            let known = place.children.iter().position(|(known, _)| *known == key);
            let child = known.unwrap_or_else(|| {
                place.children.push((key, Place::default()));
                place.children.len() - 1
            });
            place = &mut place.children[child].1;
        }
        *place.result.get_or_insert_with(|| {
            self.count += 1;
            self.count - 1
        })
    }

    /// Checks the whole document, and leaves in `found` the bytes of the JSON text at each place that it has.
    pub fn pick(&self, text: &str, found: &mut Vec<Option<Range<usize>>>) -> Result<()> {
        Reader::document(text, |reader| self.pick_next(reader, found))
    }

    /// The same for the value that `reader` stands on.
    pub fn pick_next(&self, reader: &mut Reader<'_>, found: &mut Vec<Option<Range<usize>>>) -> Result<()> {
        found.clear();
        found.resize(self.count, None);
        self.root.read(reader, found)
    }
}

impl Place {
    fn read(&self, reader: &mut Reader<'_>, found: &mut [Option<Range<usize>>]) -> Result<()> {
        let start = reader.at;
        match reader.peek().filter(|_| !self.children.is_empty()) {
            Some(b'{') => reader.members(|reader, name| {
                self.read_child(reader, found, |key| matches!(key, Key::Name(wanted) if **wanted == *name))
            })?,
            Some(b'[') => {
                let mut count = 0;
                reader.entries(b']', |reader| {
                    count += 1;
                    self.read_child(reader, found, |key| *key == Key::Index(count - 1))
                })?;
            }
            _ => reader.skip()?,
        }
        if let Some(result) = self.result {
            found[result] = Some(start..reader.at);
        }
        Ok(())
    }

    #[inline]
    fn read_child(
        &self,
        reader: &mut Reader<'_>,
        found: &mut [Option<Range<usize>>],
        is_here: impl Fn(&Key) -> bool,
    ) -> Result<()> {
        let Some((_, child)) = self.children.iter().find(|(key, _)| is_here(key)) else { return reader.skip() };
        child.forget_below(found);
        child.read(reader, found)
    }

    /// A member that is repeated replaces the earlier one whole.
    fn forget_below(&self, found: &mut [Option<Range<usize>>]) {
        for (_, child) in &self.children {
            child.result.into_iter().for_each(|result| found[result] = None);
            child.forget_below(found);
        }
    }
}
