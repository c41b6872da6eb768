//! Java's two streams of Snappy blocks. In both a block stands behind its length, in four big-endian bytes.
//! snappy-java starts with a header, and Hadoop puts before each run of blocks the size that it expands to.

use std::io::{self, BufRead, Cursor, Read, Write};

use crate::Format;

/// A mark, the version, and the oldest version that can read it.
const JAVA_HEADER: &[u8; 16] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const WRITTEN_BLOCK: usize = 64 * 1024;
const LARGEST_BLOCK: usize = 8 * 1024 * 1024;

pub struct BlockWriter {
    is_hadoop: bool,
    out: Vec<u8>,
}

impl BlockWriter {
    pub fn new(format: Format) -> Self {
        let is_hadoop = format == Format::SnappyHadoop;
        Self { is_hadoop, out: if is_hadoop { Vec::new() } else { JAVA_HEADER.to_vec() } }
    }

    pub fn get_mut(&mut self) -> &mut Vec<u8> {
        &mut self.out
    }
}

impl Write for BlockWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(WRITTEN_BLOCK)];
        let block = snap::raw::Encoder::new().compress_vec(bytes)?;
        if self.is_hadoop {
            self.out.extend((bytes.len() as u32).to_be_bytes());
        }
        self.out.extend((block.len() as u32).to_be_bytes());
        self.out.extend(block);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct BlockReader<R> {
    source: R,
    is_hadoop: bool,
    left_in_run: usize,
    block: Vec<u8>,
    plain: Cursor<Vec<u8>>,
}

impl<R: BufRead> BlockReader<R> {
    pub fn new(source: R, format: Format) -> io::Result<Self> {
        let is_hadoop = format == Format::SnappyHadoop;
        let mut reader = Self { source, is_hadoop, left_in_run: 0, block: Vec::new(), plain: Cursor::default() };
        if !is_hadoop && !reader.array::<16>()?.starts_with(&JAVA_HEADER[..8]) {
            return Err(io::Error::other("the header of snappy-java is missing"));
        }
        Ok(reader)
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.source.read_exact(&mut bytes).map(|()| bytes)
    }

    fn advance(&mut self) -> io::Result<()> {
        let word = self.array::<4>()?;
        let length = u32::from_be_bytes(word) as usize;
        if self.is_hadoop && self.left_in_run == 0 {
            self.left_in_run = length;
            return Ok(());
        }
        if !self.is_hadoop && JAVA_HEADER.starts_with(&word) {
            return self.array::<12>().map(drop);
        }
        let limited =
            |size| (size <= LARGEST_BLOCK).then_some(size).ok_or_else(|| io::Error::other("a block is over 8 MiB"));
        self.block.resize(limited(length)?, 0);
        self.source.read_exact(&mut self.block)?;
        let size = limited(snap::raw::decompress_len(&self.block)?)?;
        self.plain.get_mut().resize(size, 0);
        snap::raw::Decoder::new().decompress(&self.block, self.plain.get_mut())?;
        self.plain.set_position(0);
        self.left_in_run = self.left_in_run.saturating_sub(size);
        Ok(())
    }
}

impl<R: BufRead> Read for BlockReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.plain.fill_buf()?.is_empty() && (self.left_in_run > 0 || !self.source.fill_buf()?.is_empty()) {
            self.advance()?;
        }
        self.plain.read(buffer)
    }
}
