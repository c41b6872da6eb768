//! The attributes that each dialect gives to what is read from a log.

use std::fmt::Write;
use std::path::Path;

use weir_api::{Attributes, Dialect, Item};

use super::names::split_extension;
use crate::watch::directory_of;

pub struct Labels {
    dialect: Dialect,
    shared: Attributes,
    stem: String,
    extension: String,
    text: String,
}

impl Labels {
    pub fn new(path: &Path, dialect: Dialect) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (stem, mut extension) = split_extension(&name);
        let shared = if dialect == Dialect::Cpp {
            extension = extension.trim_start_matches('.');
            Attributes::from_iter([
                ("path", &*directory_of(path).to_string_lossy()),
                ("absolute.path", &path.to_string_lossy()),
                ("TextFragmentAttribute.base_name", stem),
                ("TextFragmentAttribute.post_name", extension),
            ])
        } else {
            Attributes::from_iter([("tailfile.original.path", &*path.to_string_lossy()), ("mime.type", "text/plain")])
        };
        Self { dialect, shared, stem: stem.to_owned(), extension: extension.to_owned(), text: String::new() }
    }

    /// Labels an item whose content starts at `offset` in its file.
    #[inline]
    pub fn apply(&mut self, mut item: Item, offset: u64) -> Item {
        item.set_all(&self.shared);
        if self.dialect != Dialect::Native {
            self.name(&mut item, offset);
        }
        item
    }

    fn name(&mut self, item: &mut Item, offset: u64) {
        let Self { stem, extension, text, .. } = self;
        let end = offset + item.len();
        text.clear();
        let written = if self.dialect == Dialect::Cpp {
            item.set("TextFragmentAttribute.offset", itoa::Buffer::new().format(offset));
            write!(text, "{stem}.{offset}-{}.{extension}", end.saturating_sub(1))
        } else {
            write!(text, "{stem}.{offset}-{end}{extension}")
        };
        written.expect("writing to memory succeeds");
        item.set("filename", text);
    }
}
