//! The compression that the protocol calls GZIP. A packet is one or more chunks, each of them
//! `SYNC`, its plain length, its packed length, a zlib stream, and a byte that says whether another follows.

use std::io::{self, Read};

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

use crate::decode::{read_array, read_length, read_onto};
use crate::{BUFFER_SIZE, invalid};

const MARKER: [u8; 4] = *b"SYNC";
/// NiFi and MiNiFi write at most 64 KiB.
const LARGEST_CHUNK: usize = 1024 * 1024;

pub struct Packer(Compress);

impl Packer {
    pub fn new() -> Self {
        Self(Compress::new(Compression::fast(), true))
    }

    /// Appends `plain`, a part of one packet, to `out`.
    pub fn pack(&mut self, plain: &[u8], ends_packet: bool, out: &mut Vec<u8>) -> io::Result<()> {
        let mut chunks = plain.chunks(BUFFER_SIZE).peekable();
        while let Some(chunk) = chunks.next() {
            out.extend(MARKER);
            out.extend((chunk.len() as u32).to_be_bytes());
            out.extend([0; 4]);
            let start = out.len();
            out.resize(start + chunk.len() + chunk.len() / 4 + 128, 0);
            self.0.reset();
            if self.0.compress(chunk, &mut out[start..], FlushCompress::Finish)? != Status::StreamEnd {
                return Err(io::Error::other("a chunk could not be compressed"));
            }
            let packed = self.0.total_out() as u32;
            out.truncate(start + packed as usize);
            out[start - 4..start].copy_from_slice(&packed.to_be_bytes());
            out.push(u8::from(chunks.peek().is_some() || !ends_packet));
        }
        Ok(())
    }
}

pub struct Unpacker {
    zlib: Decompress,
    packed: Vec<u8>,
    plain: Vec<u8>,
    position: usize,
    has_more: bool,
}

impl Unpacker {
    pub fn new() -> Self {
        Self { zlib: Decompress::new(true), packed: Vec::new(), plain: Vec::new(), position: 0, has_more: true }
    }

    /// Reads from the current packet, and gives nothing at its end.
    pub fn read(&mut self, source: &mut dyn Read, buffer: &mut [u8]) -> io::Result<usize> {
        while self.position == self.plain.len() && self.has_more {
            self.next_chunk(source)?;
        }
        let count = (&self.plain[self.position..]).read(buffer)?;
        self.position += count;
        Ok(count)
    }

    pub fn end_packet(&mut self, source: &mut dyn Read) -> io::Result<()> {
        if self.read(source, &mut [0])? > 0 {
            return Err(invalid("a compressed packet is longer than it says"));
        }
        self.has_more = true;
        Ok(())
    }

    fn next_chunk(&mut self, source: &mut dyn Read) -> io::Result<()> {
        if read_array(source)? != MARKER {
            return Err(invalid("a compressed chunk does not start with SYNC"));
        }
        let plain = read_length(source, LARGEST_CHUNK, "the size of a chunk")?;
        let packed = read_length(source, LARGEST_CHUNK, "the compressed size of a chunk")?;
        self.packed.clear();
        read_onto(source, packed, &mut self.packed)?;
        self.plain.resize(plain, 0);
        self.position = 0;
        self.zlib.reset(true);
        let status = self.zlib.decompress(&self.packed, &mut self.plain, FlushDecompress::Finish);
        if !matches!(status, Ok(Status::StreamEnd)) || self.zlib.total_out() != plain as u64 {
            return Err(invalid("a compressed chunk is damaged"));
        }
        self.has_more = read_array(source)? != [0];
        Ok(())
    }
}
