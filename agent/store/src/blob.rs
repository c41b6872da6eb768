//! Large contents, each in a file of its own that lives as long as a handle or a record names it.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::codec::{CHUNK_SIZE, Codec, size_at};
use crate::conversion::Leftovers;
use crate::disk::allocated;
use crate::error::{is_disk_full, unless_gone};
use crate::format::{self, FileName, HEADER_SIZE};
use crate::index::StoredBlob;
use crate::wear::Wear;
use crate::{BlobRef, Disk, DiskFile, Error, Key, KeyId};

/// What the store's owner shares with the threads that use blobs.
pub(crate) struct Shared {
    pub disk: Arc<dyn Disk>,
    pub codec: Codec,
    pub bytes_written: AtomicU64,
    pub wear: Wear,
    pub disk_full: AtomicBool,
    pub leftovers: Mutex<Leftovers>,
    table: Mutex<Table>,
}

impl Shared {
    pub fn write(&self, file: &dyn DiskFile, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.watch(file.write_at(offset, bytes))?;
        self.bytes_written.fetch_add(bytes.len() as u64, Relaxed);
        Ok(())
    }

    /// Notes a full disk.
    pub fn watch<T>(&self, result: io::Result<T>) -> io::Result<T> {
        self.disk_full.fetch_or(result.as_ref().is_err_and(is_disk_full), Relaxed);
        result
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Durability {
    #[default]
    Unsynced,
    /// A sync failed, so only reading it back tells whether it is whole.
    Doubtful,
    Lost,
    Synced,
}

#[derive(Default)]
struct Entry {
    /// Handles, live records and checkpoints of unknown fate.
    users: u32,
    file_size: u64,
    durability: Durability,
    is_damaged: bool,
}

#[derive(Default)]
struct Table {
    entries: BTreeMap<u64, Entry>,
    /// Without users when last seen, and not yet deleted.
    unused: Vec<u64>,
    last_id: u64,
    allocated: u64,
    /// Once the store is dropped, the directory may belong to another.
    closed: bool,
}

impl Table {
    fn resize(&mut self, id: u64, file_size: u64) {
        let before = std::mem::replace(&mut self.entries.entry(id).or_default().file_size, file_size);
        self.allocated = self.allocated - allocated(before) + allocated(file_size);
    }

    fn retain(&mut self, id: u64) {
        self.entries.entry(id).or_default().users += 1;
    }

    /// Whether that was the last user.
    fn release(&mut self, id: u64) -> bool {
        self.entries.get_mut(&id).is_some_and(|entry| {
            entry.users -= 1;
            entry.users == 0
        })
    }
}

/// Makes and opens the blobs of one store, from any thread.
#[derive(Clone)]
pub struct Blobs(pub(crate) Arc<Shared>);

impl Blobs {
    /// Starts a new blob. It is deleted again if the writer is dropped unfinished.
    pub fn create(&self) -> io::Result<BlobWriter> {
        let id = {
            let mut table = self.0.table.lock();
            if table.closed {
                return Err(io::Error::other("the store is closed"));
            }
            table.last_id += 1;
            table.last_id
        };
        let handle = self.handle(id);
        let file = self.0.watch(self.0.disk.create(&FileName::Blob(id).to_string()))?;
        self.0.write(&*file, 0, &format::header(&*self.0.disk))?;
        Ok(BlobWriter { handle, final_id: id, file, file_size: HEADER_SIZE, len: 0, pending: Vec::new() })
    }

    /// See [`Disk::scratch_file`].
    pub fn scratch_file(&self) -> io::Result<std::fs::File> {
        self.0.disk.scratch_file()
    }

    /// Which key the store has.
    pub fn key_id(&self) -> Option<KeyId> {
        self.0.disk.key().map(Key::id)
    }

    /// A handle on the blob of a record. Take it before the record's removal is committed.
    pub fn open(&self, reference: BlobRef) -> Blob {
        Blob { handle: Arc::new(self.handle(reference.id)), len: reference.len }
    }

    fn handle(&self, id: u64) -> Handle {
        self.0.table.lock().retain(id);
        Handle { blobs: self.clone(), id }
    }

    pub(crate) fn new(disk: Arc<dyn Disk>, leftovers: Leftovers) -> Self {
        let (codec, leftovers) = (Codec::new(disk.key().cloned()), Mutex::new(leftovers));
        let (bytes_written, wear, disk_full, table) = Default::default();
        Self(Arc::new(Shared { disk, codec, bytes_written, wear, disk_full, leftovers, table }))
    }

    /// Takes stock at the start: of the blobs that live records name, and of the files, among which may be orphans.
    pub(crate) fn adopt<'a>(&self, named: impl Iterator<Item = &'a StoredBlob>, files: &[u64], last_id: u64) {
        let mut table = self.0.table.lock();
        for blob in named {
            table.resize(blob.id, blob.file_size);
            let entry = table.entries.entry(blob.id).or_default();
            entry.users += 1;
            entry.durability = Durability::Synced;
        }
        table.unused = files.iter().copied().filter(|id| !table.entries.contains_key(id)).collect();
        table.last_id = files.iter().copied().fold(last_id, u64::max);
    }

    /// Makes the blobs and their directory entries durable.
    pub(crate) fn sync(&self, blobs: &[Blob]) -> Result<(), Error> {
        let mut synced = Vec::new();
        for blob in blobs {
            let id = blob.handle.id;
            let before = self.0.table.lock().entries[&id].durability;
            match before {
                Durability::Synced => continue,
                Durability::Lost => return Err(Error::LostBlob(blob.reference())),
                Durability::Unsynced | Durability::Doubtful => {}
            }
            let file = unless_gone(self.0.disk.open(&FileName::Blob(id).to_string()))?;
            if let Some(file) = &file {
                file.sync().inspect_err(|_| self.mark(id, Durability::Doubtful))?;
            }
            let read_back = || unless_gone(blob.reader().and_then(|mut blob| io::copy(&mut blob, &mut io::sink())));
            if file.is_none() || (before == Durability::Doubtful && read_back()?.is_none()) {
                self.mark(id, Durability::Lost);
                return Err(Error::LostBlob(blob.reference()));
            }
            self.0.wear.appended(0..self.describe(blob.reference()).file_size);
            synced.push(id);
        }
        if !synced.is_empty() {
            self.0.disk.sync_directory()?;
        }
        synced.into_iter().for_each(|id| self.mark(id, Durability::Synced));
        Ok(())
    }

    fn mark(&self, id: u64, durability: Durability) {
        self.0.table.lock().entries.entry(id).or_default().durability = durability;
    }

    pub(crate) fn describe(&self, BlobRef { id, len }: BlobRef) -> StoredBlob {
        StoredBlob { id, len, file_size: self.0.table.lock().entries.get(&id).map_or(0, |entry| entry.file_size) }
    }

    /// Whether the file is there at its full length.
    pub(crate) fn is_present(&self, blob: BlobRef) -> io::Result<bool> {
        let size = self.0.disk.open(&FileName::Blob(blob.id).to_string()).and_then(|file| file.size());
        Ok(unless_gone(size)?.is_some_and(|size| size >= self.describe(blob).file_size))
    }

    /// Counts records that came and went. What is left without users waits for [`Self::collect`].
    pub(crate) fn recount(&self, named: &[Blob], dropped: Vec<u64>) {
        let mut table = self.0.table.lock();
        named.iter().for_each(|blob| table.retain(blob.handle.id));
        for id in dropped {
            if table.release(id) {
                table.unused.push(id);
            }
        }
    }

    /// Deletes one unused blob, if there is any.
    pub(crate) fn collect(&self) -> io::Result<bool> {
        let Some(id) = self.0.table.lock().unused.pop() else { return Ok(false) };
        self.delete_if_unused(id).map(|()| true)
    }

    fn delete_if_unused(&self, id: u64) -> io::Result<()> {
        {
            let table = self.0.table.lock();
            if table.closed || table.entries.get(&id).is_some_and(|entry| entry.users > 0) {
                return Ok(());
            }
        }
        let removed = unless_gone(self.0.disk.remove(&FileName::Blob(id).to_string()));
        let mut table = self.0.table.lock();
        if removed.is_err() {
            table.unused.push(id);
        } else {
            table.resize(id, 0);
            if table.entries[&id].users == 0 {
                table.entries.remove(&id);
            }
        }
        removed.map(drop)
    }

    pub(crate) fn allocated(&self) -> u64 {
        self.0.table.lock().allocated
    }

    pub(crate) fn close(&self) {
        self.0.table.lock().closed = true;
    }
}

struct Handle {
    blobs: Blobs,
    id: u64,
}

impl Drop for Handle {
    fn drop(&mut self) {
        let last = self.blobs.0.table.lock().release(self.id);
        if last {
            // Maintenance tries again, and reports the error.
            let _ = self.blobs.delete_if_unused(self.id);
        }
    }
}

/// A finished blob. Its file stays while a clone of this, or a reader, is alive.
#[derive(Clone)]
pub struct Blob {
    handle: Arc<Handle>,
    len: u64,
}

impl Blob {
    pub fn reference(&self) -> BlobRef {
        BlobRef { id: self.handle.id, len: self.len }
    }

