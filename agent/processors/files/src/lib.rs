//! Processors for local files.

mod tail;
mod tail_file;
mod tree;
mod vigil;
mod watch;

pub use tail_file::TailFile;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[TailFile::DESCRIPTOR];
