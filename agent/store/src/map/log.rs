//! A copy of a map's records that can be read anywhere: the newest in memory, the rest in a scratch file.
//!
//! The file never outlives the process, so it carries no version. It is encrypted if the store is.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::{Blobs, format};

const PAGE: usize = 4096;
const PAGES_IN_MEMORY: usize = 256;
const CONTEXT: &[u8] = b"map";

pub struct Log {
    blobs: Blobs,
    file: Option<File>,
    /// The number of the oldest page.
    first: u64,
    /// Where the older pages are in the file. The newer ones follow in `in_memory`.
    on_disk: VecDeque<u64>,
    in_memory: VecDeque<Vec<u8>>,
    free: Vec<u64>,
    /// That of a page in the file.
    stored_size: usize,
    /// The page that was last read from the file, and its number.
    last_read: (Option<u64>, Vec<u8>),
    pub end: u64,
}

impl Log {
    pub fn new(blobs: Blobs) -> Self {
        let (file, first, on_disk, in_memory, free, stored_size, last_read, end) = Default::default();
        Self { blobs, file, first, on_disk, in_memory, free, stored_size, last_read, end }
    }

    pub fn append(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let used = (self.end % PAGE as u64) as usize;
            if used == 0 {
                self.in_memory.push_back(Vec::with_capacity(PAGE));
            }
            let (part, rest) = bytes.split_at(bytes.len().min(PAGE - used));
            self.in_memory.back_mut().expect("the last page is in memory").extend_from_slice(part);
            (bytes, self.end) = (rest, self.end + part.len() as u64);
        }
    }

    pub fn read(&mut self, mut offset: u64, mut into: &mut [u8]) -> io::Result<()> {
        while !into.is_empty() {
            let page = &self.page(offset / PAGE as u64)?[(offset % PAGE as u64) as usize..];
            let size = into.len().min(page.len());
            into[..size].copy_from_slice(&page[..size]);
            (into, offset) = (&mut into[size..], offset + size as u64);
        }
        Ok(())
    }

    fn page(&mut self, number: u64) -> io::Result<&[u8]> {
        let index = (number - self.first) as usize;
        let (Some(&at), Some(file)) = (self.on_disk.get(index), &self.file) else {
            return Ok(&self.in_memory[index - self.on_disk.len()]);
        };
        let (cached, bytes) = &mut self.last_read;
        if cached.take() != Some(number) {
            bytes.resize(self.stored_size, 0);
            file.read_exact_at(bytes, at)?;
            if let Some(key) = self.blobs.0.disk.key() {
                let plain = key.decrypt(CONTEXT, bytes).ok_or_else(format::damaged)?;
                *bytes = plain.to_vec();
            }
        }
        *cached = Some(number);
        Ok(bytes)
    }

    /// Lets go of all before `offset`.
    pub fn forget(&mut self, offset: u64) {
        while self.first < offset / PAGE as u64 {
            match self.on_disk.pop_front() {
                Some(at) => self.free.push(at),
                None => drop(self.in_memory.pop_front()),
            }
            self.first += 1;
        }
        if self.on_disk.is_empty() {
            self.file = None;
            self.free.clear();
        }
    }

    /// Moves older pages to the file. After an error they are still in memory.
    pub fn spill(&mut self) -> io::Result<()> {
        while self.in_memory.len() > PAGES_IN_MEMORY {
            let file = match &self.file {
                Some(file) => file,
                None => self.file.insert(self.blobs.scratch_file()?),
            };
            let mut page = self.in_memory[0].clone();
            if let Some(key) = self.blobs.0.disk.key() {
                key.encrypt(CONTEXT, &mut page, 0)?;
            }
            self.stored_size = page.len();
            let at = self.free.last().copied().unwrap_or(self.on_disk.len() as u64 * page.len() as u64);
            file.write_all_at(&page, at)?;
            self.free.pop();
            self.on_disk.push_back(at);
            self.in_memory.pop_front();
        }
        Ok(())
    }
}
