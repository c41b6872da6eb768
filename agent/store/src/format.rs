//! What all files share: names, the header and varints.

use std::fmt;
use std::io;

use crate::{Disk, Error};

const PLAIN: u32 = 1;
/// A version of its own, so that a program which knows no encryption refuses the store.
pub(crate) const ENCRYPTED: u32 = 2;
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
        // Someone else's `2024.log` must never be taken for a segment, and deleted.
        match name.split_once('.').filter(|(id, _)| id.len() >= 10)? {
            (id, "log") => Some(Self::Segment(SegmentKind::Journal, id.parse().ok()?)),
            (id, "pack") => Some(Self::Segment(SegmentKind::Pack, id.parse().ok()?)),
            (id, "blob") => Some(Self::Blob(id.parse().ok()?)),
            _ => None,
        }
    }
}

/// Whether a file of this name holds data of a store.
pub fn is_store_file(name: &str) -> bool {
    FileName::parse(name).is_some() || crate::snapshot::COPIES.contains(&name)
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

pub(crate) fn header(disk: &dyn Disk) -> Vec<u8> {
    let version = if disk.key().is_some() { ENCRYPTED } else { PLAIN };
    let mut header = [*MAGIC, version.to_le_bytes()].concat();
    header.extend(crc32fast::hash(&header).to_le_bytes());
    header
}

/// The version, if `bytes` start with a sound header. Its checksum keeps a flipped bit from passing for a newer format.
pub(crate) fn check_header(disk: &dyn Disk, file: &str, bytes: &[u8]) -> Result<Option<u32>, Error> {
    let [magic, version, checksum, ..] = bytes.as_chunks::<4>().0 else { return Ok(None) };
    if magic != MAGIC || u32::from_le_bytes(*checksum) != crc32fast::hash(&bytes[..8]) {
        return Ok(None);
    }
    match u32::from_le_bytes(*version) {
        found if found > ENCRYPTED => Err(Error::NewerFormat { file: file.to_owned(), found }),
        ENCRYPTED if disk.key().is_none() => Err(Error::KeyNeeded),
        found => Ok(Some(found)),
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
