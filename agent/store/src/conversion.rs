//! Encrypting a store that was plain.
//!
//! An encrypted snapshot comes first, before anything else is committed, and lists the files that are still plain.
//! Only those may be read without authentication. Maintenance then repacks the segments and rewrites the blobs.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Write};
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use crate::error::unless_gone;
use crate::format::FileName;
use crate::index::Index;
use crate::{Blob, BlobReader, BlobRef, BlobWriter, Store};

/// The files of an encrypted store that may be plain.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Leftovers {
    pub segments_below: u32,
    pub blobs: BTreeSet<u64>,
}

impl Leftovers {
    pub fn everything(index: &Index, next_segment: u32) -> Self {
        let blobs = index.queues.values().flat_map(|queue| queue.blobs.values()).map(|blob| blob.id);
        Self { segments_below: next_segment, blobs: blobs.collect() }
    }
}

/// A blob that is being copied, a chunk in each step, to a file that then takes its place.
pub(crate) struct Rewrite {
    blob: Blob,
    from: BlobReader,
    to: BlobWriter,
}

impl Store {
    /// Whether the store needs its key from now on. A plain one that has a key does so after its next write.
    pub fn is_encrypted(&self) -> bool {
        self.shared().disk.key().is_some() && !self.awaits_encryption
    }

    /// How many files of an encrypted store maintenance has yet to encrypt.
    pub fn plain_files(&self) -> usize {
        let leftovers = self.shared().leftovers.lock();
        self.segments.range(..leftovers.segments_below).count() + leftovers.blobs.len()
    }

    pub(crate) fn is_leftover(&self, segment: u32) -> bool {
        segment < self.shared().leftovers.lock().segments_below
    }

    pub(crate) fn begin_encryption(&mut self) -> io::Result<()> {
        if self.awaits_encryption { self.write_snapshot() } else { Ok(()) }
    }

    /// Does one step, if there is a plain blob and room for its copy.
    pub(crate) fn encrypt_blob(&mut self) -> io::Result<bool> {
        let Some(id) = self.rewrite.as_ref().map(|rewrite| rewrite.blob.reference().id).or(self.next_plain_blob()?)
        else {
            return Ok(false);
        };
        // A damaged one is left as it is, and its item becomes a dead letter as it would have anyway.
        if unless_gone(self.rewrite_chunk(id))? != Some(false) {
            self.shared().leftovers.lock().blobs.remove(&id);
            self.snapshot_needs_repair |= self.plain_files() == 0;
        }
        Ok(true)
    }

    fn next_plain_blob(&self) -> io::Result<Option<u64>> {
        let shared = self.shared();
        let first = shared.leftovers.lock().blobs.first().copied();
        let Some(id) = first.filter(|_| !shared.disk_full.load(Relaxed)) else { return Ok(None) };
        let size = self.blobs.describe(BlobRef { id, len: 0 }).file_size;
        Ok((shared.disk.available()? > size + self.options.reserve).then_some(id))
    }

    /// Says whether the blob is done. After an error it starts afresh.
    fn rewrite_chunk(&mut self, id: u64) -> io::Result<bool> {
        let mut rewrite = match self.rewrite.take() {
            Some(rewrite) => rewrite,
            None => {
                let mut named = self.index.queues.values().flat_map(|queue| queue.blobs.values());
                let Some(stored) = named.find(|blob| blob.id == id) else { return Ok(true) };
                let blob = self.blobs.open(BlobRef { id, len: stored.len });
                Rewrite { from: blob.reader()?, to: self.blobs.create()?.in_place_of(id), blob }
            }
        };
        let copied = rewrite.to.write(rewrite.from.fill_buf()?)?;
        if copied > 0 {
            rewrite.from.consume(copied);
            self.rewrite = Some(rewrite);
            return Ok(false);
        }
        let (copy, disk) = (rewrite.to.finish()?, &self.blobs.0.disk);
        let name = FileName::Blob(copy.reference().id).to_string();
        let file = disk.open(&name)?;
        // The index knows the old size, and takes a shorter file for a damaged one.
        file.allocate(self.blobs.describe(rewrite.blob.reference()).file_size)?;
        file.sync()?;
        disk.rename(&name, &FileName::Blob(id).to_string())?;
        disk.sync_directory().map(|()| true)
    }
}
