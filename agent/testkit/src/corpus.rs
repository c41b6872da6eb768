//! Public test files, which are kept beside the repository.

use std::path::{Path, PathBuf};

/// A file or folder of `../shared/corpus`. If it is absent the test should return; with `CI` set it fails instead.
pub fn corpus(part: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus").join(part);
    if !path.exists() {
        assert!(std::env::var_os("CI").is_none(), "{} is missing", path.display());
        eprintln!("skipped: {} is missing", path.display());
        return None;
    }
    Some(path)
}
