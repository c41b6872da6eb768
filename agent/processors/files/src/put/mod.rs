//! How PutFile writes: under a hidden name, synced, then renamed, with one sync of the directory for a whole batch.

pub mod finish;
pub mod staged;
pub mod writer;
