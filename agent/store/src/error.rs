use std::io;
use std::path::PathBuf;

use crate::BlobRef;

/// Why the store could not do what it was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another agent is using the data directory {}", .0.display())]
    Locked(PathBuf),
    #[error(
        "{file} has store format {found}, and this version of weir reads up to format {}",
        crate::format::ENCRYPTED
    )]
    NewerFormat { file: String, found: u32 },
    #[error("the store is encrypted, and no key file was given")]
    KeyNeeded,
    #[error("the store is encrypted with another key")]
    WrongKey,
    /// The disk dropped a blob before it was ever synced. No checkpoint that names it can succeed, so its item must
    /// not be acknowledged.
    #[error("the disk failed to keep a content of {} bytes", .0.len)]
    LostBlob(BlobRef),
    #[error("invalid checkpoint: {0}")]
    Invalid(String),
    /// Worth another try.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Whether the cause is a lack of room on the file system.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Io(error) if is_disk_full(error))
    }
}

pub(crate) fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Tells bytes that are gone for good (`None`) from a failure that may pass.
pub(crate) fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if matches!(error.kind(), NotFound | UnexpectedEof | InvalidData) => Ok(None),
        Err(error) => Err(error),
    }
}
