//! How PutFile writes: under a hidden name, synced, then renamed, with one sync of the directory for a whole batch.

pub mod finish;
pub mod staged;
pub mod writer;

use std::path::Path;

use weir_api::prelude::*;

/// Where another family's sink puts its files.
pub struct Place {
    pub directory: Expr,
    pub replaces: bool,
    /// Without one, that of the process counts.
    pub umask: Option<u32>,
    pub owner: Option<Expr>,
    pub group: Option<Expr>,
}

/// What differs between the sinks that write files. Its calls may block.
pub trait Rendition: Send + 'static {
    /// The item with the content that its file is to have.
    fn render(&mut self, item: &Item) -> Result<Item>;

    /// `rendered` is on disk at `path`.
    fn delivered(&self, item: &mut Item, rendered: &Item, path: &Path) -> Route;

    fn failed(&self, error: Error) -> Error {
        error
    }

    /// The path that a value of `Directory` stands for.
    fn path<'a>(&self, directory: &'a str) -> Result<&'a str> {
        Ok(directory)
    }
}
