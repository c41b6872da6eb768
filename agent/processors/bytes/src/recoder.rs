//! Takes content from one compression format to another.

use std::io::{self, Read, Write};

use weir_api::prelude::*;
use weir_compression::{Compressor, Format};
use weir_pieces::{Draft, Reader};

use crate::expansion::{Allowance, damaged};

/// Up to this size, the quick formats take less time than a change of thread would.
const QUICK_SIZE: u64 = 2048;

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Compression {
    /// Only for ModifyCompression.
    #[choice(name = "no compression", alias = "none")]
    None,
    /// The format that the attribute `mime.type` names.
    #[choice(name = "use mime.type attribute", alias = "MIME_TYPE_ATTRIBUTE")]
    ByMediaType,
    /// `application/gzip`, `.gz`.
    #[choice(name = "gzip")]
    Gzip,
    /// The format of zlib: `application/deflate`, `.zlib`.
    #[choice(name = "deflate")]
    Deflate,
    /// `application/x-bzip2`, `.bz2`.
    #[choice(name = "bzip2")]
    Bzip2,
    /// `application/x-xz`, `.xz`. It is written with a window of 1 MiB at most.
    #[choice(name = "xz-lzma2", alias = "xz")]
    Xz,
    /// `application/x-lzma`, `.lzma`. It is written with a window of 1 MiB at most.
    #[choice(name = "lzma")]
    Lzma,
    /// The stream of the library snappy-java: `application/x-snappy`, `.snappy`.
    #[choice(name = "snappy")]
    Snappy,
    /// `application/x-snappy-hadoop`, `.snappy`. Unlike in NiFi, it can be read too.
    #[choice(name = "snappy-hadoop")]
    SnappyHadoop,
    /// `application/x-snappy-framed`, `.sz`.
    #[choice(name = "snappy framed")]
    SnappyFramed,
    /// `application/x-lz4-framed`, `.lz4`.
    #[choice(name = "lz4-framed", alias = "lz4")]
    Lz4,
    /// `application/zstd`, `.zst`.
    #[choice(name = "zstd")]
    Zstd,
}

impl Compression {
    pub fn format(self) -> Option<Format> {
        Some(match self {
            Self::None | Self::ByMediaType => return None,
            Self::Gzip => Format::Gzip,
            Self::Deflate => Format::Deflate,
            Self::Bzip2 => Format::Bzip2,
            Self::Xz => Format::Xz,
            Self::Lzma => Format::Lzma,
            Self::Snappy => Format::Snappy,
            Self::SnappyHadoop => Format::SnappyHadoop,
            Self::SnappyFramed => Format::SnappyFramed,
            Self::Lz4 => Format::Lz4,
            Self::Zstd => Format::Zstd,
        })
    }

    /// `None` also stands for a `mime.type` that names no format.
    pub fn format_of(self, item: &Item) -> Result<Option<Format>> {
        if self != Self::ByMediaType {
            return Ok(self.format());
        }
        match &*item.get("mime.type").ok_or_else(|| Error::invalid("the attribute `mime.type` is missing"))? {
            "application/x-brotli" => Err(Error::invalid("Brotli is not supported")),
            other => Ok(Format::of_media_type(other)),
        }
    }
}

pub struct Recoder {
    level: u32,
    /// Whether the compressed side is a TAR archive of one file.
    in_tar: bool,
    renames: bool,
    /// The last item's, for the memory that it has.
    spare: Option<Compressor>,
    was_large: bool,
    packed: Vec<u8>,
    name: String,
    draft: Draft,
}

impl Recoder {
    /// `level` comes with the name of its property.
    pub fn new(level: (u8, &str), in_tar: bool, renames: bool, setup: &Setup<'_>) -> Result<Self> {
        if level.0 > 9 {
            return Err(Error::property(level.1, "it must be from 0 to 9"));
        }
        let (spare, was_large, packed, name) = Default::default();
        Ok(Self {
            level: level.0.into(),
            in_tar,
            renames,
            spare,
            was_large,
            packed,
            name,
            draft: Draft::new(setup.contents()),
        })
    }

