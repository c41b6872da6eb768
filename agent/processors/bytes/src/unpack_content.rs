mod entries;
mod tar_archive;
#[cfg(test)]
mod tests;
mod zip_archive;

use weir_api::prelude::*;
use weir_packaging::{Unpacker, Version};
use weir_pieces::{Draft, Reader, fragments};

use crate::expansion::{Allowance, damaged};
use entries::Entries;
pub use tar_archive::for_each_tar_file;

/// Makes an item of each file in a TAR or ZIP archive, or of each FlowFile in a package.
///
/// An archive may have 100,000 entries, with names of 4,096 bytes, and expand to 64 MiB plus 250 times its size.
///
/// Unlike in NiFi, no `path` or `filename` leads out of the directory that it is put under: leading slashes are
/// dropped, a file at the top has the path `./`, and a name with `..` fails the archive. Links and devices are skipped.
/// A ZIP archive needs its index, and names that differ. Its files must be stored or deflated, and not encrypted with
/// AES.
#[derive(Processor)]
#[route(success, "The files. Also the input, unchanged, if its `mime.type` names no archive.")]
#[route(original, "The input, once unpacked.")]
#[route(
    failure,
    "The archive is damaged, past a limit or without a wanted file, or `mime.type` is needed and missing."
)]
#[writes("filename", "The name of the file.")]
#[writes("path", "Its directory in the archive.")]
#[writes("mime.type", "`application/octet-stream`, unless a packaged FlowFile has its own.")]
#[writes("fragment.identifier", "TAR and ZIP: the `uuid` of the input, which gets this attribute too.")]
#[writes("fragment.index", "TAR and ZIP: the place of the file, from 1.")]
#[writes("fragment.count", "The number of files, on those of TAR and ZIP and on the input.")]
#[writes("segment.original.filename", "TAR and ZIP: the input's `filename`, without `.tar`, `.zip` or `.pkg`.")]
#[writes("file.size", "TAR and ZIP: the size of the file.")]
#[writes("file.permissions", "TAR and ZIP: as in `rw-r--r--`.")]
#[writes("file.lastModifiedTime", "TAR and ZIP: as in `2024-05-01T12:00:00+0200`.")]
#[writes("file.creationTime", "TAR and ZIP: if the archive does not say, the time of the last change.")]
#[writes("file.lastAccessTime", "TAR and ZIP: if the archive says.")]
#[writes("file.lastMetadataChange", "TAR: if the archive says.")]
#[writes("file.owner", "TAR: the name of the owner.")]
#[writes("file.group", "TAR: the name of the group.")]
#[writes("file.encryptionMethod", "ZIP: `NONE` or `ZIP_STANDARD`.")]
#[inert(
    "Allow Stored Entries With Data Descriptor",
    "such entries are always read",
    alias = "allow-stored-entries-wdd"
)]
pub struct UnpackContent {
    /// The format of the content.
    #[property(default = "use mime.type attribute")]
    packaging_format: Packaging,
    /// The character set of those names in a ZIP archive that are not marked as UTF-8.
    #[property(default = "UTF-8")]
    filename_character_set: Charset,
    /// Of a TAR or ZIP archive, only files in whose full name this is found are unpacked.
    #[property(default = ".*")]
    file_filter: Regex,
    /// The password of a ZIP archive with the traditional encryption.
    #[property]
    password: Option<Secret>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Packaging {
    /// The format that the attribute `mime.type` names.
    #[choice(name = "use mime.type attribute")]
    ByMediaType,
    /// `application/x-tar`.
    #[choice(name = "tar")]
    Tar,
    /// `application/zip`.
    #[choice(name = "zip")]
    Zip,
    /// `application/flowfile-v3`.
    #[choice(name = "flowfile-stream-v3")]
    FlowFile3,
    /// `application/flowfile-v2`.
    #[choice(name = "flowfile-stream-v2")]
    FlowFile2,
    /// `application/flowfile-v1`.
    #[choice(name = "flowfile-tar-v1")]
    FlowFile1,
}

impl Packaging {
    fn of(item: &Item) -> Result<Self> {
        let name = item.get("mime.type").ok_or_else(|| Error::invalid("the attribute `mime.type` is missing"))?;
        let name = name.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        Ok(match Version::of_media_type(&name) {
            Some(Version::V1) => Self::FlowFile1,
            Some(Version::V2) => Self::FlowFile2,
            Some(Version::V3) => Self::FlowFile3,
            None if name == "application/zip" || name == "application/x-zip-compressed" => Self::Zip,
            None if name.ends_with("tar") => Self::Tar,
            None => Self::ByMediaType,
        })
    }
}

impl Build for UnpackContent {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::splitter(Unpacking(self, Draft::new(setup.contents()))))
    }
}

struct Unpacking(UnpackContent, Draft);

impl Splitter for Unpacking {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let Self(settings, draft) = self;
        let format = match settings.packaging_format {
            Packaging::ByMediaType => Packaging::of(input)?,
            given => given,
        };
        draft.clear();
        let mut entries = Entries { settings, input, parts, draft, allowance: Allowance::of(input) };
        match format {
            Packaging::ByMediaType => return Ok(Some(UnpackContent::SUCCESS)),
            Packaging::Tar => tar_archive::unpack(&mut entries),
            Packaging::Zip => zip_archive::unpack(&mut entries),
            Packaging::FlowFile1 => unpack_flow_files(Version::V1, &mut entries),
            Packaging::FlowFile2 => unpack_flow_files(Version::V2, &mut entries),
            Packaging::FlowFile3 => unpack_flow_files(Version::V3, &mut entries),
        }?;
        if parts.is_empty() {
            return Err(Error::invalid("the archive has no file to unpack"));
        }
        if matches!(format, Packaging::Tar | Packaging::Zip) {
            fragments::finish(input, parts);
            let name = input.get("filename").unwrap_or_default();
            let stem = [".tar", ".zip", ".pkg"].into_iter().find_map(|extension| name.strip_suffix(extension));
            parts.set_on_all("segment.original.filename", stem.unwrap_or(&name));
        } else {
            input.set("fragment.count", itoa::Buffer::new().format(parts.len()));
        }
        Ok(Some(UnpackContent::ORIGINAL))
    }

    fn is_slow(&self) -> bool {
        true
    }
}

fn unpack_flow_files(version: Version, entries: &mut Entries<'_>) -> Result<()> {
    let mut package = Unpacker::new(version, Reader::new(entries.input)?);
    loop {
        let (mut part, mut confined) = (entries.blank(), Ok(()));
        let size = package.next_entry(&mut |name, value| match name {
            "path" | "filename" => match entries::confine(value) {
                Ok("") if name == "path" => part.set(name, "./"),
                Ok(value) => part.set(name, value),
                Err(error) => confined = Err(error),
            },
            _ => part.set(name, value),
        });
        if size.map_err(damaged)?.is_none() {
            return Ok(());
        }
        confined?;
        entries::check_count(entries.parts.len() + 1)?;
        entries.allowance.copy(&mut package, entries.draft)?;
        entries.draft.finish(&mut part)?;
        entries.parts.push(part, UnpackContent::SUCCESS)?;
    }
}
