use std::io::{self, BufRead, Cursor, Read, Seek, SeekFrom};

use weir_api::{Item, Result, Seekable};

/// An item's content, borrowed if it is in memory.
pub enum Reader<'a> {
    Memory(Cursor<&'a [u8]>),
    Large(Box<dyn Seekable>),
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(item: &'a Item) -> io::Result<Self> {
        Ok(match item.bytes() {
            Some(bytes) => Self::Memory(Cursor::new(bytes)),
            None => Self::Large(item.content().seekable()?),
        })
    }

    /// Visits the next `most` bytes, or all that are left, in pieces that are never empty.
    #[inline]
    pub fn pieces(&mut self, mut most: u64, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        loop {
            let available = self.fill_buf()?;
            let length = most.min(available.len() as u64) as usize;
            if length == 0 {
                return Ok(());
            }
            visit(&available[..length])?;
            self.consume(length);
            most -= length as u64;
        }
    }

    #[inline]
    fn source(&mut self) -> &mut (dyn Seekable + 'a) {
        match self {
            Self::Memory(cursor) => cursor,
            Self::Large(file) => file.as_mut(),
        }
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source().read(buffer)
    }
}

impl BufRead for Reader<'_> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.source().fill_buf()
    }

    #[inline]
    fn consume(&mut self, amount: usize) {
        self.source().consume(amount);
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.source().seek(position)
    }
}