    pub fn recode(&mut self, item: &mut Item, from: Option<Format>, to: Option<Format>) -> Result<()> {
        self.was_large = item.len() > QUICK_SIZE;
        self.draft.clear();
        self.packed.clear();
        let spare = self.spare.take().filter(|spare| Some(spare.format()) == to);
        let compressor = spare.or_else(|| Some(Compressor::new(to?, self.level)));
        let mut target = Packing { compressor, packed: &mut self.packed, draft: &mut self.draft };
        let (mut source, mut allowance) = (Reader::new(item)?, Allowance::of(item));
        match from {
            Some(_) if item.is_empty() => return Err(Error::invalid("the content is empty")),
            Some(format) => {
                let mut plain = format.decompress(&mut source).map_err(damaged)?;
                match self.in_tar {
                    true => unwrap_tar(&mut plain, &mut target, &mut allowance)?,
                    false => allowance.copy(&mut plain, &mut target).map(drop)?,
                }
            }
            None if self.in_tar => wrap_in_tar(item, &mut source, &mut target)?,
            None => source.pieces(u64::MAX, |piece| Ok(target.write_all(piece)?))?,
        }
        drop(source);
        self.spare = target.finish()?;
        self.draft.finish(item)?;
        match to {
            Some(format) => item.set("mime.type", format.media_type()),
            None => item.remove("mime.type"),
        }
        if self.renames {
            self.rename(item, from, to);
        }
        Ok(())
    }

    /// Unpacking may take long however small the input. Otherwise the next item is taken to be like the last.
    pub fn is_slow(&self, from: Compression, to: Compression) -> bool {
        use Compression::{ByMediaType, Bzip2, Lzma, Xz};
        self.was_large || from != Compression::None || matches!(to, ByMediaType | Bzip2 | Lzma | Xz)
    }

    fn rename(&mut self, item: &mut Item, from: Option<Format>, to: Option<Format>) {
        let Some(old) = item.get("filename") else { return };
        let tar = if self.in_tar { ".tar" } else { "" };
        let bare = from.and_then(|format| without(&old, format.extension()));
        self.name.clear();
        self.name += bare.map_or(&*old, |bare| without(bare, tar).unwrap_or(bare));
        if let Some(format) = to {
            self.name.extend([tar, format.extension()]);
        }
        item.set("filename", &self.name);
    }
}

fn without<'a>(name: &'a str, extension: &str) -> Option<&'a str> {
    let (stem, end) = name.split_at_checked(name.len().checked_sub(extension.len())?)?;
    end.eq_ignore_ascii_case(extension).then_some(stem)
}

fn wrap_in_tar(item: &Item, content: &mut dyn Read, target: &mut dyn Write) -> Result<()> {
    let name = item.get("filename").unwrap_or_default();
    let mut header = tar::Header::new_gnu();
    header.set_size(item.len());
    header.set_mode(0o644);
    header.set_mtime(item.entry_date() / 1000);
    let mut archive = tar::Builder::new(target);
    archive.append_data(&mut header, name.trim_start_matches('/'), content).map_err(|error| {
        match error.raw_os_error() {
            Some(_) => Error::unavailable(error),
            None => Error::invalid(error).context("cannot put this `filename` in a TAR archive"),
        }
    })?;
    Ok(archive.finish()?)
}

fn unwrap_tar(source: &mut dyn Read, target: &mut dyn Write, allowance: &mut Allowance) -> Result<()> {
    let mut count = 0;
    crate::unpack_content::for_each_tar_file(source, |entry| {
        count += 1;
        allowance.copy(entry, target).map(drop)
    })?;
    // The checksum of the compressed stream comes after the end of the archive.
    allowance.copy(source, &mut io::sink())?;
    if count == 1 { Ok(()) } else { Err(Error::invalid(format!("the TAR archive has {count} files instead of one"))) }
}

struct Packing<'a> {
    compressor: Option<Compressor>,
    packed: &'a mut Vec<u8>,
    draft: &'a mut Draft,
}

impl Packing<'_> {
    fn finish(mut self) -> io::Result<Option<Compressor>> {
        if let Some(compressor) = &mut self.compressor {
            compressor.finish(self.packed)?;
        }
        self.flush().map(|()| self.compressor)
    }
}

impl Write for Packing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(compressor) = &mut self.compressor else { return self.draft.write(bytes) };
        compressor.write(bytes, self.packed)?;
        self.flush().map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.draft.write_all(self.packed).map(|()| self.packed.clear())
    }
}
