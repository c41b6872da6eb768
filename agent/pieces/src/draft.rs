use std::io::{self, Write};

use weir_api::{ContentWriter, Contents, Item, Result};

use crate::Reader;

const BUFFER: usize = 32 * 1024;

/// Content being written. Keep one and use it for item after item.
pub struct Draft {
    contents: Contents,
    buffer: Vec<u8>,
    /// Takes all of the content once that has outgrown the buffer.
    overflow: Option<ContentWriter>,
}

impl Draft {
    pub fn new(contents: Contents) -> Self {
        Self { contents, buffer: Vec::new(), overflow: None }
    }

    /// Forgets what a failed item left behind.
    #[inline]
    pub fn clear(&mut self) {
        self.buffer.clear();
        self.overflow = None;
    }

    #[inline]
    pub fn len(&self) -> u64 {
        self.buffer.len() as u64 + self.overflow.as_ref().map_or(0, ContentWriter::len)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.write_all(bytes)?)
    }

    /// Appends the next `most` bytes of `reader`, or all that are left.
    pub fn copy(&mut self, reader: &mut Reader<'_>, most: u64) -> Result<()> {
        reader.pieces(most, |piece| self.push(piece))
    }

    /// Makes this the content of `item`, and starts afresh.
    #[inline]
    pub fn finish(&mut self, item: &mut Item) -> Result<()> {
        match self.overflow.take() {
            None => item.set_bytes(&self.buffer),
            Some(mut writer) => {
                writer.write_all(&self.buffer)?;
                item.set_content(writer.finish()?);
            }
        }
        self.buffer.clear();
        Ok(())
    }

    #[cold]
    fn overflow(&mut self, bytes: &[u8]) -> io::Result<()> {
        let writer = self.overflow.get_or_insert_with(|| self.contents.writer());
        writer.write_all(&self.buffer)?;
        self.buffer.clear();
        writer.write_all(bytes)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.buffer.len() + bytes.len() > BUFFER {
            return self.overflow(bytes);
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
