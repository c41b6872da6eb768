//! Lists the files of a directory tree, and watches each directory before it is read, so that no file slips between.

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Which directories below the top one are entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    Top,
    Real,
    RealAndLinked,
}

/// What a walk meets.
pub enum Met<'a> {
    /// It is about to be read.
    Directory(&'a Path),
    /// Anything that is not a directory.
    File(PathBuf),
    Unreadable(&'a Path, io::Error),
}

/// Walks the tree under `top`. A directory that does not exist is empty.
pub fn walk(top: &Path, depth: Depth, mut meet: impl FnMut(Met)) {
    let (mut open, mut visited) = (vec![top.to_owned()], HashSet::new());
    while let Some(directory) = open.pop() {
        let mut list = || {
            let metadata = fs::metadata(&directory)?;
            if !visited.insert((metadata.dev(), metadata.ino())) {
                return Ok(());
            }
            meet(Met::Directory(&directory));
            for entry in fs::read_dir(&directory)? {
                let entry = entry?;
                let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
                if !(kind.is_dir() || kind.is_symlink() && path.is_dir()) {
                    meet(Met::File(path));
                } else if depth == Depth::RealAndLinked || (depth == Depth::Real && kind.is_dir()) {
                    open.push(path);
                }
            }
            io::Result::Ok(())
        };
        if let Some(error) = list().err().filter(|error| error.kind() != ErrorKind::NotFound) {
            meet(Met::Unreadable(&directory, error));
        }
    }
}
