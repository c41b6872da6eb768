//! What the logs share during one look around.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use super::body::{Body, Key};
use super::names::{self, RollingPattern};
use crate::watch::directory_of;

const PACKED_ENDINGS: [&str; 7] = [".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip", ".Z"];

#[derive(PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub path: PathBuf,
    pub inode: u64,
    pub is_directory: bool,
}

pub struct Survey<'a> {
    pub pattern: Option<&'a RollingPattern>,
    /// The files that some log has open. No other log may take them, whatever their name.
    pub held: HashSet<Key>,
    /// The names that are tailed.
    pub selected: HashSet<&'a Path>,
    /// Whether something changed while it was looked at.
    pub again: bool,
    listings: HashMap<PathBuf, Rc<[Entry]>>,
}

impl<'a> Survey<'a> {
    pub fn new(pattern: Option<&'a RollingPattern>, held: HashSet<Key>, selected: HashSet<&'a Path>) -> Self {
        Self { pattern, held, selected, again: false, listings: HashMap::new() }
    }

    pub fn forget_listings(&mut self) {
        self.listings.clear();
    }

    /// The entries of a directory by name, or none if it cannot be read.
    pub fn list(&mut self, directory: &Path) -> Rc<[Entry]> {
        let read = || {
            let entries = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| Entry {
                name: entry.file_name().to_string_lossy().into_owned(),
                path: entry.path(),
                inode: entry.ino(),
                is_directory: entry.file_type().is_ok_and(|kind| kind.is_dir()),
            });
            let mut entries: Vec<_> = entries.collect();
            entries.sort_unstable_by(|one, other| one.name.cmp(&other.name));
            entries.into()
        };
        self.listings.entry(directory.to_owned()).or_insert_with(read).clone()
    }

    /// The rotated files of `log` in `directory`, written at `since` or later, that are damaged or not packed by gzip.
    pub fn unreadable_files(&mut self, log: &Path, directory: &Path, since: SystemTime) -> Vec<PathBuf> {
        let log_name = log.file_name().unwrap_or_default().to_string_lossy();
        let entries = self.list(directory);
        let is_packed = |entry: &&Entry| {
            let plain = PACKED_ENDINGS.iter().find_map(|ending| entry.name.strip_suffix(ending));
            plain.is_some_and(|plain| names::is_rotated(&log_name, plain))
        };
        let is_unreadable = |path: &Path, mut body: Body| {
            let length = body.metadata.len();
            let fails = body.modified() >= since && (!body.gzipped || body.size().is_err());
            // A compressor may be at work. It removes its input only after its last write.
            fails && !path.with_extension("").exists() && body.refresh().is_ok() && body.metadata.len() == length
        };
        let packed = entries.iter().filter(is_packed).map(|entry| entry.path.clone());
        packed.filter(|path| Body::open(path).is_ok_and(|body| is_unreadable(path, body))).collect()
    }

    /// The files beside `log` that have one of the usual rotated names, or with `by_pattern` one that the flow gives.
    pub fn rotated_files(&mut self, log: &Path, by_pattern: bool) -> Vec<PathBuf> {
        let log_name = log.file_name().unwrap_or_default().to_string_lossy();
        let entries = self.list(directory_of(log));
        let stem = names::split_extension(&log_name).0;
        let alike = entries[entries.partition_point(|entry| *entry.name < *stem)..].iter();
        let alike = alike.take_while(|entry| entry.name.starts_with(stem));
        let mut found: Vec<_> = alike.filter(|entry| names::is_rotated(&log_name, &entry.name)).collect();
        if let Some(matches) = self.pattern.filter(|_| by_pattern).map(|pattern| pattern.of(&log_name)) {
            let others =
                entries.iter().filter(|entry| matches(&entry.name) && !names::is_rotated(&log_name, &entry.name));
            found.extend(others.filter(|entry| !self.selected.contains(&*entry.path)));
        }
        let exists = |name: &str| entries.binary_search_by(|entry| entry.name.as_str().cmp(name)).is_ok();
        // While both are there, the compressor has not finished.
        found.retain(|entry| entry.name != log_name && !entry.name.strip_suffix(".gz").is_some_and(exists));
        found.into_iter().map(|entry| entry.path.clone()).collect()
    }
}
