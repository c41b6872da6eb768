//! Reads, writes and splits content of any size in flat memory. Small content costs no allocation.

mod draft;
pub mod fragments;
mod reader;

pub use draft::Draft;
pub use reader::Reader;
