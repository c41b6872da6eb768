//! The frame of a file: a header, then chunks of 64 KiB, each a header and records. Numbers are little-endian.

use std::io::Read;

use weir_api::{Error, Result};

pub const HEADER_SIZE: usize = 4096;
pub const CHUNK_SIZE: usize = 65_536;
pub const FIRST_RECORD: usize = 512;
const CHUNK_MARK: &[u8] = b"ElfChnk\0";

/// A part of a chunk. Names and templates are referred to by their place in the whole.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// From the start of the chunk to the end of the part.
    bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let taken = self.rest().get(..count).ok_or_else(|| Error::invalid("a part is longer than what holds it"))?;
        self.at += count;
        Ok(taken)
    }

    pub fn part(&mut self, count: usize) -> Result<Self> {
        let at = self.at;
        self.take(count)?;
        Ok(Self { bytes: self.bytes.get(..self.at).unwrap_or_default(), at })
    }

    /// A number of up to four bytes.
    pub fn number(&mut self, size: usize) -> Result<usize> {
        self.take(size).map(|bytes| unsigned(bytes) as usize)
    }

    /// UTF-16 after its length.
    pub fn text(&mut self) -> Result<&'a [u8]> {
        let length = self.number(2)?;
        self.take(2 * length)
    }
}

pub fn unsigned(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn checksum_is(stored: &[u8], parts: &[&[u8]]) -> bool {
    let mut hasher = crc32fast::Hasher::new();
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finalize().to_le_bytes() == stored
}

pub struct Chunks {
    input: Box<dyn Read + Send>,
    /// A log that was not closed has more chunks than its header says.
    declared: u64,
    /// Of the current chunk, from 1.
    pub number: u64,
}

impl Chunks {
    pub fn open(mut input: Box<dyn Read + Send>) -> Result<Self> {
        let mut header = Vec::with_capacity(HEADER_SIZE);
        input.by_ref().take(HEADER_SIZE as u64).read_to_end(&mut header)?;
        if !header.starts_with(b"ElfFile\0") {
            return Err(Error::invalid("the content is not a Windows event log: it does not start with `ElfFile`"));
        }
        if header.len() < HEADER_SIZE || !checksum_is(&header[124..128], &[&header[..120]]) {
            return Err(Error::invalid("the header of the event log is damaged or cut off"));
        }
        Ok(Self { input, declared: unsigned(&header[42..44]), number: 0 })
    }

    /// Reads the next chunk that is in use. False at the end.
    pub fn next(&mut self, chunk: &mut Vec<u8>) -> Result<bool> {
        loop {
            chunk.clear();
            self.input.by_ref().take(CHUNK_SIZE as u64).read_to_end(chunk)?;
            self.number += 1;
            let is_declared = self.number <= self.declared;
            if is_declared && chunk.len() < CHUNK_SIZE {
                return Err(Error::invalid(format!(
                    "the log is cut off in chunk {} of {}",
                    self.number, self.declared
                )));
            }
            if chunk.is_empty() {
                return Ok(false);
            }
            if chunk.starts_with(CHUNK_MARK) || is_declared && chunk.iter().any(|&byte| byte != 0) {
                return Ok(true);
            }
        }
    }
}

/// The records of a chunk whose checksums are right.
pub fn records(chunk: &[u8]) -> Result<Cursor<'_>> {
    if chunk.len() < CHUNK_SIZE
        || !chunk.starts_with(CHUNK_MARK)
        || !checksum_is(&chunk[124..128], &[&chunk[..120], &chunk[128..FIRST_RECORD]])
    {
        return Err(Error::invalid("its header is damaged"));
    }
    let records =
        Cursor::new(chunk, FIRST_RECORD).part((unsigned(&chunk[48..52]) as usize).saturating_sub(FIRST_RECORD))?;
    if checksum_is(&chunk[52..56], &[records.rest()]) {
        Ok(records)
    } else {
        Err(Error::invalid("its checksum is wrong"))
    }
}

/// The number and the binary XML of the next record.
pub fn next_record<'a>(records: &mut Cursor<'a>) -> Result<(u64, Cursor<'a>)> {
    if records.take(4)? != b"**\0\0" {
        return Err(Error::invalid("a record lacks its mark"));
    }
    let (size, number, _time) = (records.number(4)?, unsigned(records.take(8)?), records.take(8)?);
    let body = records.part(size.saturating_sub(28))?;
    if records.number(4)? == size {
        Ok((number, body))
    } else {
        Err(Error::invalid("the two sizes of a record differ"))
    }
}
