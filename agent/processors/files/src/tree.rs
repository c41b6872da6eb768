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
    let mut walk = Walk::new(top, depth);
    while walk.step(&mut meet) {}
}

/// A [`walk`] that can pause.
pub struct Walk {
    depth: Depth,
    open: Vec<PathBuf>,
    visited: HashSet<(u64, u64)>,
    directory: PathBuf,
    entries: Option<fs::ReadDir>,
}

impl Walk {
    pub fn new(top: &Path, depth: Depth) -> Self {
        Self { depth, open: vec![top.to_owned()], visited: HashSet::new(), directory: PathBuf::new(), entries: None }
    }

    /// Looks at one name. Returns false at the end.
    pub fn step(&mut self, meet: &mut dyn FnMut(Met)) -> bool {
        let outcome = match self.entries.as_mut().and_then(Iterator::next) {
            Some(entry) => entry.map(|entry| self.visit(&entry, meet)),
            None => {
                self.entries = None;
                let Some(directory) = self.open.pop() else { return false };
                self.directory = directory;
                self.enter(meet)
            }
        };
        if let Err(error) = outcome {
            self.entries = None;
            if error.kind() != ErrorKind::NotFound {
                meet(Met::Unreadable(&self.directory, error));
            }
        }
        true
    }

    fn enter(&mut self, meet: &mut dyn FnMut(Met)) -> io::Result<()> {
        let metadata = fs::metadata(&self.directory)?;
        if self.visited.insert((metadata.dev(), metadata.ino())) {
            meet(Met::Directory(&self.directory));
            self.entries = Some(fs::read_dir(&self.directory)?);
        }
        Ok(())
    }

    fn visit(&mut self, entry: &fs::DirEntry, meet: &mut dyn FnMut(Met)) {
        let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { return };
        if !(kind.is_dir() || kind.is_symlink() && path.is_dir()) {
            meet(Met::File(path));
        } else if self.depth == Depth::RealAndLinked || (self.depth == Depth::Real && kind.is_dir()) {
            self.open.push(path);
        }
    }
}
