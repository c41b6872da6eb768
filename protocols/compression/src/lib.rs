//! Streaming compressors and decompressors, in the formats that NiFi knows.

mod compress;
mod snappy;

use std::io::{self, BufRead, Read};

pub use compress::Compressor;

/// The most memory that a stream may ask of its decompressor, which is enough for `xz -9`. Zstandard's own limit is
/// the same.
const LARGEST_WINDOW_KIB: u32 = 128 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Gzip,
    /// With zlib's header and checksum.
    Deflate,
    Bzip2,
    Xz,
    Lzma,
    /// The stream of the library snappy-java.
    Snappy,
    SnappyHadoop,
    SnappyFramed,
    Lz4,
    Zstd,
}

/// Each format with its extension and its media types, the usual one first.
const FORMATS: [(Format, &str, &[&str]); 10] = [
    (Format::Gzip, ".gz", &["application/gzip", "application/x-gzip"]),
    (Format::Deflate, ".zlib", &["application/deflate", "application/x-deflate", "application/zlib"]),
    (Format::Bzip2, ".bz2", &["application/x-bzip2", "application/bzip2"]),
    (Format::Xz, ".xz", &["application/x-xz"]),
    (Format::Lzma, ".lzma", &["application/x-lzma"]),
    (Format::Snappy, ".snappy", &["application/x-snappy"]),
    (Format::SnappyHadoop, ".snappy", &["application/x-snappy-hadoop"]),
    (Format::SnappyFramed, ".sz", &["application/x-snappy-framed"]),
    (Format::Lz4, ".lz4", &["application/x-lz4-framed", "application/x-lz4"]),
    (Format::Zstd, ".zst", &["application/zstd"]),
];

impl Format {
    pub fn extension(self) -> &'static str {
        FORMATS[self as usize].1
    }

    pub fn media_type(self) -> &'static str {
        FORMATS[self as usize].2[0]
    }

    pub fn of_media_type(text: &str) -> Option<Self> {
        let bare = text.split(';').next()?.trim();
        FORMATS.iter().find(|(_, _, names)| names.iter().any(|name| name.eq_ignore_ascii_case(bare))).map(|row| row.0)
    }

    /// Reads what `source` expands to, over all its concatenated streams. The caller limits how much it takes.
    pub fn decompress<'a>(self, source: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
            Self::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(source)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(source, true, LARGEST_WINDOW_KIB)),
            Self::Lzma => Box::new(lzma_rust2::LzmaReader::new_mem_limit(source, LARGEST_WINDOW_KIB, None)?),
            Self::Snappy | Self::SnappyHadoop => Box::new(snappy::BlockReader::new(source, self)?),
            Self::SnappyFramed => Box::new(snap::read::FrameDecoder::new(source)),
            Self::Lz4 => Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(Ending { source, is_overrun: false }))),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(source)?),
        })
    }
}

/// The library stops after each frame, and takes a frame that is cut off between blocks for whole.
struct Lz4Frames<R: BufRead>(lz4_flex::frame::FrameDecoder<Ending<R>>);

/// Notes a read past the end.
struct Ending<R> {
    source: R,
    is_overrun: bool,
}

impl<R: Read> Read for Ending<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|&length| self.is_overrun |= length == 0 && !buffer.is_empty())
    }
}

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.0.read(buffer)?;
            let Ending { source, is_overrun } = self.0.get_mut();
            if *is_overrun {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if length > 0 || buffer.is_empty() || source.fill_buf()?.is_empty() {
                return Ok(length);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_expands_to_what_it_was_given_and_notices_a_cut() {
        let text: Vec<u8> = (0..15_000).flat_map(|number| format!("{number} ").into_bytes()).collect();
        for (index, (format, ..)) in FORMATS.into_iter().enumerate() {
            assert_eq!((format as usize, Format::of_media_type(format.media_type())), (index, Some(format)));
            let expand = |packed: &[u8]| {
                let mut plain = Vec::new();
                format.decompress(packed)?.read_to_end(&mut plain).map(|_| plain)
            };
            let mut compressor = Compressor::new(format, 1);
            for plain in [&text[..], b"", b"again"] {
                let mut packed = Vec::new();
                plain.chunks(50_000).for_each(|piece| compressor.write(piece, &mut packed).unwrap());
                compressor.finish(&mut packed).unwrap();
                assert!(expand(&packed).unwrap() == plain, "{format:?}");
                assert!(plain.is_empty() || expand(&packed[..packed.len() - 4]).is_err(), "{format:?}");
            }
        }
    }
}
