//! Item ids: a counter that is spelt as a UUID only when someone reads it.

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;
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

impl ItemId {
    /// Writes the UUID into `buffer`, which costs far less than formatting it.
    #[inline]
    pub(crate) fn spell(self, buffer: &mut [u8; 36]) -> &str {
        let first = scramble(self.serial ^ self.run);
        let second = self.run ^ (scramble(first) >> 6);
        let high = (first & !0xFFFF) | 0x4000 | ((first >> 4) & 0xFFF);
        let low = 1 << 63 | (first & 0xF) << 58 | second;
        let places = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
        *buffer = [b'-'; 36];
        for (place, byte) in places.into_iter().zip((u128::from(high) << 64 | u128::from(low)).to_be_bytes()) {
            buffer[place] = b"0123456789abcdef"[usize::from(byte >> 4)];
            buffer[place + 1] = b"0123456789abcdef"[usize::from(byte & 0xF)];
        }
        str::from_utf8(buffer).expect("a UUID is ASCII")
    }
}

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.spell(&mut [0; 36]))
    }
}

fn unscramble(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 31) ^ (bits >> 62)).wrapping_mul(0x3196_42B2_D24D_8EC3);
    bits = (bits ^ (bits >> 27) ^ (bits >> 54)).wrapping_mul(0x96DE_1B17_3F11_9089);
    bits ^ (bits >> 30) ^ (bits >> 60)
}

impl FromStr for ItemId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.trim().replace('-', "");
        let bits = u128::from_str_radix(&digits, 16).ok().filter(|bits| bits >> 76 & 0xF == 4 && bits >> 62 & 3 == 2);
        let bits = bits.filter(|_| digits.len() == 32).ok_or("an item's uuid is a UUID of version 4")?;
        let (high, low) = ((bits >> 64) as u64, bits as u64);
        let first = (high & !0xFFFF) | (high & 0xFFF) << 4 | (low >> 58 & 0xF);
        let run = (low & (u64::MAX >> 6)) ^ (scramble(first) >> 6);
        Ok(Self { run, serial: unscramble(first) ^ run })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn an_id_is_read_back_from_its_uuid() {
        for id in (0..1000).map(|_| ItemId::next()) {
            assert_eq!(id.to_string().to_uppercase().parse(), Ok(id));
        }
        assert!(["", "é", "d49380b1-3f88-1d6f-a5bb-b761d0016136"].iter().all(|text| text.parse::<ItemId>().is_err()));
    }

    #[test]
    fn a_stored_id_keeps_its_spelling() {
        assert_eq!(
            ItemId { run: 0x0123_4567_89AB_CDEF, serial: 7 }.to_string(),
            "d49380b1-3f88-4d6f-a5bb-b761d0016136"
        );
    }

    #[test]
    fn ids_are_distinct_version_4_uuids_across_threads() {
        let spell = || (0..5000).map(|_| ItemId::next().to_string()).collect::<Vec<_>>();
        let mut all = std::thread::spawn(spell).join().unwrap();
        all.extend(spell());
        assert!(all.iter().all(|id| id.len() == 36 && &id[14..15] == "4" && "89ab".contains(&id[19..20])));
        assert_eq!(all.iter().collect::<HashSet<_>>().len(), 10_000);
    }
}
