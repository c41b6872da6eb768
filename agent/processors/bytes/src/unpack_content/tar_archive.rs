//! Reads TAR archives.

use std::cell::Cell;
use std::io::{self, Read};

use tar::EntryType;
use weir_api::prelude::*;
use weir_pieces::Reader;

use super::entries::{Entries, check_count, set_permissions, set_time};
use crate::expansion::damaged;

/// The library reads long names and extended headers whole.
const LARGEST_HEADERS: u64 = 1024 * 1024;

/// Fails past the bytes that `room` allows, and where the library would take a file that is cut off for whole.
pub struct Metered<'a> {
    source: &'a mut dyn Read,
    /// `None` within a file.
    room: &'a Cell<Option<u64>>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        match self.room.get().map(|room| room.checked_sub(length as u64)) {
            None if length == 0 && !buffer.is_empty() => {
                return Err(io::Error::other("the archive ends within a file"));
            }
            Some(None) => return Err(io::Error::other("the headers of an entry have more than 1 MiB")),
            room => self.room.set(room.flatten()),
        }
        Ok(length)
    }
}

/// Visits the regular files. `visit` must read each to its end.
pub fn for_each_tar_file(
    source: &mut dyn Read,
    mut visit: impl FnMut(&mut tar::Entry<'_, Metered<'_>>) -> Result<()>,
) -> Result<()> {
    let room = Cell::new(Some(LARGEST_HEADERS));
    let mut archive = tar::Archive::new(Metered { source, room: &room });
    for (count, entry) in (1..).zip(archive.entries().map_err(damaged)?) {
        check_count(count)?;
        let mut entry = entry.map_err(damaged)?;
        let kind = entry.header().entry_type();
        let is_file = matches!(kind, EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse);
        if is_file && !entry.path_bytes().ends_with(b"/") {
            room.set(None);
            visit(&mut entry)?;
        }
        room.set(Some(LARGEST_HEADERS));
    }
    Ok(())
}

pub fn unpack(entries: &mut Entries<'_>) -> Result<()> {
    for_each_tar_file(&mut Reader::new(entries.input)?, |entry| {
        let Some(mut part) = entries.start(&String::from_utf8_lossy(&entry.path_bytes()), "/")? else {
            return entries.allowance.copy(entry, &mut io::sink()).map(drop);
        };
        let header = entry.header();
        set_permissions(&mut part, header.mode().unwrap_or_default());
        part.set("file.owner", String::from_utf8_lossy(header.username_bytes().unwrap_or_default()));
        part.set("file.group", String::from_utf8_lossy(header.groupname_bytes().unwrap_or_default()));
        let (mut modified, mut created) = (header.mtime().ok().and_then(|time| time.try_into().ok()), None);
        for extension in entry.pax_extensions().map_err(damaged)?.into_iter().flatten().flatten() {
            let value = extension.value().unwrap_or_default();
            let seconds = value.split('.').next().and_then(|whole| whole.parse().ok());
            match extension.key_bytes() {
                b"mtime" => modified = seconds,
                b"LIBARCHIVE.creationtime" => created = seconds,
                b"atime" => set_time(&mut part, "file.lastAccessTime", seconds),
                b"ctime" => set_time(&mut part, "file.lastMetadataChange", seconds),
                b"uname" => part.set("file.owner", value),
                b"gname" => part.set("file.group", value),
                _ => {}
            }
        }
        set_time(&mut part, "file.lastModifiedTime", modified);
        set_time(&mut part, "file.creationTime", created.or(modified));
        entries.finish(part, entry)
    })
}
