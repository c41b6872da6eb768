//! The bytes of a log file, plain or gzipped, and the ways to recognise them under another name.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use flate2::read::MultiGzDecoder;
use rustix::fs::{AtFlags, Mode, OFlags, StatxFlags};
use serde::{Deserialize, Serialize};
use weir_api::policy::{self, Access};

/// How many bytes stand for the start of a file, and for the place up to which it was read.
pub const SAMPLE: usize = 1024;
/// How many stand for a rotated file. Files of fixed-width rows have one length, so this must reach past any header.
const SIGNED: usize = 32 * 1024;

/// Device and inode, which tell files apart for as long as they are open.
pub type Key = (u64, u64);

pub fn key(metadata: &Metadata) -> Key {
    (metadata.dev(), metadata.ino())
}

/// Tells files apart across restarts. Device numbers change at boot, and the birth time unmasks a reused inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub inode: u64,
    born: Option<u128>,
}

impl Identity {
    pub fn of(body: &Body) -> Self {
        Self { inode: body.metadata.ino(), born: birth_time(&body.file).map(nanoseconds) }
    }
}

/// `Metadata::created` knows it with glibc but not with musl, and builds with either must agree on an identity.
fn birth_time(file: &File) -> Option<SystemTime> {
    let found = rustix::fs::statx(file, c"", AtFlags::EMPTY_PATH, StatxFlags::BTIME).ok()?;
    let age = Duration::new(found.stx_btime.tv_sec.try_into().unwrap_or(0), found.stx_btime.tv_nsec);
    (found.stx_mask & StatxFlags::BTIME.bits() != 0).then(|| SystemTime::UNIX_EPOCH + age)
}

pub fn nanoseconds(time: SystemTime) -> u128 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos()
}

/// The length and checksum of a few bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub length: usize,
    checksum: u32,
}

impl Sample {
    pub fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len(), checksum: crc32fast::hash(bytes) }
    }
}

/// Stands for a file that is no longer written to. It stays the same through renames and gzip, whatever the clock does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    head: Sample,
    /// The low bits, which is what a gzip trailer holds.
    length: u32,
    /// Tells plain files of equal content apart. Compressors do not all keep it.
    modified: Option<u128>,
}

impl Signature {
    pub fn is_empty(&self) -> bool {
        self.head.length == 0
    }

    /// Whether a file that shows this signature now is the one that showed `earlier`.
    pub fn continues(&self, earlier: &Self) -> bool {
        (self.head, self.length) == (earlier.head, earlier.length)
            && self.modified.is_none_or(|modified| Some(modified) == earlier.modified)
    }
}

/// An open regular file.
pub struct Body {
    pub file: File,
    /// As of the last [`refresh`](Self::refresh).
    pub metadata: Metadata,
    pub gzipped: bool,
    unpacked_size: Option<u64>,
    unpacker: Option<Box<Unpacker>>,
}

/// Reads forward through a gzip stream, and keeps the last read, since the next one overlaps it.
struct Unpacker {
    decoder: MultiGzDecoder<File>,
    start: u64,
    window: Vec<u8>,
}

pub fn is_gzip_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

/// Opens a regular file to read it. A named pipe in its place does not block.
pub fn open_regular(path: &Path) -> io::Result<(File, Metadata)> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = policy::open_with(path, Access::Read, |path| Ok(rustix::fs::open(path, flags, Mode::empty())?.into()))?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata)) } else { Err(io::Error::other("it is not a regular file")) }
}

impl Body {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (file, metadata) = open_regular(path)?;
        Ok(Self { file, metadata, gzipped: is_gzip_name(path), unpacked_size: None, unpacker: None })
    }

    pub fn key(&self) -> Key {
        key(&self.metadata)
    }

    pub fn modified(&self) -> SystemTime {
        self.metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    pub fn refresh(&mut self) -> io::Result<()> {
        self.metadata = self.file.metadata()?;
        Ok(())
    }

    /// The length of the content. A gzipped file is unpacked once for it, which fails if it is not complete.
    pub fn size(&mut self) -> io::Result<u64> {
        match self.unpacked_size {
            Some(size) => Ok(size),
            None if self.gzipped => {
                self.unpacker = None;
                let size = io::copy(&mut self.decoder()?, &mut io::sink())?;
                Ok(*self.unpacked_size.insert(size))
            }
            None => Ok(self.metadata.len()),
        }
    }

    /// Up to `length` bytes of the content, fewer only at its end.
    pub fn read_at(&mut self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        if self.gzipped {
            return self.unpack(offset, length);
        }
        let mut bytes = Vec::with_capacity(length);
        while bytes.len() < length {
            let position = offset + bytes.len() as u64;
            match rustix::io::pread(&self.file, rustix::buffer::spare_capacity(&mut bytes), position) {
                Ok(0) => break,
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Whether the bytes at `offset` are those of `sample`.
    pub fn holds(&mut self, offset: u64, sample: Sample) -> io::Result<bool> {
        Ok(Sample::of(&self.read_at(offset, sample.length)?) == sample)
    }

    pub fn signature(&mut self) -> io::Result<Signature> {
        let head = Sample::of(&self.read_at(0, SIGNED)?);
        self.rest();
        if !self.gzipped {
            let modified = Some(nanoseconds(self.modified()));
            return Ok(Signature { head, length: self.metadata.len() as u32, modified });
        }
        let mut trailer = [0; 4];
        self.file.read_exact_at(&mut trailer, self.metadata.len().saturating_sub(4))?;
        Ok(Signature { head, length: u32::from_le_bytes(trailer), modified: None })
    }

    /// Whether all of this file is the start of `original`, as a copy is while it is made.
    pub fn is_copy_of(&mut self, original: &mut Self) -> io::Result<bool> {
        let size = self.size()?;
        let length = size.min(SAMPLE as u64);
        for offset in [0, size - length] {
            if !original.holds(offset, Sample::of(&self.read_at(offset, length as usize)?))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Frees the memory that unpacking takes.
    pub fn rest(&mut self) {
        self.unpacker = None;
    }

    fn decoder(&self) -> io::Result<MultiGzDecoder<File>> {
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        Ok(MultiGzDecoder::new(file))
    }

    fn unpack(&mut self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut unpacker = match self.unpacker.take() {
            Some(unpacker) if unpacker.start <= offset => unpacker,
            _ => Box::new(Unpacker { decoder: self.decoder()?, start: 0, window: Vec::new() }),
        };
        let Unpacker { decoder, start, window } = &mut *unpacker;
        let ahead = offset - *start;
        let passed = ahead.min(window.len() as u64);
        window.drain(..passed as usize);
        io::copy(&mut decoder.take(ahead - passed), &mut io::sink())?;
        *start = offset;
        decoder.take(length.saturating_sub(window.len()) as u64).read_to_end(window)?;
        let bytes = window[..length.min(window.len())].to_vec();
        self.unpacker = Some(unpacker);
        Ok(bytes)
    }
}

#[cfg(all(test, target_env = "gnu"))]
mod tests {
    use super::*;

    #[test]
    fn the_birth_time_is_the_one_in_stored_cursors() {
        let file = tempfile::tempfile().unwrap();
        assert_eq!(birth_time(&file), file.metadata().unwrap().created().ok());
    }
}
