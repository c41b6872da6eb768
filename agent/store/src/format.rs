//! What all files share: names, the header and varints.

use std::fmt;
use std::io;

use crate::Error;

pub(crate) const VERSION: u32 = 1;
pub(crate) const HEADER_SIZE: u64 = 12;
const MAGIC: &[u8; 4] = b"weir";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SegmentKind {
    /// Checkpoints, in the order of their commits.
    Journal,
    /// Blocks that maintenance moved out of other segments.
    Pack,
}

/// The numbered files of a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileName {
    Segment(SegmentKind, u32),
    Blob(u64),
}

impl FileName {
    pub fn parse(name: &str) -> Option<Self> {
        match name.split_once('.')? {
            (id, "log") => Some(Self::Segment(SegmentKind::Journal, id.parse().ok()?)),
            (id, "pack") => Some(Self::Segment(SegmentKind::Pack, id.parse().ok()?)),
            (id, "blob") => Some(Self::Blob(id.parse().ok()?)),
            _ => None,
        }
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Segment(SegmentKind::Journal, id) => write!(out, "{id:010}.log"),
            Self::Segment(SegmentKind::Pack, id) => write!(out, "{id:010}.pack"),
            Self::Blob(id) => write!(out, "{id:010}.blob"),
        }
    }
}

pub(crate) fn header() -> Vec<u8> {
    let mut header = [*MAGIC, VERSION.to_le_bytes()].concat();
    header.extend(crc32fast::hash(&header).to_le_bytes());
    header
}

/// Whether `bytes` start with a sound header. Its checksum keeps a flipped bit from passing for a newer format.
pub(crate) fn check_header(file: &str, bytes: &[u8]) -> Result<bool, Error> {
    let [magic, version, checksum, ..] = bytes.as_chunks::<4>().0 else { return Ok(false) };
    if magic != MAGIC || u32::from_le_bytes(*checksum) != crc32fast::hash(&bytes[..8]) {
        return Ok(false);
    }
    match u32::from_le_bytes(*version) {
        found if found > VERSION => Err(Error::NewerFormat { file: file.to_owned(), found }),
        _ => Ok(true),
    }
}

pub(crate) fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the stored data is damaged")
}

pub(crate) fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(crate) fn take_varint<'a, T: serde::Deserialize<'a>>(input: &mut &'a [u8]) -> io::Result<T> {
    let (value, rest) = postcard::take_from_bytes(input).map_err(|_| damaged())?;
    *input = rest;
    Ok(value)
}
