//! Processors for local files.

mod get;
mod get_file;
mod put;
mod put_file;
mod tail;
mod tail_file;
mod tree;
mod vigil;
mod watch;

pub use get_file::GetFile;
pub use put::{Place, Rendition};
pub use put_file::PutFile;
pub use tail_file::TailFile;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[GetFile::DESCRIPTOR, PutFile::DESCRIPTOR, TailFile::DESCRIPTOR];
