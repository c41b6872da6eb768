//! An operator's work on queues: looking, purging, replaying, and carrying items elsewhere.
//!
//! A [`Client`] talks to a session over a socket. The session runs on a thread of the agent, or, for a stopped agent,
//! beside a kernel and a keeper that have no processors. Files are the client's business, so an agent needs no access
//! to the place of an export.

mod client;
mod export;
mod import;
pub(crate) mod session;
mod wire;

use serde::{Deserialize, Serialize};
use weir_store::KeyId;

pub use self::client::{Client, Glimpse};
pub use self::export::{Contents, inspect_export};
use crate::status::QueueKind;

/// The version of what clients and sessions say to each other.
pub const PROTOCOL: u32 = 1;

/// Told how much of the work is done, in items or in bytes.
pub type Progress<'a> = &'a mut dyn FnMut(u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overview {
    pub key: Option<KeyId>,
    /// Whether the connections of the last flow that ran are known.
    pub knows_flow: bool,
    pub queues: Vec<Summary>,
    /// What opening a stopped agent's store found.
    pub damage: Vec<String>,
}

/// A queue at one moment. Work on it leaves out the items that came later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub id: String,
    pub name: String,
    pub kind: QueueKind,
    /// The processor that takes from it.
    pub processor: Option<String>,
    pub items: u64,
    pub bytes: u64,
    /// The position after its last stored item.
    pub(crate) end: u64,
}

/// What became of the items of one piece of work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub items: u64,
    /// Unreadable, and left where they are.
    pub damaged: u64,
    /// Left because a processor is working on them.
    pub in_use: u64,
    /// Imported before; or dead letters whose processor has no input.
    pub skipped: u64,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.items += other.items;
        self.damaged += other.damaged;
        self.in_use += other.in_use;
        self.skipped += other.skipped;
    }
}
