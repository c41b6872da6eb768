//! Rows in a scratch file, in the order of their keys' hashes.
//!
//! The file is written front to back, which suits flash. Memory holds 16 bytes for each block, and a look-up reads one
//! block. The file never outlives the process, so it carries no version.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use weir_api::prelude::*;
use weir_record::{Record, Sorter, Text, Value};

use super::{key_of, pack, unpack};

const BLOCK: usize = 4096;
const CANNOT_INDEX: &str = "cannot index the table on disk";

pub struct DiskRows {
    file: File,
    /// The last hash in each block, and where the block ends. Rows with one hash are in one block.
    blocks: Vec<(u64, u64)>,
}

impl DiskRows {
    pub fn find<T>(&self, hash: u64, key: &[u8], read: impl FnOnce(&[u8]) -> Result<T>) -> Result<Option<T>> {
        let index = self.blocks.partition_point(|&(last, _)| last < hash);
        let Some(&(_, end)) = self.blocks.get(index) else { return Ok(None) };
        let start = index.checked_sub(1).map_or(0, |before| self.blocks[before].1);
        let mut block = vec![0; (end - start) as usize];
        self.file.read_exact_at(&mut block, start).or_unavailable("cannot read the index of the table")?;
        let mut rest = &block[..];
        while !rest.is_empty() {
            let row = unpack(&mut rest)?;
            if key_of(row) == key {
                return read(row).map(Some);
            }
        }
        Ok(None)
    }

    fn append(&mut self, block: &mut Vec<u8>, last_hash: u64) -> Result<()> {
        self.file.write_all(block).or_unavailable(CANNOT_INDEX)?;
        self.blocks.push((last_hash, self.blocks.last().map_or(0, |&(_, end)| end) + block.len() as u64));
        block.clear();
        Ok(())
    }
}

pub struct DiskRowsBuilder {
    contents: Contents,
    sorter: Sorter,
    order: Vec<u8>,
    /// Takes a packed row through the sorter.
    carrier: Record,
}

impl DiskRowsBuilder {
    pub fn new(contents: &Contents) -> Self {
        let (order, carrier) = Default::default();
        Self { contents: contents.clone(), sorter: Sorter::new(contents.clone()), order, carrier }
    }

    /// Leaves `row` empty.
    pub fn push(&mut self, hash: u64, row: &mut Vec<u8>) -> Result<()> {
        self.order.clear();
        self.order.extend(hash.to_be_bytes().iter().chain(key_of(row)));
        *self.carrier.entry("row")? = Value::Bytes(std::mem::take(row));
        self.sorter.push(&self.order, &self.carrier)
    }

    pub fn finish(self, repeated_key: &mut Option<Text>) -> Result<DiskRows> {
        let file = self.contents.scratch_file().or_unavailable(CANNOT_INDEX)?;
        let (mut rows, mut sorted) = (DiskRows { file, blocks: Vec::new() }, self.sorter.finish()?);
        let (mut block, mut last_order, mut last_hash, mut last_start) = (Vec::new(), Vec::new(), 0, 0);
        while let Some((order, carrier)) = sorted.next()? {
            let (Some((hash, key)), [Value::Bytes(row)]) = (order.split_first_chunk(), carrier.values()) else {
                unreachable!("it comes back as it was pushed")
            };
            let hash = u64::from_be_bytes(*hash);
            if order == last_order {
                block.truncate(last_start);
                repeated_key.get_or_insert_with(|| Text::from_utf8_lossy(key));
            } else if block.len() >= BLOCK && hash != last_hash {
                rows.append(&mut block, last_hash)?;
            }
            order.clone_into(&mut last_order);
            (last_hash, last_start) = (hash, block.len());
            pack(row, &mut block);
        }
        rows.append(&mut block, last_hash).map(|()| rows)
    }
}
