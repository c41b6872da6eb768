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

/// What the processors for files in other families build on.
pub mod shared {
    pub use crate::get::describe::Describer;
    pub use crate::get::filter::Filter;
    pub use crate::get::stamp::Stamp;
    pub use crate::get::writers::files_being_written;
    pub use crate::put::finish::{Permissions, TIME_FORMAT};
    pub use crate::put::staged::{HiddenNames, Staged, rename_unless_taken};
    pub use crate::tail::body::open_regular;
    pub use crate::tree::{Depth, Met, Walk};
    pub use crate::vigil::{Observer, Vigil};
    pub use crate::watch::{NAMES, WRITES, Watcher};
}

pub static COMPONENTS: &[&weir_api::Descriptor] = &[GetFile::DESCRIPTOR, PutFile::DESCRIPTOR, TailFile::DESCRIPTOR];
