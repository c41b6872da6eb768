//! Deletes or moves a file whose content is safe.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_api::Choice;
use weir_api::policy::{self, Access};
use weir_processors_files::shared::{HiddenNames, Staged, Stamp, open_regular, rename_unless_taken};

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
pub enum Conflict {
    /// The file gets a random name.
    Rename,
    /// It replaces the other.
    #[choice(name = "Replace File")]
    Replace,
    /// It is deleted, and the other stays.
    #[choice(name = "Keep Existing")]
    Keep,
    /// It is not fetched, and the item takes `failure`.
    Fail,
}

#[derive(Serialize, Deserialize)]
pub struct Fetched {
    pub path: OsString,
    pub stamp: Stamp,
    /// Its new path, if it is to be moved.
    pub target: Option<OsString>,
}

impl Fetched {
    /// Leaves a file alone that is no longer the version that was fetched.
    pub fn complete(&self, conflict: Conflict, names: &HiddenNames) -> io::Result<()> {
        let path = Path::new(&self.path);
        let Some(target) = self.target.as_ref().map(Path::new) else { return self.stamp.delete(path) };
        let is_it = |path: &Path| fs::metadata(path).is_ok_and(|file| Stamp::of(&file) == self.stamp);
        if !is_it(path) || is_it(target) {
            return Ok(());
        }
        policy::check(path, Access::Write)?;
        policy::check(target, Access::Write)?;
        if self.move_to(target, conflict == Conflict::Replace, names)? {
            return Ok(());
        }
        let other = || target.with_file_name(format!("{:032x}", fastrand::u128(..)));
        match conflict {
            Conflict::Keep => self.stamp.delete(path),
            Conflict::Rename if self.move_to(&other(), false, names)? => Ok(()),
            _ => Err(ErrorKind::AlreadyExists.into()),
        }
    }

    /// Returns false if the name is taken.
    fn move_to(&self, target: &Path, replace: bool, names: &HiddenNames) -> io::Result<bool> {
        let path = Path::new(&self.path);
        match if replace { fs::rename(path, target).map(|()| true) } else { rename_unless_taken(path, target) } {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
            renamed => return renamed,
        }
        let directory = target.parent().unwrap_or(target);
        names.sweep(directory);
        let ((mut source, metadata), mut copy) = (open_regular(path)?, Staged::create(directory, names, true)?);
        io::copy(&mut source, &mut copy.file)?;
        // Not every file system keeps these.
        let _ = (copy.file.set_permissions(metadata.permissions()), copy.file.set_modified(metadata.modified()?));
        copy.file.sync_all()?;
        let is_published = copy.publish(target, replace)?;
        if is_published {
            File::open(directory)?.sync_all()?;
            self.stamp.delete(path)?;
        }
        Ok(is_published)
    }
}
