//! Compresses what an encoder writes.

use std::io::{self, Write};
use std::sync::Arc;

use bzip2::write::BzEncoder;
use flate2::write::GzEncoder;
use lzma_rust2::{XzOptions, XzWriter};
use snap::write::FrameEncoder;
use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Encoder, Record, Schema};

/// Compressors are slow to call for each record.
const PIECE: usize = 32 * 1024;
/// The highest levels would otherwise take more memory than a gateway has.
const XZ_WINDOW: u32 = 1024 * 1024;
/// A mark, the version, and the oldest version that can read it.
const JAVA_SNAPPY_HEADER: &[u8] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";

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

trait Compressor: Write + Send {
    fn output(&mut self) -> &mut Vec<u8>;
    fn end(self: Box<Self>) -> io::Result<Vec<u8>>;
}

macro_rules! compressor {
    ($($type:ty: $output:ident, $end:expr;)+) => {$(
        impl Compressor for $type {
            fn output(&mut self) -> &mut Vec<u8> {
                self.$output()
            }

            fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
                $end(*self)
            }
        }
    )+};
}

compressor! {
    GzEncoder<Vec<u8>>: get_mut, Self::finish;
    BzEncoder<Vec<u8>>: get_mut, Self::finish;
    XzWriter<Vec<u8>>: inner_mut, Self::finish;
    FrameEncoder<Vec<u8>>: get_mut, |it: Self| it.into_inner().map_err(|error| error.into_error());
    zstd::Encoder<'static, Vec<u8>>: get_mut, Self::finish;
}

/// After its header, each block stands behind its length.
struct JavaSnappy(Vec<u8>);

impl Write for JavaSnappy {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let block = snap::raw::Encoder::new().compress_vec(bytes)?;
        self.0.extend((block.len() as u32).to_be_bytes());
        self.0.extend(block);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Compressor for JavaSnappy {
    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }

    fn end(self: Box<Self>) -> io::Result<Vec<u8>> {
        Ok(self.0)
    }
}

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
            (None, Compression::Bzip2) => {
                Box::new(BzEncoder::new(Vec::new(), bzip2::Compression::new(self.level.max(1))))
            }
            (None, Compression::Xz) => {
                let mut options = XzOptions::with_preset(self.level);
                options.lzma_options.dict_size = options.lzma_options.dict_size.min(XZ_WINDOW);
                Box::new(XzWriter::new(Vec::new(), options)?)
            }
            (None, Compression::Snappy) => Box::new(JavaSnappy(JAVA_SNAPPY_HEADER.to_vec())),
            (None, Compression::SnappyFramed) => Box::new(FrameEncoder::new(Vec::new())),
            (None, Compression::Gzip | Compression::None) => {
                Box::new(GzEncoder::new(Vec::new(), flate2::Compression::new(self.level)))
            }
        };
        compressor.write_all(&self.plain)?;
        self.plain.clear();
        Ok(compressor)
    }
}

impl<E: Encoder> Encoder for Compressed<E> {
    const NEEDS_SCHEMA: bool = E::NEEDS_SCHEMA;

    fn mime_type(&self) -> &str {
        match self.format {
            Compression::Gzip | Compression::None => "application/gzip",
            Compression::Bzip2 => "application/x-bzip2",
            Compression::Xz => "application/x-xz",
            Compression::Snappy => "application/x-snappy",
            Compression::SnappyFramed => "application/x-snappy-framed",
            Compression::Zstd => "application/zstd",
        }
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
