use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The space that the files under `dir` take on disk, without the store's reserve file.
///
/// The directory may be in use: a file that vanishes meanwhile counts as nothing.
pub fn allocated_bytes(dir: &Path) -> u64 {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name() != "reserve")
        .filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some(if metadata.is_dir() { allocated_bytes(&entry.path()) } else { metadata.blocks() * 512 })
        })
        .sum()
}
