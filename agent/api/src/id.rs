//! Item ids: a counter that is spelt as a UUID only when someone reads it.

use std::cell::Cell;
use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

/// Random for each start of the process, so no id returns even if a crash forgets how far the counter got.
static RUN: LazyLock<u64> = LazyLock::new(|| getrandom::u64().expect("the kernel supplies random numbers") >> 6);
static NEXT_RANGE: AtomicU32 = AtomicU32::new(0);
const RANGE_BITS: u32 = 32;

thread_local! {
    static NEXT: Cell<ItemId> = const { Cell::new(ItemId { run: 0, serial: 0 }) };
}

/// The identity of an item. It displays as a version 4 UUID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ItemId {
    pub run: u64,
    pub serial: u64,
}

impl ItemId {
    #[inline]
    pub(crate) fn next() -> Self {
        let mut id = NEXT.get();
        if id.serial.trailing_zeros() >= RANGE_BITS {
            id = Self { run: *RUN, serial: u64::from(NEXT_RANGE.fetch_add(1, Ordering::Relaxed)) << RANGE_BITS };
        }
        NEXT.set(Self { serial: id.serial + 1, ..id });
        id
    }
}

/// A bijection (the SplitMix64 finaliser): flows shard on a uuid's digits, so they must look random.
fn scramble(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ (bits >> 31)
}

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = scramble(self.serial ^ self.run);
        let second = self.run ^ (scramble(first) >> 6);
        write!(
            f,
            "{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}",
            first >> 32,
            (first >> 16) & 0xFFFF,
            (first >> 4) & 0xFFF,
            0x8000 | ((first & 0xF) << 10) | (second >> 48),
            second & 0xFFFF_FFFF_FFFF
        )
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn ids_are_distinct_version_4_uuids_across_threads() {
        let spell = || (0..5000).map(|_| ItemId::next().to_string()).collect::<Vec<_>>();
        let mut all = std::thread::spawn(spell).join().unwrap();
        all.extend(spell());
        assert!(all.iter().all(|id| id.len() == 36 && &id[14..15] == "4" && "89ab".contains(&id[19..20])));
        assert_eq!(all.iter().collect::<HashSet<_>>().len(), 10_000);
    }
}
