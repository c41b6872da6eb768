//! Compresses what an encoder writes.

use std::io::{self, Write};
use std::sync::Arc;

use flate2::write::GzEncoder;
use weir_api::Subject;
use weir_api::prelude::*;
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
    /// The media type is `application/zstd`.
    #[choice(name = "zstd")]
    Zstd,
}

trait Compressor: Write + Send {
    fn output(&mut self) -> &mut Vec<u8>;
    fn end(self: Box<Self>) -> io::Result<Vec<u8>>;
}

macro_rules! compressor {
    ($($type:ty),+) => {$(
        impl Compressor for $type {
            fn output(&mut self) -> &mut Vec<u8> {
                self.get_mut()
            }

            fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
                (*self).finish()
            }
        }
    )+};
}

compressor!(GzEncoder<Vec<u8>>, zstd::Encoder<'static, Vec<u8>>);

pub struct Compressed<E> {
    inner: E,
    format: Compression,
    level: u32,
    plain: Vec<u8>,
    /// Made with the first piece, since many small sets may be open at once.
    compressor: Option<Box<dyn Compressor>>,
}

impl<E> Compressed<E> {
    pub fn new(inner: E, format: Compression, level: u32) -> Self {
        Self { inner, format, level, plain: Vec::new(), compressor: None }
    }

    fn compress(&mut self) -> io::Result<Box<dyn Compressor>> {
        let mut compressor: Box<dyn Compressor> = match (self.compressor.take(), self.format) {
            (Some(compressor), _) => compressor,
            (None, Compression::Zstd) => Box::new(zstd::Encoder::new(Vec::new(), self.level.max(1) as i32)?),
            (None, _) => Box::new(GzEncoder::new(Vec::new(), flate2::Compression::new(self.level))),
        };
        compressor.write_all(&self.plain)?;
        self.plain.clear();
        Ok(compressor)
    }
}

impl<E: Encoder> Encoder for Compressed<E> {
    const NEEDS_SCHEMA: bool = E::NEEDS_SCHEMA;

    fn mime_type(&self) -> &str {
        if self.format == Compression::Zstd { "application/zstd" } else { "application/gzip" }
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
            let compressor = self.compress()?;
            out.append(self.compressor.insert(compressor).output());
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.inner.finish(&mut self.plain)?;
        out.append(&mut self.compress()?.end()?);
        self.plain.shrink_to(2 * PIECE);
        Ok(())
    }
}
