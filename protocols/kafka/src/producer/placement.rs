//! Which partition a message goes to.

use super::Topic;
use crate::{Code, Error, Partition, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// By the key, as Kafka's Java client does. Messages without one stay together until the next flush.
    ByKey,
    /// Each message to the next partition.
    InTurn,
    /// The remainder of this number.
    Hashed(u32),
    Exact(i32),
}

impl Placement {
    #[inline]
    pub(super) fn pick(self, key: Option<&[u8]>, topic: &mut Topic) -> Result<usize> {
        let count = topic.lines.len();
        match (self, key) {
            (Self::ByKey, Some(key)) => Ok((murmur2(key) & 0x7FFF_FFFF) as usize % count),
            (Self::Hashed(hash), _) => Ok(hash as usize % count),
            (Self::Exact(index), _) => usize::try_from(index)
                .ok()
                .filter(|index| *index < count)
                .ok_or_else(|| Error::from(Code::UNKNOWN_TOPIC_OR_PARTITION).about(Partition::new(&topic.name, index))),
            (Self::ByKey | Self::InTurn, _) => {
                let mut onward = (0..count).map(|step| (topic.turn + step) % count);
                let index = onward.find(|&index| topic.lines[index].leader.is_some()).unwrap_or_default();
                topic.turn = index + usize::from(self == Self::InTurn);
                Ok(index)
            }
        }
    }
}

/// MurmurHash2 with Kafka's seed.
fn murmur2(key: &[u8]) -> u32 {
    const FACTOR: u32 = 0x5BD1_E995;
    let mix = |value: u32, shift: u32| value ^ (value >> shift);
    let (words, tail) = key.as_chunks();
    let mut hash = words.iter().fold(0x9747_B28C ^ key.len() as u32, |hash, word| {
        hash.wrapping_mul(FACTOR) ^ mix(u32::from_le_bytes(*word).wrapping_mul(FACTOR), 24).wrapping_mul(FACTOR)
    });
    if !tail.is_empty() {
        hash = (hash ^ tail.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte))).wrapping_mul(FACTOR);
    }
    mix(mix(hash, 13).wrapping_mul(FACTOR), 15)
}
