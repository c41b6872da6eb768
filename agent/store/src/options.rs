/// The sizes of a store's files. They may change from one start to the next.
#[derive(Clone, Debug)]
pub struct Options {
    /// A segment is closed once it has reached this size.
    pub segment_size: u64,
    /// Room held in a file of its own, and given up when the disk is full so that the queues can still drain.
    /// It never takes more than an eighth of the file system.
    pub reserve: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { segment_size: 4 << 20, reserve: 8 << 20 }
    }
}

impl Options {
    /// Sizes that keep the room which an empty store may occupy to a small part of `quota`.
    pub fn for_quota(quota: u64) -> Self {
        let largest = Self::default();
        Self {
            segment_size: (quota / 32).clamp(16 << 10, largest.segment_size),
            reserve: (quota / 8).clamp(128 << 10, largest.reserve),
        }
    }

    /// How far ahead of its end the journal is allocated.
    pub(crate) fn allocation_step(&self) -> u64 {
        self.segment_size / 16
    }
}
