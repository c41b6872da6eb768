//! Content: shared bytes while it is small, a file in the store once it is large.

use std::any::Any;
use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, Cursor, Read, Seek, Write};
use std::sync::Arc;

use bytes::Bytes;

use crate::SharedMap;
use crate::shared_map::Commons;

/// Content above this size lives in a file and is never whole in memory.
pub const LARGE_CONTENT: usize = 512 * 1024;

/// Immutable content. Cloning shares it.
#[derive(Clone)]
pub enum Content {
    Memory(Bytes),
    Large(Arc<dyn LargeContent>),
}

/// Content in a file. The engine implements this.
pub trait LargeContent: Any + Send + Sync {
    fn size(&self) -> u64;
    fn open(&self) -> io::Result<Box<dyn Seekable>>;
}

/// Reads content from any position.
pub trait Seekable: BufRead + Seek + Send {}

impl<T: BufRead + Seek + Send> Seekable for T {}

/// Where large content is written. The engine implements this.
pub trait Spool: Send + Sync {
    fn create(&self) -> io::Result<Box<dyn SpoolFile>>;
    fn scratch_file(&self) -> io::Result<File>;
}

pub trait SpoolFile: Write + Send {
    fn finish(self: Box<Self>) -> io::Result<Arc<dyn LargeContent>>;
}

impl Content {
    pub fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Large(file) => file.size(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn reader(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(self.seekable()?)
    }

    /// For formats with an index. Large content is unpacked 256 KiB at a time, so a far jump costs that much.
    pub fn seekable(&self) -> io::Result<Box<dyn Seekable>> {
        match self {
            Self::Memory(bytes) => Ok(Box::new(Cursor::new(bytes.clone()))),
            Self::Large(file) => file.open(),
        }
    }
}

impl From<Bytes> for Content {
    fn from(bytes: Bytes) -> Self {
        Self::Memory(bytes)
    }
}

impl From<Vec<u8>> for Content {
    fn from(mut bytes: Vec<u8>) -> Self {
        // Queues are limited by the length of what they hold, so spare capacity would go uncounted.
        bytes.shrink_to_fit();
        Self::Memory(bytes.into())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Content({} bytes)", self.len())
    }
}

/// Makes content of any size. Get it from [`Setup::contents`](crate::Setup::contents); it may go to any thread.
#[derive(Clone, Default)]
pub struct Contents {
    /// Absent while a flow is only being checked.
    spool: Option<Arc<dyn Spool>>,
    commons: Option<Arc<dyn Commons>>,
}

impl Contents {
    pub fn new(spool: Arc<dyn Spool>) -> Self {
        Self { spool: Some(spool), commons: None }
    }

    #[doc(hidden)]
    pub fn with_commons(self, commons: Arc<dyn Commons>) -> Self {
        Self { commons: Some(commons), ..self }
    }

    /// The agent's durable map of this name, which is empty at first. There is none while a flow is only checked.
    pub fn shared_map(&self, name: &str) -> crate::Result<Arc<dyn SharedMap>> {
        self.commons.as_ref().ok_or_else(no_store)?.map(name)
    }

    /// The services of the running flow that provide a `T`.
    pub fn services<T: Send + Sync + 'static>(&self) -> impl Iterator<Item = Arc<T>> {
        self.commons.iter().flat_map(|commons| commons.services()).filter_map(|service| service.downcast().ok())
    }

    pub fn writer(&self) -> ContentWriter {
        self.writer_for(0)
    }

    /// A writer for about `size` bytes, which then never has to grow.
    pub fn writer_for(&self, size: u64) -> ContentWriter {
        let capacity = size.min(LARGE_CONTENT as u64) as usize;
        ContentWriter { spool: self.spool.clone(), memory: Vec::with_capacity(capacity), file: None, len: 0 }
    }

    /// A file in the data directory for what can be made again, such as an index. It has no name, is gone once it is
    /// closed, and does not count against the quota.
    pub fn scratch_file(&self) -> io::Result<File> {
        self.spool.as_ref().ok_or_else(no_store)?.scratch_file()
    }

    /// Streams all of `source` into new content.
    pub fn copy(&self, mut source: impl Read) -> io::Result<Content> {
        let mut writer = self.writer();
        io::copy(&mut source, &mut writer)?;
        writer.finish()
    }
}

fn no_store() -> io::Error {
    io::Error::other("no store is open")
}

/// Collects content in memory, and moves to a file past [`LARGE_CONTENT`]. From then on a write may block.
pub struct ContentWriter {
    spool: Option<Arc<dyn Spool>>,
    memory: Vec<u8>,
    file: Option<Box<dyn SpoolFile>>,
    len: u64,
}

impl ContentWriter {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn finish(self) -> io::Result<Content> {
        match self.file {
            Some(file) => file.finish().map(Content::Large),
            None => Ok(self.memory.into()),
        }
    }

    #[cold]
    fn write_to_file(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            empty => {
                let spool = self.spool.as_ref().ok_or_else(no_store)?;
                let file = empty.insert(spool.create()?);
                file.write_all(&std::mem::take(&mut self.memory))?;
                file
            }
        };
        file.write_all(bytes)
    }
}

impl Write for ContentWriter {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.len += bytes.len() as u64;
        if self.len > LARGE_CONTENT as u64 {
            return self.write_to_file(bytes);
        }
        self.memory.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
