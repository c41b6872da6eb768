//! TAR and ZIP output.

use std::collections::BTreeSet;
use std::io;

use jiff::{Timestamp, ZonedDateTime};
use weir_api::ContentWriter;
use weir_api::prelude::*;
use zip::write::{SimpleFileOptions, StreamWriter};
use zip::{CompressionMethod, ZipWriter};

use super::bundle::{Fault, Packer};

/// The longest path that Linux can unpack.
const LONGEST_NAME: usize = 4095;
/// Leaves room for content that grows in compression.
const LARGEST_PLAIN_ZIP_ENTRY: u64 = 0xF000_0000;

/// A relative name that stays inside the directory in which the archive is unpacked.
fn entry_name(item: &Item, keep_path: bool) -> Result<String> {
    let path = item.get("path").filter(|_| keep_path).unwrap_or_default();
    let filename = item.get("filename").unwrap_or_default();
    let is_part = |part: &&str| !matches!(*part, "" | ".");
    let name = path.split('/').chain(filename.split('/')).filter(is_part).collect::<Vec<_>>().join("/");
    if !filename.split('/').any(|part| is_part(&part)) {
        Err(Error::invalid("an archive entry needs a filename"))
    } else if name.len() > LONGEST_NAME {
        Err(Error::invalid(format!("the name of an archive entry is limited to {LONGEST_NAME} bytes")))
    } else if name.contains('\0') || name.split(['/', '\\']).any(|part| part == "..") {
        Err(Error::invalid(format!("{name:?} is not a safe name for an archive entry")))
    } else {
        Ok(name)
    }
}

pub struct Tar {
    builder: tar::Builder<ContentWriter>,
    keep_path: bool,
    modified: Expr,
}

impl Tar {
    pub fn new(out: ContentWriter, keep_path: bool, modified: Expr) -> Self {
        Self { builder: tar::Builder::new(out), keep_path, modified }
    }
}

impl Packer for Tar {
    fn add(&mut self, item: &Item) -> Result<(), Fault> {
        let name = entry_name(item, self.keep_path).map_err(Fault::Skipped)?;
        let modified = self.modified.text(item).map_err(Fault::Skipped)?.parse().unwrap_or_else(|_| Timestamp::now());
        let mode = item.get("tar.permissions").and_then(|mode| u32::from_str_radix(&mode, 8).ok());
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Regular);
        header.set_size(item.len());
        header.set_mode(mode.filter(|mode| *mode <= 0o777).unwrap_or(0o644));
        header.set_mtime(modified.as_second().try_into().unwrap_or(0));
        header.set_uid(0);
        header.set_gid(0);
        Ok(self.builder.append_data(&mut header, name, item.reader()?)?)
    }

    fn finish(self: Box<Self>) -> io::Result<Content> {
        self.builder.into_inner()?.finish()
    }
}

pub struct Zip {
    writer: ZipWriter<StreamWriter<ContentWriter>>,
    keep_path: bool,
    options: SimpleFileOptions,
    names: BTreeSet<String>,
}

impl Zip {
    pub fn new(out: ContentWriter, keep_path: bool, level: u8) -> Self {
        // ZIP cannot tell of a time before 1980, which a device without a clock may boot in.
        let modified = zip::DateTime::try_from(ZonedDateTime::now().datetime());
        let options = SimpleFileOptions::default().last_modified_time(modified.unwrap_or_default());
        // Streamed entries that are stored as they are cannot be read by Java, and so by NiFi.
        let options = options.compression_method(CompressionMethod::Deflated);
        let options = options.compression_level(Some(level.max(1).into()));
        Self { writer: ZipWriter::new_stream(out), keep_path, options, names: BTreeSet::new() }
    }
}

impl Packer for Zip {
    fn add(&mut self, item: &Item) -> Result<(), Fault> {
        let name = entry_name(item, self.keep_path).map_err(Fault::Skipped)?;
        if !self.names.insert(name.clone()) {
            return Err(Fault::Skipped(Error::invalid(format!("the ZIP file already has an entry {name:?}"))));
        }
        let options = self.options.large_file(item.len() > LARGEST_PLAIN_ZIP_ENTRY);
        self.writer.start_file(name, options).map_err(io::Error::from)?;
        io::copy(&mut item.reader()?, &mut self.writer)?;
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<Content> {
        self.writer.finish()?.into_inner().finish()
    }
}
