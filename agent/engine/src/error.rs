use std::io;

/// Why an agent cannot start, or could not stop cleanly.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the data directory has agent format {found}, and this version of weir reads format {known}")]
    NewerFormat { found: u32, known: u32 },
    #[error("the agent's own record in the store is unreadable: {0}")]
    Unreadable(#[from] postcard::Error),
    #[error("the store is not encrypted; `weir run --key-file` encrypts it")]
    NotEncrypted,
    #[error(transparent)]
    Store(#[from] weir_store::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}
