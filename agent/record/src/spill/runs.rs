//! Sorted runs of keys and bodies. In a run, each entry is two little-endian `u32` lengths, the key and the body.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io::{self, BufRead, BufReader, Read, Write};

use weir_api::{Content, ContentWriter, Contents};

/// The most runs that are open at a time. Each takes a file handle and about 270 KiB.
const FAN_IN: usize = 16;
const HEADER: usize = 8;

/// A key and a body.
type Entry<'a> = (&'a [u8], &'a [u8]);

/// Two halves, which unlike a `u128` need no padding beside an offset.
type Prefix = (u64, u64);

#[inline]
fn lengths(header: &[u8]) -> (usize, usize) {
    let at = |at: usize| u32::from_le_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]]) as usize;
    (at(0), at(4))
}

/// The entry at the start of `bytes`.
#[inline]
fn entry(bytes: &[u8]) -> Entry<'_> {
    let (key, body) = lengths(bytes);
    bytes[HEADER..HEADER + key + body].split_at(key)
}

/// The start of a key as a number in the same order, which decides most comparisons.
fn prefix(key: &[u8]) -> Prefix {
    let (mut start, length) = ([0; 16], key.len().min(16));
    start[..length].copy_from_slice(&key[..length]);
    let number = u128::from_be_bytes(start);
    ((number >> 64) as u64, number as u64)
}

/// Entries in memory.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    /// The prefix of each key, and where its entry starts.
    slots: Vec<(Prefix, usize)>,
}

impl Buffer {
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.slots)
    }

    pub fn push(&mut self, key: &[u8], write_body: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        self.slots.push((prefix(key), start));
        self.bytes.extend_from_slice(&u64::from(key.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(key);
        write_body(&mut self.bytes);
        let body = (self.bytes.len() - start - HEADER - key.len()) as u32;
        self.bytes[start + 4..start + HEADER].copy_from_slice(&body.to_le_bytes());
    }

    pub fn sort(&mut self) {
        let key = |start: usize| entry(&self.bytes[start..]).0;
        self.slots.sort_by(|one, other| one.0.cmp(&other.0).then_with(|| key(one.1).cmp(key(other.1))));
    }

    pub fn get(&self, position: usize) -> Option<Entry<'_>> {
        self.slots.get(position).map(|&(_, start)| entry(&self.bytes[start..]))
    }

    pub fn drain_to_run(&mut self, contents: &Contents) -> io::Result<Content> {
        self.sort();
        let mut run = contents.writer_for(self.bytes.len() as u64);
        for (_, start) in self.slots.drain(..) {
            let (key, body) = lengths(&self.bytes[start..]);
            run.write_all(&self.bytes[start..start + HEADER + key + body])?;
        }
        self.bytes.clear();
        run.finish()
    }
}

/// A run that is being read, at one of its entries.
struct Cursor {
    prefix: Prefix,
    entry: Vec<u8>,
    /// Of equal keys, that of the earlier run goes first.
    rank: usize,
    rest: BufReader<Box<dyn Read + Send>>,
}

impl Cursor {
    /// False at the end.
    fn advance(&mut self) -> io::Result<bool> {
        if self.rest.fill_buf()?.is_empty() {
            return Ok(false);
        }
        let mut header = [0; HEADER];
        self.rest.read_exact(&mut header)?;
        let (key, body) = lengths(&header);
        self.entry.resize(HEADER + key + body, 0);
        self.entry[..HEADER].copy_from_slice(&header);
        self.rest.read_exact(&mut self.entry[HEADER..])?;
        self.prefix = prefix(entry(&self.entry).0);
        Ok(true)
    }
}

impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_key = || (entry(&self.entry).0, self.rank).cmp(&(entry(&other.entry).0, other.rank));
        self.prefix.cmp(&other.prefix).then_with(by_key)
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}

/// Reads several runs as one.
pub struct Merge {
    cursors: BinaryHeap<Reverse<Box<Cursor>>>,
    has_begun: bool,
}

impl Merge {
    /// First joins neighbours, and no more of them than it takes to leave [`FAN_IN`] runs.
    pub fn of_all(mut runs: Vec<Content>, contents: &Contents) -> io::Result<Self> {
        let mut start = 0;
        while runs.len() > FAN_IN {
            let count = (runs.len() - FAN_IN + 1).min(FAN_IN);
            if start + count > runs.len() {
                start = 0;
            }
            let joined = Self::of(runs.drain(start..start + count))?.into_run(contents.writer())?;
            runs.insert(start, joined);
            start += 1;
        }
        Self::of(runs.into_iter())
    }

    pub fn next(&mut self) -> io::Result<Option<Entry<'_>>> {
        Ok(self.next_bytes()?.map(entry))
    }

    fn of(runs: impl Iterator<Item = Content>) -> io::Result<Self> {
        let mut cursors = BinaryHeap::new();
        for (rank, run) in runs.enumerate() {
            let mut cursor = Cursor { prefix: (0, 0), entry: Vec::new(), rank, rest: BufReader::new(run.reader()?) };
            if cursor.advance()? {
                cursors.push(Reverse(Box::new(cursor)));
            }
        }
        Ok(Self { cursors, has_begun: false })
    }

    fn next_bytes(&mut self) -> io::Result<Option<&[u8]>> {
        if std::mem::replace(&mut self.has_begun, true)
            && let Some(mut first) = self.cursors.peek_mut()
            && !first.0.advance()?
        {
            PeekMut::pop(first);
        }
        Ok(self.cursors.peek().map(|first| &*first.0.entry))
    }

    fn into_run(mut self, mut run: ContentWriter) -> io::Result<Content> {
        while let Some(bytes) = self.next_bytes()? {
            run.write_all(bytes)?;
        }
        run.finish()
    }
}
