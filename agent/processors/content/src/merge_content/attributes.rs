//! What a merged item inherits from its parts.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use weir_api::prelude::*;

use super::AttributeStrategy;

pub struct Inheritance {
    first: Item,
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

    /// The merged item, without content. Its `filename` ends in `extension`.
    pub fn finish(self, extension: &str) -> Item {
        let mut merged = self.merged;
        merged.set_all(&self.common);
        for (name, value) in self.unique.iter().flatten() {
            value.iter().for_each(|value| merged.set(name, value));
        }
        let name = self.first.get(if self.count == 1 { "filename" } else { "segment.original.filename" });
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string().into();
        merged.set("filename", name.unwrap_or_else(now).into_owned() + extension);
        merged
    }
}
