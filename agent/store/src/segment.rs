//! Segments: files of frames. A frame is a prefix, an [`Entry`] and the blocks that the entry describes.

use std::io;

use crate::error::unless_gone;
use crate::format::{FileName, SegmentKind};
use crate::index::Entry;
use crate::{DiskFile, Key};

const MARK: [u8; 4] = [0xF7, b'f', b'r', b'm'];
const ENCRYPTED_MARK: [u8; 4] = [MARK[0], b'e', b'n', b'c'];
const CONTEXT: &[u8] = b"entry";
/// The mark, the sizes of the entry and of the blocks, and the checksum.
const PREFIX: usize = 16;
/// With the largest segment size, this keeps every offset within 32 bits.
pub(crate) const LARGEST_FRAME: usize = 1 << 30;
const READ_AHEAD: u64 = 16 << 10;

/// What the store knows of a segment file.
pub(crate) struct Segment {
    pub kind: SegmentKind,
    pub size: u64,
    /// For a pack, the most bytes that were ever live in it.
    pub filled: u64,
    /// Blocks have moved out since the last snapshot, which still finds them here.
    pub vacated: bool,
}

impl Segment {
    pub fn new(kind: SegmentKind, size: u64) -> Self {
        Self { kind, size, filled: size, vacated: false }
    }

    pub fn name(&self, id: u32) -> String {
        FileName::Segment(self.kind, id).to_string()
    }
}

/// A segment that is being appended to.
pub(crate) struct OpenSegment {
    pub id: u32,
    pub file: Box<dyn DiskFile>,
    pub end: u64,
}

/// Covers the frame's place too, so that a frame inside a user's data is never taken for one of ours.
fn checksum(segment: u32, offset: u64, sizes: &[u8], entry: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    [&segment.to_le_bytes(), &offset.to_le_bytes()[..], sizes, entry].iter().for_each(|part| hasher.update(part));
    hasher.finalize()
}

/// A frame that is ready but for its checksum.
pub(crate) struct NewFrame {
    bytes: Vec<u8>,
    blocks_start: usize,
}

impl NewFrame {
    pub fn new(entry: &Entry<'_>, mut blocks: Vec<u8>, key: Option<&Key>) -> io::Result<Self> {
        let mut front = postcard::to_extend(entry, vec![0; PREFIX]).map_err(io::Error::other)?;
        key.map_or(Ok(()), |key| key.encrypt(CONTEXT, &mut front, PREFIX))?;
        let blocks_start = front.len();
        if blocks_start + blocks.len() > LARGEST_FRAME {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, "a checkpoint is limited to 1 GiB"));
        }
        let sizes = [blocks_start - PREFIX, blocks.len()].map(|size| (size as u32).to_le_bytes());
        let mark = if key.is_some() { ENCRYPTED_MARK } else { MARK };
        front[..12].copy_from_slice([mark, sizes[0], sizes[1]].as_flattened());
        blocks.splice(..0, front);
        Ok(Self { bytes: blocks, blocks_start })
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// The bytes to write at the end of `segment`, and the offset that the blocks will have.
    pub fn address(&mut self, segment: &OpenSegment) -> (&[u8], u32) {
        let checksum = checksum(segment.id, segment.end, &self.bytes[4..12], &self.bytes[PREFIX..self.blocks_start]);
        self.bytes[12..PREFIX].copy_from_slice(&checksum.to_le_bytes());
        (&self.bytes, segment.end as u32 + self.blocks_start as u32)
    }
}

/// A frame whose entry is sound. Its blocks were not read.
pub(crate) struct Frame {
    pub segment: u32,
    pub entry: Vec<u8>,
    pub is_encrypted: bool,
    pub blocks_start: u32,
}

impl Frame {
    /// Says whether the key fits.
    pub fn decrypt(&mut self, key: &Key) -> bool {
        let size = key.decrypt(CONTEXT, &mut self.entry).map(<[u8]>::len);
        size.inspect(|&size| self.entry.truncate(size)).is_some()
    }

    pub fn entry(&self) -> io::Result<Entry<'_>> {
        postcard::from_bytes(&self.entry).map_err(|_| crate::format::damaged())
    }
}

/// Finds the frames of a segment, stepping over their blocks and over damage.
pub(crate) struct Scanner<'a> {
    file: &'a dyn DiskFile,
    segment: u32,
    size: u64,
    offset: u64,
    window: Vec<u8>,
    window_start: u64,
}

impl<'a> Scanner<'a> {
    pub fn new(file: &'a dyn DiskFile, segment: u32, offset: u64) -> io::Result<Self> {
        Ok(Self { file, segment, size: file.size()?, offset, window: Vec::new(), window_start: 0 })
    }

    pub fn next_frame(&mut self) -> io::Result<Option<Frame>> {
        while self.offset + PREFIX as u64 <= self.size {
            if let Some(frame) = unless_gone(self.frame_here())? {
                return Ok(Some(frame));
            }
            self.offset += 1;
            let ahead = self.ahead(1)?;
            self.offset += ahead.iter().position(|byte| *byte == MARK[0]).unwrap_or(ahead.len()) as u64;
        }
        Ok(None)
    }

    fn frame_here(&mut self) -> io::Result<Frame> {
        let (segment, offset) = (self.segment, self.offset);
        let words = self.ahead(PREFIX as u64)?.as_chunks::<4>().0;
        let [mark, entry_size, blocks_size, expected] = [0, 1, 2, 3].map(|word| u32::from_le_bytes(words[word]));
        let is_encrypted = mark.to_le_bytes() == ENCRYPTED_MARK;
        if !(is_encrypted || mark.to_le_bytes() == MARK) || entry_size as usize > LARGEST_FRAME {
            return Err(crate::format::damaged());
        }
        let front_size = PREFIX + entry_size as usize;
        let front = &self.ahead(front_size as u64)?[..front_size];
        if checksum(segment, offset, &front[4..12], &front[PREFIX..]) != expected {
            return Err(crate::format::damaged());
        }
        let frame = Frame {
            segment,
            entry: front[PREFIX..].to_vec(),
            is_encrypted,
            blocks_start: offset as u32 + front_size as u32,
        };
        self.offset += front_size as u64 + u64::from(blocks_size);
        Ok(frame)
    }

    /// At least `wanted` bytes from the current offset.
    fn ahead(&mut self, wanted: u64) -> io::Result<&[u8]> {
        if self.offset + wanted > self.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if self.offset + wanted > self.window_start + self.window.len() as u64 {
            self.window.resize(wanted.max(READ_AHEAD).min(self.size - self.offset) as usize, 0);
            self.window_start = self.offset;
            self.file.read_at(self.offset, &mut self.window)?;
        }
        Ok(&self.window[(self.offset - self.window_start) as usize..])
    }
}