    /// Streams the content. An error of the kind `InvalidData` means that it is damaged for good.
    pub fn reader(&self) -> io::Result<BlobReader> {
        let (shared, name) = (&self.handle.blobs.0, FileName::Blob(self.handle.id).to_string());
        // Asked first, since the encrypted copy may take the file's place at any moment.
        let is_leftover = shared.leftovers.lock().blobs.contains_key(&self.handle.id);
        let file = self.note_damage(shared.disk.open(&name))?;
        let mut header = [0; HEADER_SIZE as usize];
        self.note_damage(file.read_at(0, &mut header))?;
        // The chunks have checksums of their own, so only the version matters.
        format::check_header(&*shared.disk, &name, &header).map_err(io::Error::other)?;
        Ok(BlobReader {
            blob: self.clone(),
            file,
            is_leftover,
            offsets: vec![HEADER_SIZE],
            position: 0,
            raw: Vec::new(),
            raw_start: 0,
        })
    }

    /// Whether a reader has found it damaged since the store was opened.
    pub fn is_damaged(&self) -> bool {
        self.handle.blobs.0.table.lock().entries[&self.handle.id].is_damaged
    }

    fn note_damage<T>(&self, result: io::Result<T>) -> io::Result<T> {
        unless_gone(result)?.ok_or_else(|| {
            self.handle.blobs.0.table.lock().entries.entry(self.handle.id).or_default().is_damaged = true;
            format::damaged()
        })
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reference().fmt(out)
    }
}

/// Ties an encrypted chunk to its blob, and to its place in the content.
fn context(id: u64, position: u64) -> Vec<u8> {
    [&b"blob"[..], &id.to_le_bytes(), &position.to_le_bytes()].concat()
}

/// Writes a blob in constant memory. It buffers by itself, and `flush` does nothing.
pub struct BlobWriter {
    handle: Handle,
    /// The id under which it will be read.
    final_id: u64,
    file: Box<dyn DiskFile>,
    file_size: u64,
    len: u64,
    pending: Vec<u8>,
}

impl BlobWriter {
    /// Ends the blob. It becomes durable with the first checkpoint that names it.
    pub fn finish(mut self) -> io::Result<Blob> {
        self.write_chunk()?;
        Ok(Blob { handle: Arc::new(self.handle), len: self.len })
    }

