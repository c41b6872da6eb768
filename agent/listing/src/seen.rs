//! The entries that were listed and still exist, at eight bytes each.
//!
//! The state holds them in numbered chunks, in the order of their listing. So a new entry rewrites one small value, and
//! entries that came together tend to go together.

use ring::digest::{Context, SHA256};
use weir_api::{Error, Result, State};

/// The number is the version of the format.
const CHUNK_KEY: &str = "listed.1.";
const CHUNK: usize = 256;
const MOST_ENTRIES: usize = 4_000_000;

/// Stands for one version of one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(texts: &[&[u8]], numbers: &[u64]) -> Self {
        let mut digest = Context::new(&SHA256);
        for text in texts {
            digest.update(&(text.len() as u64).to_le_bytes());
            digest.update(text);
        }
        numbers.iter().for_each(|number| digest.update(&number.to_le_bytes()));
        Self(u64::from_le_bytes(*digest.finish().as_ref().first_chunk().expect("a digest has 32 bytes")))
    }
}

type Chunk = Vec<[u8; 8]>;

/// Call `begin`, then `meet` for each entry and `remember` for those that go on, then `forget_unmet`.
pub struct Seen {
    state: State,
    /// Sorted, as of the start of this listing.
    known: Vec<u64>,
    met: Vec<bool>,
    is_stale: bool,
    count: usize,
    last: Chunk,
    last_number: u64,
}

impl Seen {
    pub fn new(state: State) -> Self {
        Self { state, known: Vec::new(), met: Vec::new(), is_stale: true, count: 0, last: Vec::new(), last_number: 0 }
    }

    pub fn begin(&mut self) -> Result<()> {
        if self.is_stale {
            self.known.clear();
            self.known.reserve_exact(self.count);
            for number in self.numbers() {
                (self.last, self.last_number) = (self.chunk(number)?, number);
                self.known.extend(self.last.iter().copied().map(u64::from_le_bytes));
            }
            self.known.sort_unstable();
            self.count = self.known.len();
            self.known.dedup();
            self.is_stale = false;
        }
        self.met.clear();
        self.met.resize(self.known.len(), false);
        Ok(())
    }

    /// Notes that an entry exists, and returns whether an earlier listing had it.
    pub fn meet(&mut self, Fingerprint(print): Fingerprint) -> bool {
        self.known.binary_search(&print).map(|place| self.met[place] = true).is_ok()
    }

    /// Fails when no more should be remembered.
    pub fn check_room(&self) -> Result<()> {
        if self.count < MOST_ENTRIES {
            return Ok(());
        }
        Err(Error::unavailable(format!("more than {MOST_ENTRIES} entries are tracked: remove some, or list fewer")))
    }

    /// Stored with the next commit.
    pub fn remember(&mut self, prints: &[Fingerprint]) {
        for Fingerprint(print) in prints {
            if self.last.len() == CHUNK {
                self.store_last();
                self.last.clear();
                self.last_number += 1;
            }
            self.last.push(print.to_le_bytes());
        }
        if !prints.is_empty() {
            self.store_last();
            self.count += prints.len();
            self.is_stale = true;
        }
    }

    /// Ends a listing that was whole. An empty one forgets nothing, since an unmounted disk looks just like that.
    pub fn forget_unmet(&mut self) -> Result<()> {
        if !self.met.contains(&false) || !(self.is_stale || self.met.contains(&true)) {
            return Ok(());
        }
        let numbers = self.numbers();
        // What is left of a chunk moves to a new one, so that chunks stay full.
        self.last.clear();
        self.last_number += 1;
        for number in numbers {
            let chunk = self.chunk(number)?;
            let exists = |print: &u64| self.known.binary_search(print).map_or(true, |place| self.met[place]);
            let left: Vec<_> = chunk.iter().copied().map(u64::from_le_bytes).filter(exists).map(Fingerprint).collect();
            if left.len() < CHUNK {
                self.state.remove(&key(number));
                self.count -= chunk.len();
                self.remember(&left);
            }
        }
        self.is_stale = true;
        Ok(())
    }

    fn numbers(&self) -> Vec<u64> {
        let keys = self.state.keys();
        let mut numbers: Vec<u64> = keys.iter().filter_map(|key| key.strip_prefix(CHUNK_KEY)?.parse().ok()).collect();
        numbers.sort_unstable();
        numbers
    }

    fn chunk(&self, number: u64) -> Result<Chunk> {
        Ok(self.state.get(&key(number))?.unwrap_or_default())
    }

    fn store_last(&self) {
        self.state.set(&key(self.last_number), &self.last);
    }
}

fn key(number: u64) -> String {
    format!("{CHUNK_KEY}{number}")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_entry_is_new_once_through_churn_restarts_and_cut_listings() {
        let (mut random, state) = (fastrand::Rng::with_seed(7), State::default());
        let (mut seen, mut present, mut listed) = (Seen::new(state.clone()), BTreeSet::new(), BTreeSet::new());
        for _ in 0..40 {
            let keep = random.u8(200..);
            present.retain(|_| random.u8(..) <= keep);
            present.extend((0..random.usize(..300)).map(|_| Fingerprint(random.u64(..))));
            if random.bool() {
                seen = Seen::new(state.clone());
            }
            seen.begin().unwrap();
            let shown = if random.u8(..4) == 0 { present.len() / 2 } else { present.len() };
            let new: Vec<_> = present.iter().copied().take(shown).filter(|print| !seen.meet(*print)).collect();
            assert!(new.iter().all(|print| listed.insert(*print)), "an entry was repeated");
            new.chunks(100).for_each(|batch| seen.remember(batch));
            if shown == present.len() {
                seen.forget_unmet().unwrap();
                assert!(present.is_subset(&listed), "an entry was missed");
                assert_eq!(seen.count, present.len());
                assert!(state.keys().len() <= present.len() / CHUNK + 2);
            }
        }
    }
}
