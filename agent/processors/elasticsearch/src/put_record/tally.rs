//! How far an item has got, so that another attempt sends only what is left.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use weir_api::ItemId;
use weir_api::prelude::*;

/// An item that leaves by `retry` or expires may never come back for its tally.
const MOST_TALLIES: usize = 4096;
const FINGERPRINTED: u64 = 4096;

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Tally {
    /// An item keeps its id when another processor changes it.
    fingerprint: u32,
    /// The records up to this number have had a verdict.
    reached: u64,
    /// Those of them that must be sent again.
    again: BTreeSet<u64>,
    pub accepted: u64,
    pub rejected: u64,
}

impl Tally {
    #[inline]
    pub fn is_due(&self, number: u64) -> bool {
        number > self.reached || self.again.contains(&number)
    }

    /// Records are noted in their order.
    #[inline]
    pub fn note(&mut self, number: u64, is_settled: bool) {
        self.reached = self.reached.max(number);
        if is_settled {
            self.again.remove(&number);
        } else {
            self.again.insert(number);
        }
    }

    /// The tally to store for an item, unless nothing of it is settled.
    pub fn for_storing(&self, item: &Item) -> Option<Self> {
        (self.accepted + self.rejected > 0).then(|| Self { fingerprint: fingerprint(item), ..self.clone() })
    }
}

fn fingerprint(item: &Item) -> u32 {
    crc32fast::hash(&item.read_up_to(FINGERPRINTED).unwrap_or_default()) ^ item.len() as u32
}

#[derive(Clone)]
pub(super) struct Tallies(pub State);

fn key(id: ItemId) -> String {
    format!("tally.1.{:016x}.{:016x}", id.serial, id.run)
}

impl Tallies {
    pub fn is_empty(&self) -> bool {
        self.0.keys().is_empty()
    }

    pub fn load(&self, item: &Item) -> Result<Option<Tally>> {
        let stored = self.0.get::<Tally>(&key(item.id()))?;
        Ok(stored.map(|tally| if tally.fingerprint == fingerprint(item) { tally } else { Tally::default() }))
    }

    pub fn store(&self, id: ItemId, tally: Option<Tally>) {
        let key = key(id);
        let Some(tally) = tally else { return self.0.remove(&key) };
        let keys = self.0.keys();
        if keys.len() >= MOST_TALLIES && !keys.contains(&key) {
            // One of another run, or else the oldest.
            let run = &key[key.len() - 16..];
            self.0.remove(keys.iter().find(|other| !other.ends_with(run)).unwrap_or(&keys[0]));
        }
        self.0.set(&key, &tally);
    }
}