    pub(crate) fn in_place_of(self, id: u64) -> Self {
        Self { final_id: id, ..self }
    }

    fn write_chunk(&mut self) -> io::Result<()> {
        let shared = &self.handle.blobs.0;
        let chunk = shared.codec.seal_with_size(&self.pending, &context(self.final_id, self.len))?;
        shared.write(&*self.file, self.file_size, &chunk)?;
        self.file_size += chunk.len() as u64;
        self.len += self.pending.len() as u64;
        self.pending.clear();
        shared.table.lock().resize(self.handle.id, self.file_size);
        Ok(())
    }
}

impl Write for BlobWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() == CHUNK_SIZE {
            self.write_chunk()?;
        }
        let room = CHUNK_SIZE - self.pending.len();
        let taken = bytes.len().min(room);
        self.pending.reserve_exact(room);
        self.pending.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads a blob a chunk at a time, checking each before it hands out any of its bytes.
pub struct BlobReader {
    blob: Blob,
    file: Box<dyn DiskFile>,
    is_leftover: bool,
    /// Where the chunks start in the file, as far as is known. All but the last hold [`CHUNK_SIZE`] bytes of content.
    offsets: Vec<u64>,
    position: u64,
    raw: Vec<u8>,
    raw_start: u64,
}

impl BlobReader {
    fn read_chunk(&mut self) -> io::Result<()> {
        let index = (self.position / CHUNK_SIZE as u64) as usize;
        while self.offsets.len() <= index + 1 {
            let offset = self.offsets[self.offsets.len() - 1];
            self.offsets.push(offset + 4 + size_at(&*self.file, offset)?);
        }
        let start = self.offsets[index] + 4;
        let mut chunk = vec![0; (self.offsets[index + 1] - start) as usize];
        self.file.read_at(start, &mut chunk)?;
        self.raw_start = index as u64 * CHUNK_SIZE as u64;
        let Handle { blobs, id } = &*self.blob.handle;
        blobs.0.codec.unseal(&mut chunk, &context(*id, self.raw_start), self.is_leftover, &mut self.raw)
    }

    fn buffered(&self) -> Option<&[u8]> {
        let start = usize::try_from(self.position.checked_sub(self.raw_start)?).ok()?;
        self.raw.get(start..).filter(|rest| !rest.is_empty())
    }
}

impl BufRead for BlobReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position >= self.blob.len {
            return Ok(&[]);
        }
        let read = if self.buffered().is_none() { self.read_chunk() } else { Ok(()) };
        self.blob.note_damage(read.and_then(|()| self.buffered().ok_or_else(format::damaged)))
    }

    fn consume(&mut self, amount: usize) {
        self.position += amount as u64;
    }
}

impl Seek for BlobReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(distance) => self.blob.len.checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
