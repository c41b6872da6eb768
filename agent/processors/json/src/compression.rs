//! Compresses what an encoder writes.

use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_compression::{Compressor, Format};
use weir_record::{Encoder, Record, Schema};

/// Compressors are slow to call for each record.
const PIECE: usize = 32 * 1024;

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    /// Plain text.
    #[choice(name = "none")]
    None,
    /// The media type is `application/gzip`.
    #[choice(name = "gzip")]
    Gzip,
    /// The media type is `application/x-bzip2`.
    #[choice(name = "bzip2")]
    Bzip2,
    /// The media type is `application/x-xz`. Each output takes about 10 MB of memory while it is written.
    #[choice(name = "xz-lzma2", alias = "xz")]
    Xz,
    /// The stream of the library snappy-java. The media type is `application/x-snappy`.
    #[choice(name = "snappy")]
    Snappy,
    /// Snappy's own framing. The media type is `application/x-snappy-framed`.
    #[choice(name = "snappy framed")]
    SnappyFramed,
    /// The media type is `application/zstd`.
    #[choice(name = "zstd")]
    Zstd,
}

pub struct Compressed<E> {
    inner: E,
    plain: Vec<u8>,
    compressor: Compressor,
}

impl<E> Compressed<E> {
    pub fn new(inner: E, format: Compression, level: u32) -> Self {
        let format = match format {
            Compression::Gzip | Compression::None => Format::Gzip,
            Compression::Bzip2 => Format::Bzip2,
            Compression::Xz => Format::Xz,
            Compression::Snappy => Format::Snappy,
            Compression::SnappyFramed => Format::SnappyFramed,
            Compression::Zstd => Format::Zstd,
        };
        Self { inner, plain: Vec::new(), compressor: Compressor::new(format, level) }
    }

    fn compress(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.compressor.write(&self.plain, out)?;
        self.plain.clear();
        Ok(())
    }
}

impl<E: Encoder> Encoder for Compressed<E> {
    const NEEDS_SCHEMA: bool = E::NEEDS_SCHEMA;

    fn mime_type(&self) -> &str {
        self.compressor.format().media_type()
    }

    fn set_lone(&mut self, is_lone: bool) {
        self.inner.set_lone(is_lone);
    }

    fn begin(&mut self, schema: &Arc<Schema>, item: &dyn Subject, _: &mut Vec<u8>) -> Result<()> {
        self.inner.begin(schema, item, &mut self.plain)
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        self.inner.write(record, &mut self.plain)?;
        if self.plain.len() >= PIECE {
            self.compress(out)?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.inner.finish(&mut self.plain)?;
        self.compress(out)?;
        self.compressor.finish(out)?;
        // Many small sets may be open at once.
        self.compressor.release();
        self.plain.shrink_to(2 * PIECE);
        Ok(())
    }
}
