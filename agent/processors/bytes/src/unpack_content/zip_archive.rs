//! Reads ZIP archives.

use jiff::civil;
use jiff::tz::TimeZone;
use weir_api::prelude::*;
use weir_pieces::Reader;
use zip::result::ZipError;
use zip::{ExtraField, ZipArchive};

use super::entries::{Entries, check_count, set_permissions, set_time};
use crate::expansion::damaged;

const UTF8_FLAG: u16 = 1 << 11;

fn unreadable(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => damaged(error),
        other => Error::invalid(other).context("cannot read the ZIP archive"),
    }
}

pub fn unpack(entries: &mut Entries<'_>) -> Result<()> {
    let settings = entries.settings;
    let mut archive = ZipArchive::new(Reader::new(entries.input)?).map_err(unreadable)?;
    check_count(archive.len() as u64)?;
    if archive.has_duplicate_names() {
        return Err(Error::invalid("two files in the ZIP archive have the same name"));
    }
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(unreadable)?;
        let is_utf8 = entry.flags().as_u16() & UTF8_FLAG != 0;
        let name = if is_utf8 { Charset::UTF_8 } else { settings.filename_character_set }.decode(entry.name_raw());
        if entry.is_dir() || entry.is_symlink() {
            continue;
        }
        let Some(mut part) = entries.start(&name.replace('\\', "/"), "")? else { continue };
        part.set("file.encryptionMethod", if entry.encrypted() { "ZIP_STANDARD" } else { "NONE" });
        set_permissions(&mut part, entry.unix_mode().unwrap_or_default());
        let local = entry.last_modified().and_then(|time| civil::DateTime::try_from(time).ok());
        let mut modified =
            local.and_then(|time| TimeZone::system().to_timestamp(time).ok()).map(|time| time.as_second());
        let mut file = match settings.password.as_ref().filter(|_| entry.encrypted()) {
            Some(password) => archive.by_index_decrypt(index, password.expose().as_bytes()),
            None => archive.by_index(index),
        }
        .map_err(unreadable)?;
        let mut created = None;
        for field in file.extra_data_fields() {
            if let ExtraField::ExtendedTimestamp(times) = field {
                (modified, created) = (times.mod_time().map(i64::from).or(modified), times.cr_time().map(i64::from));
                set_time(&mut part, "file.lastAccessTime", times.ac_time().map(i64::from));
            }
        }
        set_time(&mut part, "file.lastModifiedTime", modified);
        set_time(&mut part, "file.creationTime", created.or(modified));
        entries.finish(part, &mut file)?;
    }
    Ok(())
}
