//! Which files are open for writing, as far as `/proc` shows it to this user.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

const OWNER_WRITES: u32 = 0o200;

/// Their names. A file is never touched, since its file system might hang.
pub fn files_being_written() -> HashSet<PathBuf> {
    let entries = |directory: PathBuf| fs::read_dir(directory).into_iter().flatten().flatten();
    let processes = entries("/proc".into()).filter(|entry| entry.file_name().as_encoded_bytes()[0].is_ascii_digit());
    let descriptors = processes.flat_map(|process| entries(process.path().join("fd")));
    // The link of a descriptor has the permissions that it was opened with.
    let writing = descriptors.filter(|link| link.metadata().is_ok_and(|link| link.mode() & OWNER_WRITES != 0));
    writing.filter_map(|link| fs::read_link(link.path()).ok()).filter(|path| path.is_absolute()).collect()
}
