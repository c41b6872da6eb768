//! What a merged item inherits from its parts.

use std::collections::BTreeMap;

use weir_api::prelude::*;

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum AttributeStrategy {
    /// Those that every item has, with the same value.
    #[choice(name = "Keep Only Common Attributes")]
    Common,
    /// Those on which no two items disagree.
    #[choice(name = "Keep All Unique Attributes")]
    Unique,
}

pub struct Inheritance {
    pub first: Item,
    merged: Item,
    pub count: usize,
    common: Attributes,
    /// If unique attributes are kept: each one seen, without a value once two items disagree.
    unique: Option<BTreeMap<String, Option<String>>>,
}

impl Inheritance {
    /// `first` must also be [added](Self::add).
    pub fn new(first: &Item, strategy: AttributeStrategy) -> Self {
        Self {
            first: first.clone(),
            merged: Item::new(),
            count: 0,
            // Derived attributes need no look: the merged item derives the same `path`, and has its own name and id.
            common: first.stored_attributes().clone(),
            unique: (strategy == AttributeStrategy::Unique).then(BTreeMap::new),
        }
    }

    #[inline]
    pub fn add(&mut self, item: &Item) {
        self.count += 1;
        self.merged.descend_from(item);
        self.common.intersect(item.stored_attributes());
        if let Some(unique) = &mut self.unique {
            let path = item.get("path");
            for (name, value) in item.stored_attributes().iter().chain(path.as_deref().map(|path| ("path", path))) {
                match unique.get_mut(name) {
                    Some(known) => drop(known.take_if(|known| known != value)),
                    None => drop(unique.insert(name.to_owned(), Some(value.to_owned()))),
                }
            }
        }
    }

    pub fn common_mime_type(&self) -> Option<&str> {
        self.common.get("mime.type")
    }

    /// The merged item, without content.
    pub fn finish(self) -> Item {
        let mut merged = self.merged;
        merged.set_all(&self.common);
        for (name, value) in self.unique.iter().flatten() {
            value.iter().for_each(|value| merged.set(name, value));
        }
        merged
    }
}
