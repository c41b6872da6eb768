//! Turns the entries of any archive into items.

use std::io::Read;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use weir_api::prelude::*;
use weir_pieces::{Draft, fragments};

use super::UnpackContent;
use crate::expansion::Allowance;

const MOST_ENTRIES: u64 = 100_000;
const LONGEST_NAME: usize = 4096;

pub struct Entries<'a> {
    pub settings: &'a UnpackContent,
    pub input: &'a Item,
    pub parts: &'a mut Parts,
    pub draft: &'a mut Draft,
    pub allowance: Allowance,
}

impl Entries<'_> {
    pub fn blank(&self) -> Item {
        let mut part = self.input.child();
        part.set("mime.type", "application/octet-stream");
        part
    }

    /// The item for the file of this name, if it is wanted. `path_end` follows the name of its directory.
    pub fn start(&self, name: &str, path_end: &str) -> Result<Option<Item>> {
        if !self.settings.file_filter.is_found_in(name)? {
            return Ok(None);
        }
        let name = confine(name)?;
        let (directory, file) = name.rsplit_once('/').unwrap_or((".", name));
        if file.is_empty() || file == "." {
            return Err(Error::invalid("a file in the archive has no name"));
        }
        let mut part = self.blank();
        part.set("filename", file);
        part.set("path", [directory, if directory == "." { "/" } else { path_end }].concat());
        Ok(Some(part))
    }

    pub fn finish(&mut self, mut part: Item, content: &mut dyn Read) -> Result<()> {
        let size = self.allowance.copy(content, self.draft)?;
        part.set("file.size", itoa::Buffer::new().format(size));
        fragments::push(self.draft, part, UnpackContent::SUCCESS, self.parts)
    }
}

pub fn check_count(count: u64) -> Result<()> {
    if count > MOST_ENTRIES { Err(Error::invalid("the archive has more than 100,000 entries")) } else { Ok(()) }
}

/// The name as a relative path that leads only downwards.
pub fn confine(name: &str) -> Result<&str> {
    if name.len() > LONGEST_NAME {
        return Err(Error::invalid("a name in the archive has more than 4,096 bytes"));
    }
    if name.contains('\0') || name.split(['/', '\\']).any(|step| step == "..") {
        return Err(Error::invalid(format!("the name {name:?} leads out of the archive")));
    }
    Ok(name.trim_start_matches(['/', '\\']))
}

pub fn set_permissions(part: &mut Item, mode: u32) {
    let letters =
        "rwxrwxrwx".chars().enumerate().map(|(place, it)| if mode & (0o400 >> place) == 0 { '-' } else { it });
    part.set("file.permissions", letters.collect::<String>());
}

/// Sets an attribute to a time in seconds since 1970, if there is one.
pub fn set_time(part: &mut Item, name: &str, seconds: Option<i64>) {
    if let Some(time) = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()) {
        part.set(name, time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%dT%H:%M:%S%z").to_string());
    }
}
