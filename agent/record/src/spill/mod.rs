//! Sorting any number of records in flat memory.
//!
//! Records are packed into a buffer. A full buffer is sorted and becomes a run, which is a compressed file of the
//! store, and the runs are merged a few at a time. Runs never outlive the process, so they carry no version.

mod codec;
mod runs;
#[cfg(test)]
mod tests;

use weir_api::prelude::*;

use crate::Record;
use codec::Codec;
use runs::{Buffer, Merge};

const BUDGET: usize = 3 * 1024 * 1024;
const CANNOT_SORT: &str = "cannot sort the records on disk";

/// Sorts records by the bytes of a key. Records with equal keys keep their order. Its calls may block on the disk.
pub struct Sorter {
    contents: Contents,
    budget: usize,
    codec: Codec,
    buffer: Buffer,
    runs: Vec<Content>,
}

impl Sorter {
    /// It allocates only as it fills, up to about 3 MiB.
    pub fn new(contents: Contents) -> Self {
        Self::with_budget(contents, BUDGET)
    }

    /// Makes a run past `budget` bytes. Give a megabyte or more, since a run of less than half that stays in memory.
    pub fn with_budget(contents: Contents, budget: usize) -> Self {
        Self { contents, budget, codec: Codec::default(), buffer: Buffer::default(), runs: Vec::new() }
    }

    pub fn push(&mut self, key: &[u8], record: &Record) -> Result<()> {
        self.buffer.push(key, |body| self.codec.encode(record, body));
        if self.buffer.size() > self.budget { self.spill() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Sorted> {
        let entries = if self.runs.is_empty() {
            self.buffer.sort();
            Entries::Memory(self.buffer, 0)
        } else {
            self.spill()?;
            drop(self.buffer);
            Entries::Disk(Merge::of_all(self.runs, &self.contents).or_unavailable(CANNOT_SORT)?)
        };
        Ok(Sorted { entries, codec: self.codec, record: Record::default() })
    }

    fn spill(&mut self) -> Result<()> {
        self.runs.push(self.buffer.drain_to_run(&self.contents).or_unavailable(CANNOT_SORT)?);
        Ok(())
    }
}

/// The records of a [`Sorter`], by ascending key.
pub struct Sorted {
    entries: Entries,
    codec: Codec,
    record: Record,
}

enum Entries {
    /// With the position of the next.
    Memory(Buffer, usize),
    Disk(Merge),
}

impl Sorted {
    /// The next key and its record, which may be changed or taken. Every value is as it was pushed. So is the schema,
    /// unless there were thousands of different ones: later ones then keep only their names.
    #[allow(clippy::should_implement_trait, reason = "each record is lent, which an iterator cannot do")]
    pub fn next(&mut self) -> Result<Option<(&[u8], &mut Record)>> {
        let entry = match &mut self.entries {
            Entries::Memory(buffer, position) => buffer.get(*position).inspect(|_| *position += 1),
            Entries::Disk(merge) => merge.next().or_unavailable(CANNOT_SORT)?,
        };
        let Some((key, mut body)) = entry else { return Ok(None) };
        self.codec.decode(&mut body, &mut self.record).ok_or_else(|| Error::fatal("a sorted record is damaged"))?;
        Ok(Some((key, &mut self.record)))
    }
}
