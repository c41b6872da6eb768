//! One version of a file, and how to delete that version and no other.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_api::policy::{self, Access};

use crate::put::staged::rename_unless_taken;

/// Followed by the inode, the name of a file in the moment before it is deleted.
const CONDEMNED: &str = ".weir-taken-";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
    /// No program can set this time, so it shows a copy that kept the others.
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let (modified, changed) = ((file.mtime(), file.mtime_nsec()), (file.ctime(), file.ctime_nsec()));
        Self { inode: file.ino(), size: file.len(), modified, changed }
    }

    /// Deletes `path` if it is still this version.
    pub fn delete(self, path: &Path) -> io::Result<()> {
        let result = (|| {
            if Self::of(&fs::metadata(path)?) != self {
                return Ok(());
            }
            policy::check(path, Access::Write)?;
            // A new file may take the name at any moment, so the last check is made under a name of our own.
            let aside = path.with_file_name(format!("{CONDEMNED}{}", self.inode));
            match fs::rename(path, &aside) {
                // A new name can need space, and deleting is the way to get some.
                Err(error) if error.kind() == ErrorKind::StorageFull => return fs::remove_file(path),
                renamed => renamed?,
            }
            let same = Self { changed: self.changed, ..Self::of(&fs::metadata(&aside)?) } == self;
            if same || !rename_unless_taken(&aside, path)? { fs::remove_file(&aside) } else { Ok(()) }
        })();
        result.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }
}

/// Ends a deletion that a crash cut short, if `path` is left from one.
pub fn finish_deletion(path: &Path) {
    let inode = path.file_name().and_then(|name| name.to_str()?.strip_prefix(CONDEMNED)?.parse::<u64>().ok());
    if inode.is_some_and(|inode| fs::metadata(path).is_ok_and(|file| file.ino() == inode))
        && policy::check(path, Access::Write).is_ok()
    {
        let _ = fs::remove_file(path);
    }
}
