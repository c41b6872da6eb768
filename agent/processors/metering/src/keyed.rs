//! What is remembered of each series. An item changes it wholly or not at all.

use std::collections::HashMap;

use serde::{Serialize, de::DeserializeOwned};
use weir_api::prelude::*;

pub struct Keyed<T> {
    state: State,
    /// Starts the keys in the state, and names the version of their format.
    prefix: String,
    places: HashMap<String, usize>,
    slots: Vec<Slot<T>>,
    limit: usize,
    /// The slots that the current item has changed, and what they were.
    undo: Vec<(usize, T)>,
    /// How many slots there were before it.
    settled: usize,
    unsaved: Vec<usize>,
}

struct Slot<T> {
    stored_as: String,
    value: T,
    is_in_undo: bool,
    is_unsaved: bool,
}

impl<T: Clone + Default + Serialize + DeserializeOwned> Keyed<T> {
    pub fn load(state: State, prefix: String, limit: usize) -> Result<Self> {
        let (places, slots, undo, unsaved) = Default::default();
        let mut keyed = Self { state, prefix, places, slots, limit, undo, settled: 0, unsaved };
        for stored_as in keyed.state.keys() {
            if let Some(key) = stored_as.strip_prefix(&keyed.prefix) {
                keyed.add(key, keyed.state.get(&stored_as)?.unwrap_or_default());
            }
        }
        keyed.keep();
        Ok(keyed)
    }

    fn add(&mut self, key: &str, value: T) -> usize {
        self.places.insert(key.to_owned(), self.slots.len());
        self.slots.push(Slot {
            stored_as: format!("{}{key}", self.prefix),
            value,
            is_in_undo: false,
            is_unsaved: false,
        });
        self.slots.len() - 1
    }

    /// The place of a key, which is added if there is room.
    pub fn place(&mut self, key: &str) -> Option<usize> {
        self.places.get(key).copied().or_else(|| (self.slots.len() < self.limit).then(|| self.add(key, T::default())))
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Changes through this are neither undone nor stored.
    pub fn peek(&mut self, place: usize) -> &mut T {
        &mut self.slots[place].value
    }

    pub fn change(&mut self, place: usize) -> &mut T {
        let slot = &mut self.slots[place];
        if !std::mem::replace(&mut slot.is_in_undo, true) {
            self.undo.push((place, slot.value.clone()));
        }
        &mut slot.value
    }

    /// The item has succeeded.
    pub fn keep(&mut self) {
        for (place, _) in self.undo.drain(..) {
            let slot = &mut self.slots[place];
            slot.is_in_undo = false;
            if !std::mem::replace(&mut slot.is_unsaved, true) {
                self.unsaved.push(place);
            }
        }
        self.settled = self.slots.len();
    }

    /// Forgets all since the last [`keep`](Self::keep).
    pub fn undo(&mut self) {
        for (place, value) in self.undo.drain(..) {
            (self.slots[place].value, self.slots[place].is_in_undo) = (value, false);
        }
        for slot in self.slots.drain(self.settled..) {
            self.places.remove(&slot.stored_as[self.prefix.len()..]);
        }
    }

    /// Hands what was kept to the next commit.
    pub fn save(&mut self) {
        self.undo();
        for place in self.unsaved.drain(..) {
            self.slots[place].is_unsaved = false;
            self.state.set(&self.slots[place].stored_as, &self.slots[place].value);
        }
    }

    /// Forgets the keys that are spent. Returns whether there were any.
    pub fn make_room(&mut self, is_spent: fn(&T) -> bool) -> bool {
        self.save();
        self.slots.extract_if(.., |slot| is_spent(&slot.value)).for_each(|slot| self.state.remove(&slot.stored_as));
        if std::mem::replace(&mut self.settled, self.slots.len()) == self.slots.len() {
            return false;
        }
        let keys = self.slots.iter().map(|slot| slot.stored_as[self.prefix.len()..].to_owned());
        self.places = keys.zip(0..).collect();
        true
    }
}
