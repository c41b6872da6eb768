//! The templates that are remembered between items.

use std::collections::HashMap;
use std::sync::Arc;

use weir_record::Text;

use super::template::Template;

/// Templates weigh as much as their fields, and a little more. This is about 20 MiB.
pub const MAX_WEIGHT: usize = 131_072;

/// The exporter, the observation domain and the template's id.
pub type Key = (Text, u32, u16);

pub fn weight(template: &Template) -> usize {
    template.specifiers.len() + 8
}

struct Entry {
    current: Arc<Template>,
    /// What the id meant before this export time. An item may be read again after later ones, by another processor.
    former: Option<(Arc<Template>, u32)>,
    /// When it was last announced, by the count of announcements.
    age: u64,
}

impl Entry {
    fn weight(&self) -> usize {
        weight(&self.current) + self.former.as_ref().map_or(0, |(template, _)| weight(template))
    }

    fn at(&self, time: u32) -> &Arc<Template> {
        self.former.as_ref().filter(|(_, until)| time < *until).map_or(&self.current, |(template, _)| template)
    }
}

#[derive(Default)]
pub struct Memory {
    entries: HashMap<Key, Entry>,
    weight: usize,
    announcements: u64,
}

impl Memory {
    pub fn get(&self, key: &Key, time: u32) -> Option<Arc<Template>> {
        self.entries.get(key).map(|entry| Arc::clone(entry.at(time)))
    }

    /// Notes that a message of this export time has announced a template.
    pub fn learn(&mut self, key: &Key, template: &Arc<Template>, time: u32) {
        self.announcements += 1;
        let (current, age) = (Arc::clone(template), self.announcements);
        let old = self.entries.remove(key).inspect(|old| self.weight -= old.weight());
        let entry = match old {
            Some(old) if old.at(time).specifiers == template.specifiers => Entry { age, ..old },
            Some(old) => Entry { current, former: Some((old.current, time)), age },
            None => Entry { current, former: None, age },
        };
        self.weight += entry.weight();
        self.entries.insert(key.clone(), entry);
        if self.weight > MAX_WEIGHT {
            // The older half goes at once, so that a flood of templates does not cost a search each.
            let mut ages: Vec<_> = self.entries.values().map(|entry| entry.age).collect();
            ages.sort_unstable();
            self.entries.retain(|_, entry| entry.age >= ages[ages.len() / 2]);
            self.weight = self.entries.values().map(Entry::weight).sum();
        }
    }
}
