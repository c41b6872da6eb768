//! What the receivers share.

mod delimited;
mod inbox;
pub mod lumberjack;
mod server;

use weir_api::prelude::*;

pub use delimited::{Delimited, Delimiting};
pub use inbox::{Batching, Inbox, Joining};
pub use server::{Caller, Protocol, TcpPort};

/// A message is whole in memory.
pub const LARGEST_MESSAGE: usize = 16 * 1024 * 1024;

pub fn message_limit(size: Size) -> Result<usize> {
    let limit = Some(size.as_usize()).filter(|limit| (1..=LARGEST_MESSAGE).contains(limit));
    limit.ok_or_else(|| Error::property("Receive Buffer Size", "this must be from 1 B to 16 MB"))
}
