//! A compressed, checkpointed log of queues and keyed state.
//!
//! [`Store`] is synchronous and has one owner, who decides when to [commit](Store::commit) a [`Checkpoint`] and calls
//! [`Store::maintain`] in between. Large contents live beside the log as [`Blobs`]. All file access goes through
//! [`Disk`], so tests run on [`sim::SimDisk`] and cut the power anywhere.
//!
//! `docs/store-format.md` gives the byte layout and the order of writes that recovery relies on.

mod archive;
mod blob;
mod block;
mod codec;
mod conversion;
mod disk;
mod error;
mod format;
mod index;
mod key;
mod maintenance;
mod map;
mod options;
mod records;
mod recovery;
mod reserve;
mod segment;
pub mod sim;
mod snapshot;
mod store;
mod wear;

pub use archive::{ArchiveId, ArchiveReader, ArchiveWriter, PART_SIZE};
pub use blob::{Blob, BlobReader, BlobWriter, Blobs};
pub use disk::{Disk, DiskFile, RealDisk};
pub use error::Error;
pub use format::is_store_file;
pub use key::{Key, KeyId};
pub use map::{Draft, MAP_PREFIX, Map};
pub use options::Options;
pub use records::{BlobRef, NUMBERS, Record, Records};
pub use recovery::Recovery;
pub use sim::SimDisk;
pub use store::{Checkpoint, Page, QueueChange, QueueInfo, Store, Usage};
