//! An estimate of what the device writes for us, which is far more than our bytes when they are few.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::disk::allocated;

const PAGE: u64 = 4096;
/// One commit of the file system's own journal: a descriptor, the changed metadata and a commit block.
const METADATA: u64 = 3 * PAGE;

/// Counts at each sync, since a file that is deleted before one seldom reaches the device.
#[derive(Default)]
pub(crate) struct Wear(AtomicU64);

impl Wear {
    /// These bytes at the end of a file were synced. The first use of a page changes metadata, even if it was allocated.
    pub fn appended(&self, bytes: Range<u64>) {
        let metadata = if allocated(bytes.end) > allocated(bytes.start) { METADATA } else { 0 };
        self.0.fetch_add(allocated(bytes.end) - bytes.start / PAGE * PAGE + metadata, Relaxed);
    }

    /// A file was made, renamed or deleted.
    pub fn changed_directory(&self) {
        self.0.fetch_add(METADATA, Relaxed);
    }

    pub fn bytes(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
