//! The options of every command that opens a store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_store::{Disk, Key};

#[derive(clap::Args)]
pub struct DataDir {
    /// Where the agent keeps its queues and state
    #[arg(long = "data-dir", id = "data_dir", value_name = "DIR")]
    pub path: PathBuf,
    /// The key that the data directory is encrypted with; `openssl rand -hex 32` makes one
    #[arg(long, value_name = "FILE")]
    pub key_file: Option<PathBuf>,
}

impl DataDir {
    pub fn key(&self) -> Result<Option<Key>, String> {
        self.key_file.as_deref().map(read_key).transpose()
    }

    /// The locked directory, with its key if one was given.
    pub fn unlock(&self, disk: Arc<dyn Disk>) -> Result<Arc<dyn Disk>, String> {
        Ok(with_key(disk, self.key()?))
    }
}

pub fn read_key(path: &Path) -> Result<Key, String> {
    Key::read(path).map_err(|error| format!("cannot use the key file {}: {error}", path.display()))
}

pub fn with_key(disk: Arc<dyn Disk>, key: Option<Key>) -> Arc<dyn Disk> {
    match key {
        Some(key) => key.unlock(disk),
        None => disk,
    }
}
