//! Encrypting a store that was plain.
//!
//! An encrypted snapshot comes first, before anything else is committed, and lists the files that are still plain.
//! Only those may be read without authentication. Maintenance then repacks the segments and rewrites the blobs.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use crate::error::unless_gone;
use crate::format::FileName;
use crate::index::Index;
use crate::{BlobReader, BlobRef, BlobWriter, Store};

/// The files of an encrypted store that may be plain.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Leftovers {
    pub segments_below: u32,
    /// The length of each, by its id.
    pub blobs: BTreeMap<u64, u64>,
}

impl Leftovers {
    pub fn everything(index: &Index, next_segment: u32) -> Self {
        let blobs = index.queues.values().flat_map(|queue| queue.blobs.values()).map(|blob| (blob.id, blob.len));
        Self { segments_below: next_segment, blobs: blobs.collect() }
    }
}

/// The first plain blob, which is being copied, a chunk in each step, to a file that then takes its place.
pub(crate) struct Rewrite {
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
        let Some(blob) = self.next_plain_blob()? else { return Ok(false) };
        // One that was deleted needs nothing. The item of a damaged one becomes a dead letter, as it would have anyway.
        if unless_gone(self.rewrite_chunk(blob))? != Some(false) {
            self.shared().leftovers.lock().blobs.remove(&blob.id);
            self.snapshot_needs_repair |= self.plain_files() == 0;
        }
        Ok(true)
    }

    fn next_plain_blob(&self) -> io::Result<Option<BlobRef>> {
        let shared = self.shared();
        let first = shared.leftovers.lock().blobs.first_key_value().map(|(&id, &len)| BlobRef { id, len });
        let Some(blob) = first.filter(|_| self.rewrite.is_none()) else { return Ok(first) };
        let room = self.blobs.describe(blob).file_size + self.options.reserve;
        Ok((!shared.disk_full.load(Relaxed) && shared.disk.available()? > room).then_some(blob))
    }

    /// Says whether the blob is done. After an error it starts afresh.
    fn rewrite_chunk(&mut self, blob: BlobRef) -> io::Result<bool> {
        let mut rewrite = match self.rewrite.take() {
            Some(rewrite) => rewrite,
            None => Rewrite { from: self.blobs.open(blob).reader()?, to: self.blobs.create()?.in_place_of(blob.id) },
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
        file.allocate(self.blobs.describe(blob).file_size)?;
        file.sync()?;
        self.shared().wear.appended(0..file.size()?);
        disk.rename(&name, &FileName::Blob(blob.id).to_string())?;
        disk.sync_directory().map(|()| true)
    }
}
