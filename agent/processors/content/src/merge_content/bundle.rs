//! Writing the merged item.

use std::io::{self, Read, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use weir_api::ContentWriter;
use weir_api::prelude::*;
use weir_bins::{AttributeStrategy, Inheritance};
use weir_packaging::Version;
use weir_record::avro::container;

use super::archive::{Tar, Zip};
use super::avro::{Avro, MetadataStrategy};
use super::package::Package;
use super::{DelimiterStrategy, Format, MergeContent};

const LARGEST_DELIMITER_FILE: u64 = 1 << 20;

/// Why an item did not go into the output.
pub enum Fault {
    /// Nothing of it was written.
    Skipped(Error),
    /// The output is spoilt.
    Broken(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Broken(error)
    }
}

/// Writes one of the formats.
pub trait Packer: Send {
    fn add(&mut self, item: &Item) -> Result<(), Fault>;
    fn finish(self: Box<Self>) -> io::Result<Content>;
}

#[inline]
pub fn copy_content(item: &Item, out: &mut ContentWriter) -> io::Result<()> {
    match item.bytes() {
        Some(bytes) => out.write_all(bytes),
        None => io::copy(&mut item.reader()?, out).map(drop),
    }
}

struct Concatenation {
    out: ContentWriter,
    demarcator: Vec<u8>,
    footer: Vec<u8>,
    is_empty: bool,
}

impl Packer for Concatenation {
    fn add(&mut self, item: &Item) -> Result<(), Fault> {
        if !std::mem::take(&mut self.is_empty) {
            self.out.write_all(&self.demarcator)?;
        }
        Ok(copy_content(item, &mut self.out)?)
    }

    fn finish(mut self: Box<Self>) -> io::Result<Content> {
        self.out.write_all(&self.footer)?;
        self.out.finish()
    }
}

enum Delimiter {
    Fixed(Vec<u8>),
    Text(Expr),
    File(Expr),
}

impl Delimiter {
    fn new(property: &str, value: Option<Expr>, strategy: DelimiterStrategy, setup: &mut Setup<'_>) -> Result<Self> {
        let Some(value) = value else { return Ok(Self::Fixed(Vec::new())) };
        Ok(match (strategy, value.constant()) {
            (DelimiterStrategy::Text, _) => Self::Text(value),
            (DelimiterStrategy::Filename, None) => Self::File(value),
            (DelimiterStrategy::Filename, Some(path)) => Self::Fixed(read_delimiter(path).or_blame(property)?),
            (DelimiterStrategy::Unused, _) => {
                setup.warn(property, "it is ignored unless Delimiter Strategy is Text or Filename");
                Self::Fixed(Vec::new())
            }
        })
    }

    fn get(&self, first: &Item) -> Result<Vec<u8>> {
        match self {
            Self::Fixed(bytes) => Ok(bytes.clone()),
            Self::Text(text) => Ok(text.text(first)?.into_owned().into_bytes()),
            Self::File(path) => read_delimiter(&path.text(first)?),
        }
    }
}

fn read_delimiter(path: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::metadata(path).and_then(|metadata| {
        // Opening a pipe could wait for ever.
        if !metadata.is_file() || metadata.len() > LARGEST_DELIMITER_FILE {
            return Err(io::Error::other("it is not a regular file of at most 1 MiB"));
        }
        weir_api::policy::open(path)?.take(LARGEST_DELIMITER_FILE).read_to_end(&mut bytes)
    });
    read.or_invalid(format_args!("cannot read a delimiter from {path:?}"))?;
    Ok(bytes)
}

enum Layout {
    Concatenation { header: Delimiter, demarcator: Delimiter, footer: Delimiter },
    Tar { keep_path: bool, modified: Expr },
    Zip { keep_path: bool, level: u8 },
    Avro(MetadataStrategy),
    Package(Version),
}

/// How bins become items.
pub struct Recipe {
    layout: Layout,
    attribute_strategy: AttributeStrategy,
    keeps_mime_type: bool,
    contents: Contents,
}

impl Recipe {
    pub fn new(settings: MergeContent, setup: &mut Setup<'_>) -> Result<Self> {
        let MergeContent { keep_path, compression_level: level, delimiter_strategy, attribute_strategy, .. } = settings;
        let mut delimiter = |property, value| Delimiter::new(property, value, delimiter_strategy, setup);
        let layout = match settings.merge_format {
            Format::Concatenation => Layout::Concatenation {
                header: delimiter("Header", settings.header)?,
                demarcator: delimiter("Demarcator", settings.demarcator)?,
                footer: delimiter("Footer", settings.footer)?,
            },
            Format::Tar => Layout::Tar { keep_path, modified: settings.tar_modified_time },
            Format::Zip if level > 9 => return Err(Error::property("Compression Level", "it must be from 0 to 9")),
            Format::Zip => Layout::Zip { keep_path, level },
            Format::Avro => Layout::Avro(settings.metadata_strategy),
            Format::FlowFileV3 => Layout::Package(Version::V3),
            Format::FlowFileV2 => Layout::Package(Version::V2),
            Format::FlowFileV1 => Layout::Package(Version::V1),
        };
        let keeps_mime_type = setup.dialect() != Dialect::Cpp;
        Ok(Self { layout, attribute_strategy, keeps_mime_type, contents: setup.contents() })
    }

    /// Starts the bundle for `count` items of `size` bytes in all.
    pub fn start(&self, first: &Item, count: usize, size: u64) -> Result<Bundle> {
        let mut is_slow = true;
        let (packer, extension, mime_type): (Box<dyn Packer>, _, _) = match &self.layout {
            Layout::Concatenation { header, demarcator, footer } => {
                let (header, demarcator, footer) = (header.get(first)?, demarcator.get(first)?, footer.get(first)?);
                let size = size + (header.len() + footer.len()) as u64 + demarcator.len() as u64 * (count as u64 - 1);
                is_slow = size > weir_api::LARGE_CONTENT as u64;
                let mut out = self.contents.writer_for(size);
                out.write_all(&header)?;
                let mime_type = (!self.keeps_mime_type).then_some(UNKNOWN_TYPE);
                (Box::new(Concatenation { out, demarcator, footer, is_empty: true }), "", mime_type)
            }
            Layout::Tar { keep_path, modified } => (
                Box::new(Tar::new(self.contents.writer(), *keep_path, modified.clone())),
                ".tar",
                Some("application/tar"),
            ),
            Layout::Zip { keep_path, level } => {
                (Box::new(Zip::new(self.contents.writer(), *keep_path, *level)), ".zip", Some("application/zip"))
            }
            Layout::Avro(strategy) => {
                (Box::new(Avro::new(self.contents.writer(), *strategy)), "", Some(container::MIME_TYPE))
            }
            Layout::Package(version) => {
                (Box::new(Package::new(self.contents.writer(), *version)), ".pkg", Some(version.media_type()))
            }
        };
        let attribute_strategy = self.attribute_strategy;
        Ok(Bundle {
            packer,
            extension,
            mime_type,
            attribute_strategy,
            inheritance: None,
            is_slow,
            rejected: Vec::new(),
        })
    }
}

const UNKNOWN_TYPE: &str = "application/octet-stream";

/// A merged item in the making.
pub struct Bundle {
    packer: Box<dyn Packer>,
    extension: &'static str,
    /// `None` keeps the one that the items share.
    mime_type: Option<&'static str>,
    attribute_strategy: AttributeStrategy,
    inheritance: Option<Inheritance>,
    /// Whether writing may compress or touch the disk.
    pub is_slow: bool,
    /// Items that are at fault, in order.
    pub rejected: Vec<(Item, Error)>,
}

impl Bundle {
    /// Returns `false` if a damaged item, now the last of the rejected, has spoilt the output.
    pub fn add(&mut self, items: Vec<Item>) -> Result<bool> {
        for item in items {
            match self.packer.add(&item) {
                Ok(()) => {
                    self.inheritance.get_or_insert_with(|| Inheritance::new(&item, self.attribute_strategy)).add(&item);
                }
                Err(Fault::Skipped(error)) => self.rejected.push((item, error)),
                Err(Fault::Broken(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    self.rejected.push((item, error.into()));
                    return Ok(false);
                }
                Err(Fault::Broken(error)) => return Err(error.into()),
            }
        }
        Ok(true)
    }

    /// The merged item and the number of its parts, if there are any.
    pub fn finish(self) -> Result<Option<(Item, usize)>> {
        let Some(inheritance) = self.inheritance else { return Ok(None) };
        let mime_type = self.mime_type.or(inheritance.common_mime_type()).unwrap_or(UNKNOWN_TYPE).to_owned();
        let count = inheritance.count;
        let name = inheritance.first.get(if count == 1 { "filename" } else { "segment.original.filename" });
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string().into();
        let name = name.unwrap_or_else(now).into_owned() + self.extension;
        let mut merged = inheritance.finish();
        merged.set("filename", name);
        merged.set("mime.type", mime_type);
        merged.set_content(self.packer.finish()?);
        Ok(Some((merged, count)))
    }
}
