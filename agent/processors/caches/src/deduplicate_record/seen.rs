//! The keys of one item, in little memory.

use std::hash::{BuildHasher, Hasher, RandomState};

use weir_api::{Error, Result};

const MOST_KEYS: usize = 4_000_000;
/// Each grows by itself, so that growing never needs the memory twice.
const SHARDS: usize = 32;

/// 96 bits of a keyed hash. The first word decides its place, and the last is never 0.
type Print = [u32; 3];

#[derive(Default)]
pub struct Seen {
    hasher: RandomState,
    shards: [Shard; SHARDS],
    len: usize,
}

impl Seen {
    /// Returns whether the key is new.
    pub fn insert(&mut self, key: &str) -> Result<bool> {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(key.as_bytes());
        let one = hasher.finish();
        // No text holds this byte, so the second hash is not the first of another key.
        hasher.write_u8(0xff);
        let other = hasher.finish();
        let print = [one as u32, (one >> 32) as u32, (other as u32).max(1)];
        let is_new = self.shards[(other >> 32) as usize % SHARDS].insert(print);
        self.len += usize::from(is_new);
        match self.len > MOST_KEYS {
            true => Err(Error::invalid("the item has more than four million distinct records; split it first")),
            false => Ok(is_new),
        }
    }
}

/// A table with linear probing. It grows by a quarter, where a `HashSet` would double and stand half empty.
#[derive(Default)]
struct Shard {
    slots: Vec<Print>,
    len: usize,
}

impl Shard {
    fn insert(&mut self, print: Print) -> bool {
        if self.len * 7 >= self.slots.len() * 6 {
            let larger = vec![Print::default(); self.slots.len() + self.slots.len() / 4 + 16];
            for old in std::mem::replace(&mut self.slots, larger).into_iter().filter(|old| old[2] != 0) {
                *self.slot(old) = old;
            }
        }
        let is_new = std::mem::replace(self.slot(print), print)[2] == 0;
        self.len += usize::from(is_new);
        is_new
    }

    /// The slot that holds the print, or the free one where it belongs.
    fn slot(&mut self, print: Print) -> &mut Print {
        let mut at = ((u64::from(print[0]) * self.slots.len() as u64) >> 32) as usize;
        while self.slots[at][2] != 0 && (self.slots[at][0] != print[0] || self.slots[at] != print) {
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        &mut self.slots[at]
    }
}
