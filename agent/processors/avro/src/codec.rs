//! The compression of blocks.

use std::io::{self, Read, Write};

use lzma_rust2::{XzOptions, XzReader, XzWriter};
use weir_api::prelude::*;
use weir_record::avro::container::{Header, MAX_BLOCK_SIZE};

/// A block ends with the record that takes it past this.
const BLOCK_SIZE: usize = 64 * 1024;
/// Enough for the largest of xz's presets.
const XZ_MEMORY_KIB: u32 = 80 * 1024;

#[derive(Choice, Clone, Copy, Default, PartialEq, Eq)]
pub enum Codec {
    /// None.
    #[default]
    #[choice(name = "NONE", alias = "null")]
    Null,
    /// Deflate, which every reader knows.
    #[choice(name = "DEFLATE")]
    Deflate,
    /// Snappy.
    #[choice(name = "SNAPPY")]
    Snappy,
    /// bzip2.
    #[choice(name = "BZIP2")]
    Bzip2,
    /// xz, which is what NiFi writes for `LZO`.
    #[choice(name = "LZO", alias = "XZ")]
    Xz,
    /// Zstandard.
    #[choice(name = "ZSTANDARD", alias = "zstd")]
    Zstandard,
}

impl Codec {
    pub fn named(name: &str) -> Result<Self> {
        let all = [Self::Null, Self::Deflate, Self::Snappy, Self::Bzip2, Self::Xz, Self::Zstandard];
        let found = all.into_iter().find(|codec| codec.name_in_header() == name);
        found.ok_or_else(|| Error::invalid(format!("the Avro codec {name:?} is not known")))
    }

    pub fn name_in_header(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Deflate => "deflate",
            Self::Snappy => "snappy",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Zstandard => "zstandard",
        }
    }

    /// Replaces `raw`, and may spoil `packed`.
    pub fn unpack(self, packed: &mut Vec<u8>, raw: &mut Vec<u8>) -> Result<()> {
        raw.clear();
        let mut drain = |reader: &mut dyn Read| reader.take(MAX_BLOCK_SIZE as u64 + 1).read_to_end(raw);
        let size = match self {
            Self::Null => {
                std::mem::swap(packed, raw);
                return Ok(());
            }
            Self::Deflate => drain(&mut flate2::bufread::DeflateDecoder::new(&packed[..])),
            Self::Bzip2 => drain(&mut bzip2::bufread::BzDecoder::new(&packed[..])),
            Self::Xz => drain(&mut XzReader::new_mem_limit(&packed[..], false, XZ_MEMORY_KIB)),
            Self::Zstandard => zstd::Decoder::with_buffer(&packed[..]).and_then(|mut reader| drain(&mut reader)),
            Self::Snappy => unpack_snappy(packed, raw),
        };
        if size.or_invalid(format_args!("a block's {} data is damaged", self.name_in_header()))? > MAX_BLOCK_SIZE {
            return Err(Error::invalid(format!("a block unpacks to more than {} MiB", MAX_BLOCK_SIZE >> 20)));
        }
        Ok(())
    }

    fn pack<'a>(self, raw: &'a [u8], packed: &'a mut Vec<u8>) -> io::Result<&'a [u8]> {
        packed.clear();
        match self {
            Self::Null => return Ok(raw),
            Self::Deflate => drop(flate2::bufread::DeflateEncoder::new(raw, Default::default()).read_to_end(packed)?),
            // The smallest window, 100 kB, holds a block.
            Self::Bzip2 => drop(bzip2::bufread::BzEncoder::new(raw, bzip2::Compression::fast()).read_to_end(packed)?),
            Self::Xz => {
                let mut options = XzOptions::with_preset(6);
                options.lzma_options.dict_size = 2 * BLOCK_SIZE as u32;
                let mut writer = XzWriter::new(&mut *packed, options)?;
                writer.write_all(raw)?;
                writer.finish()?;
            }
            Self::Zstandard => *packed = zstd::bulk::compress(raw, zstd::DEFAULT_COMPRESSION_LEVEL)?,
            Self::Snappy => {
                packed.resize(snap::raw::max_compress_len(raw.len()), 0);
                let size = snap::raw::Encoder::new().compress(raw, packed)?;
                packed.truncate(size);
                packed.extend(crc32fast::hash(raw).to_be_bytes());
            }
        }
        Ok(packed)
    }
}

/// Returns the size, and unpacks nothing if that is too large.
fn unpack_snappy(packed: &[u8], raw: &mut Vec<u8>) -> io::Result<usize> {
    let (packed, checksum) = packed.split_last_chunk().ok_or(io::ErrorKind::UnexpectedEof)?;
    let size = snap::raw::decompress_len(packed)?;
    if size <= MAX_BLOCK_SIZE {
        raw.resize(size, 0);
        snap::raw::Decoder::new().decompress(packed, raw)?;
        if crc32fast::hash(raw) != u32::from_be_bytes(*checksum) {
            return Err(io::Error::other("its checksum is wrong"));
        }
    }
    Ok(size)
}

/// Gathers encoded records into the blocks of a file.
#[derive(Default)]
pub struct Blocks {
    header: Header,
    codec: Codec,
    raw: Vec<u8>,
    count: u64,
    packed: Vec<u8>,
}

impl Blocks {
    pub fn begin(&mut self, header: Header, out: &mut Vec<u8>) -> Result<()> {
        header.write(out);
        self.raw.clear();
        (self.codec, self.count, self.header) = (Codec::named(header.codec())?, 0, header);
        Ok(())
    }

    /// `encode` appends one record.
    #[inline]
    pub fn add(&mut self, out: &mut Vec<u8>, encode: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        encode(&mut self.raw)?;
        self.count += 1;
        if self.raw.len() >= BLOCK_SIZE { self.flush(out) } else { Ok(()) }
    }

    pub fn flush(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if self.count > 0 {
            let packed = self.codec.pack(&self.raw, &mut self.packed).or_invalid("cannot compress a block")?;
            self.header.write_block(std::mem::take(&mut self.count), packed, out);
            self.raw.clear();
            [&mut self.raw, &mut self.packed].into_iter().for_each(|buffer| buffer.shrink_to(4 * BLOCK_SIZE));
        }
        Ok(())
    }
}
