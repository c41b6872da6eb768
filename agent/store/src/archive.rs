//! Archives: one stream of bytes that is carried elsewhere, in files that fit any file system.

use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;

use crate::codec::{CHUNK_SIZE, Codec, verified};
use crate::error::unless_gone;
use crate::key::random;
use crate::{Disk, DiskFile, Key, KeyId};

const MAGIC: &[u8; 12] = b"weir export\n";
const VERSION: u32 = 1;
/// The magic, a checksum of the rest, the version, the part's number, the archive's id and the key's.
const HEADER_SIZE: usize = 12 + 4 + 4 + 4 + 16 + 32;
/// Below the limits of FAT32 and of tools with 32-bit offsets.
pub const PART_SIZE: u64 = 2_000_000_000;

/// A chunk starts with its number in the archive, and with one of these to say what follows it.
const MORE: u8 = 0;
const NEXT_PART: u8 = 1;
const END: u8 = 2;
const CHUNK_PREFIX: usize = 9;

pub type ArchiveId = [u8; 16];

fn part_name(name: &str, part: u32) -> String {
    if part == 1 { name.to_owned() } else { format!("{name}.{part}") }
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

/// Dropped before [`finish`](Self::finish) has succeeded, it removes its files.
pub struct ArchiveWriter {
    disk: Arc<dyn Disk>,
    name: String,
    id: ArchiveId,
    codec: Codec,
    part_size: u64,
    /// How many files were made.
    parts: u32,
    file: Option<Box<dyn DiskFile>>,
    offset: u64,
    size: u64,
    chunks: u64,
    pending: Vec<u8>,
}

impl ArchiveWriter {
    /// Encrypts if the disk has a key. It never replaces a file.
    pub fn create(disk: Arc<dyn Disk>, name: &str, part_size: u64) -> io::Result<Self> {
        let (codec, pending) = (Codec::new(disk.key().cloned()), vec![0; CHUNK_PREFIX]);
        let (name, id) = (name.to_owned(), random()?);
        let mut writer =
            Self { disk, name, id, codec, part_size, parts: 0, file: None, offset: 0, size: 0, chunks: 0, pending };
        writer.start_part()?;
        Ok(writer)
    }

    /// Makes the archive durable, and returns the number of its files and their size.
    pub fn finish(mut self) -> io::Result<(u32, u64)> {
        self.write_chunk(END)?;
        self.disk.sync_directory()?;
        Ok((std::mem::take(&mut self.parts), self.size))
    }

    fn start_part(&mut self) -> io::Result<()> {
        let name = part_name(&self.name, self.parts + 1);
        if unless_gone(self.disk.open(&name))?.is_some() {
            return Err(io::Error::new(io::ErrorKind::AlreadyExists, format!("{name} exists already")));
        }
        self.file = Some(self.disk.create(&name)?);
        (self.parts, self.offset) = (self.parts + 1, 0);
        let key = self.disk.key().map(Key::id).unwrap_or_default();
        let fields = [&VERSION.to_le_bytes()[..], &self.parts.to_le_bytes(), &self.id, &key].concat();
        self.append(&[&MAGIC[..], &crc32fast::hash(&fields).to_le_bytes(), &fields].concat())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file().write_at(self.offset, bytes)?;
        self.offset += bytes.len() as u64;
        self.size += bytes.len() as u64;
        Ok(())
    }

    fn file(&self) -> &dyn DiskFile {
        self.file.as_deref().expect("a part is started with the archive")
    }

    fn write_chunk(&mut self, next: u8) -> io::Result<()> {
        self.pending[..8].copy_from_slice(&self.chunks.to_le_bytes());
        self.pending[8] = next;
        self.append(&self.codec.seal_with_size(&self.pending, &self.id)?)?;
        self.chunks += 1;
        self.pending.truncate(CHUNK_PREFIX);
        // Syncing as it goes keeps a slow stick from filling the page cache, and the progress shown true.
        if next != MORE || self.chunks.is_multiple_of(64) {
            self.file().sync()?;
        }
        if next == NEXT_PART { self.start_part() } else { Ok(()) }
    }
}

impl Write for ArchiveWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() == CHUNK_SIZE {
            self.write_chunk(if self.offset >= self.part_size { NEXT_PART } else { MORE })?;
        }
        self.pending.write(&bytes[..bytes.len().min(CHUNK_SIZE - self.pending.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for ArchiveWriter {
    fn drop(&mut self) {
        (1..=self.parts).for_each(|part| drop(self.disk.remove(&part_name(&self.name, part))));
    }
}

/// Checks each chunk before it hands out any of its bytes, and ends only where the writer finished.
pub struct ArchiveReader {
    disk: Arc<dyn Disk>,
    name: String,
    header: Header,
    codec: Codec,
    file: Box<dyn DiskFile>,
    offset: u64,
    bytes_read: u64,
    chunks: u64,
    next: u8,
    raw: Vec<u8>,
    consumed: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct Header {
    part: u32,
    id: ArchiveId,
    key: KeyId,
}

fn open_part(disk: &dyn Disk, name: &str) -> io::Result<(Box<dyn DiskFile>, Header)> {
    let file = unless_gone(disk.open(name))?.ok_or_else(|| invalid(format!("{name} is missing")))?;
    let mut bytes = [0; HEADER_SIZE];
    let checked = unless_gone(file.read_at(0, &mut bytes))?.and_then(|()| bytes.strip_prefix(MAGIC));
    let checked = checked.ok_or_else(|| invalid(format!("{name} is not an export of weir")))?;
    let fields = verified(checked).map_err(|_| invalid(format!("the start of {name} is damaged")))?;
    let (version, part, id, key) = postcard::from_bytes(fields).map_err(io::Error::other)?;
    match u32::from_le_bytes(version) {
        VERSION => Ok((file, Header { part: u32::from_le_bytes(part), id, key })),
        found => Err(invalid(format!("{name} has export format {found}, and this version of weir reads {VERSION}"))),
    }
}

impl ArchiveReader {
    /// An encrypted archive needs a disk with its key.
    pub fn open(disk: Arc<dyn Disk>, name: &str) -> io::Result<Self> {
        let (file, header) = open_part(&*disk, name)?;
        if header.part != 1 {
            return Err(invalid(format!("{name} is part {} of an export; name the first", header.part)));
        }
        let key = match disk.key() {
            _ if header.key == KeyId::default() => None,
            Some(key) if key.id() == header.key => Some(key.clone()),
            Some(_) => return Err(invalid(format!("{name} is encrypted with another key"))),
            None => return Err(invalid(format!("{name} is encrypted, and no key file was given"))),
        };
        let (name, codec, offset, raw) = (name.to_owned(), Codec::new(key), HEADER_SIZE as u64, Vec::new());
        Ok(Self { disk, name, header, codec, file, offset, bytes_read: 0, chunks: 0, next: MORE, raw, consumed: 0 })
    }

    pub fn id(&self) -> ArchiveId {
        self.header.id
    }

    pub fn is_encrypted(&self) -> bool {
        self.header.key != KeyId::default()
    }

    /// The size of the files that are there.
    pub fn size(&self) -> u64 {
        (1..).map_while(|part| self.disk.open(&part_name(&self.name, part)).and_then(|file| file.size()).ok()).sum()
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        if self.next == NEXT_PART {
            let expected = Header { part: self.header.part + 1, ..self.header };
            let name = part_name(&self.name, expected.part);
            let (file, header) = open_part(&*self.disk, &name)?;
            if header != expected {
                return Err(invalid(format!("{name} is not part {} of this export", expected.part)));
            }
            (self.file, self.header, self.offset, self.next) = (file, header, HEADER_SIZE as u64, MORE);
        }
        let name = part_name(&self.name, self.header.part);
        let damaged = || invalid(format!("{name} is damaged after byte {}", self.offset));
        let size = self.unseal().map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => invalid(format!("{name} is cut short: it was not written or copied whole")),
            io::ErrorKind::InvalidData => damaged(),
            _ => error,
        });
        let (size, raw) = size?;
        match raw.split_first_chunk::<CHUNK_PREFIX>() {
            Some(([number @ .., next], _)) if u64::from_le_bytes(*number) == self.chunks => self.next = *next,
            _ => return Err(damaged()),
        }
        (self.raw, self.consumed) = (raw, CHUNK_PREFIX);
        self.chunks += 1;
        self.offset += size;
        self.bytes_read += size;
        Ok(())
    }

    /// The next chunk's size in the file, and its bytes.
    fn unseal(&self) -> io::Result<(u64, Vec<u8>)> {
        let size = crate::codec::size_at(&*self.file, self.offset)?;
        let (mut chunk, mut raw) = (vec![0; size as usize], Vec::new());
        self.file.read_at(self.offset + 4, &mut chunk)?;
        self.codec.unseal(&mut chunk, &self.header.id, false, &mut raw)?;
        Ok((4 + size, raw))
    }
}

impl BufRead for ArchiveReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.raw.len() && self.next != END {
            self.read_chunk()?;
        }
        Ok(&self.raw[self.consumed..])
    }

    fn consume(&mut self, amount: usize) {
        self.consumed += amount;
    }
}

impl Read for ArchiveReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?.read(buffer).inspect(|&count| self.consume(count))
    }
}
