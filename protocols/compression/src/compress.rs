//! The compressors.

use std::io::{self, Write};

use bzip2::write::BzEncoder;
use flate2::write::{DeflateEncoder, ZlibEncoder};
use lzma_rust2::{LzmaWriter, XzOptions, XzWriter};
use zstd::stream::raw::{self, InBuffer, Operation, OutBuffer};

use crate::Format;
use crate::snappy::BlockWriter;

/// The highest levels would otherwise take more memory than a gateway has.
const XZ_WINDOW: u32 = 1024 * 1024;
/// The mark, the method, no flags, no time, and an unknown system.
const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF];

/// Compresses one stream after another. It takes its memory at the first write, and keeps it for gzip, deflate and
/// zstd.
pub struct Compressor {
    format: Format,
    level: u32,
    stream: Option<Box<dyn Stream>>,
}

impl Compressor {
    /// The level is from 0 to 9. Snappy and LZ4 have none.
    pub fn new(format: Format, level: u32) -> Self {
        Self { format, level, stream: None }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// Takes `bytes`, and appends to `out` whatever is ready.
    pub fn write(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let mut stream = self.take_stream()?;
        stream.write_all(bytes)?;
        out.append(self.stream.insert(stream).output());
        Ok(())
    }

    /// Appends the rest of the stream to `out`. The next write starts another.
    pub fn finish(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        self.stream = self.take_stream()?.end(out)?;
        Ok(())
    }

    /// Frees the memory, and forgets any unfinished stream.
    pub fn release(&mut self) {
        self.stream = None;
    }

    fn take_stream(&mut self) -> io::Result<Box<dyn Stream>> {
        if let Some(stream) = self.stream.take() {
            return Ok(stream);
        }
        let (out, level) = (Vec::new(), self.level);
        let xz = || {
            let mut options = XzOptions::with_preset(level);
            options.lzma_options.dict_size = options.lzma_options.dict_size.min(XZ_WINDOW);
            options
        };
        Ok(match self.format {
            Format::Gzip => {
                let deflate = DeflateEncoder::new(GZIP_HEADER.to_vec(), flate2::Compression::new(level));
                Box::new(Gzip { deflate, checksum: flate2::Crc::new() })
            }
            Format::Deflate => Box::new(ZlibEncoder::new(out, flate2::Compression::new(level))),
            Format::Bzip2 => Box::new(BzEncoder::new(out, bzip2::Compression::new(level.max(1)))),
            Format::Xz => Box::new(XzWriter::new(out, xz())?),
            Format::Lzma => Box::new(LzmaWriter::new_use_header(out, &xz().lzma_options, None)?),
            Format::Snappy | Format::SnappyHadoop => Box::new(BlockWriter::new(self.format)),
            Format::SnappyFramed => Box::new(snap::write::FrameEncoder::new(out)),
            Format::Lz4 => {
                let frame = lz4_flex::frame::FrameInfo::new().block_size(lz4_flex::frame::BlockSize::Max64KB);
                Box::new(lz4_flex::frame::FrameEncoder::with_frame_info(frame.content_checksum(true), out))
            }
            Format::Zstd => Box::new(Zstd { context: raw::Encoder::new(level.max(1) as i32)?, out }),
        })
    }
}

trait Stream: Write + Send {
    fn output(&mut self) -> &mut Vec<u8>;

    /// Returns itself if it can start another stream.
    fn end(self: Box<Self>, out: &mut Vec<u8>) -> io::Result<Option<Box<dyn Stream>>>;
}

macro_rules! single_use {
    ($($type:ty: $output:ident, $end:expr;)+) => {$(
        impl Stream for $type {
            fn output(&mut self) -> &mut Vec<u8> {
                self.$output()
            }

            fn end(self: Box<Self>, out: &mut Vec<u8>) -> io::Result<Option<Box<dyn Stream>>> {
                out.append(&mut $end(*self)?);
                Ok(None)
            }
        }
    )+};
}

single_use! {
    BzEncoder<Vec<u8>>: get_mut, Self::finish;
    XzWriter<Vec<u8>>: inner_mut, Self::finish;
    LzmaWriter<Vec<u8>>: inner_mut, Self::finish;
    BlockWriter: get_mut, |mut it: Self| io::Result::Ok(std::mem::take(it.get_mut()));
    snap::write::FrameEncoder<Vec<u8>>: get_mut, |it: Self| it.into_inner().map_err(|error| error.into_error());
    lz4_flex::frame::FrameEncoder<Vec<u8>>: get_mut, Self::finish;
}

/// Ends a stream of flate2, and readies the encoder and its buffer for the next.
macro_rules! restart {
    ($encoder:expr, $out:expr) => {
        $encoder.try_finish()?;
        $out.append($encoder.get_mut());
        let buffer = std::mem::take($encoder.get_mut());
        $encoder.reset(buffer)?;
    };
}

impl Stream for ZlibEncoder<Vec<u8>> {
    fn output(&mut self) -> &mut Vec<u8> {
        self.get_mut()
    }

    fn end(mut self: Box<Self>, out: &mut Vec<u8>) -> io::Result<Option<Box<dyn Stream>>> {
        restart!(self, out);
        Ok(Some(self))
    }
}

/// The library's own writer cannot be used twice, and making a context costs far more than packing a small item.
struct Zstd {
    context: raw::Encoder<'static>,
    out: Vec<u8>,
}

/// The free end of `out`, for zstd to append to.
fn room(out: &mut Vec<u8>) -> OutBuffer<'_, Vec<u8>> {
    out.reserve(32 * 1024);
    let end = out.len();
    OutBuffer::around_pos(out, end)
}

impl Write for Zstd {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut input = InBuffer::around(bytes);
        while input.pos() < bytes.len() {
            self.context.run(&mut input, &mut room(&mut self.out))?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        while self.context.flush(&mut room(&mut self.out))? > 0 {}
        Ok(())
    }
}

impl Stream for Zstd {
    fn output(&mut self) -> &mut Vec<u8> {
        &mut self.out
    }

    fn end(mut self: Box<Self>, out: &mut Vec<u8>) -> io::Result<Option<Box<dyn Stream>>> {
        while self.context.finish(&mut room(&mut self.out), true)? > 0 {}
        out.append(&mut self.out);
        Ok(Some(self))
    }
}

/// The library's own gzip encoder cannot be used twice.
struct Gzip {
    deflate: DeflateEncoder<Vec<u8>>,
    checksum: flate2::Crc,
}

impl Write for Gzip {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.deflate.write(bytes).inspect(|&length| self.checksum.update(&bytes[..length]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.deflate.flush()
    }
}

impl Stream for Gzip {
    fn output(&mut self) -> &mut Vec<u8> {
        self.deflate.get_mut()
    }

    fn end(mut self: Box<Self>, out: &mut Vec<u8>) -> io::Result<Option<Box<dyn Stream>>> {
        restart!(self.deflate, out);
        out.extend(self.checksum.sum().to_le_bytes());
        out.extend(self.checksum.amount().to_le_bytes());
        self.checksum.reset();
        self.output().extend(GZIP_HEADER);
        Ok(Some(self))
    }
}
