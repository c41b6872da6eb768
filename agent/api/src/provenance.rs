//! What happened to items, in the terms of NiFi's provenance.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::host::LocalBoxFuture;
use crate::{Item, ItemId};

/// In a flow with a processor of this type, the engine keeps more events, and their items' attributes.
pub const REPORTER: &str = "ReportProvenance";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum EventType {
    Receive,
    Create,
    Fork,
    Join,
    Clone,
    Route,
    Send,
    Drop,
    Expire,
}

impl EventType {
    pub fn name(self) -> &'static str {
        ["RECEIVE", "CREATE", "FORK", "JOIN", "CLONE", "ROUTE", "SEND", "DROP", "EXPIRE"][self as usize]
    }
}

/// A processor, as it was when an event happened.
#[derive(Debug)]
pub struct Component {
    pub id: String,
    pub name: String,
    pub type_name: &'static str,
    pub routes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub kind: EventType,
    /// Milliseconds since 1970.
    pub time: u64,
    pub component: Arc<Component>,
    /// As in NiFi, the parent of a fork or clone, and the child of a join.
    pub item: ItemId,
    pub parents: Vec<ItemId>,
    pub children: Vec<ItemId>,
    /// The route that the item took, or the children.
    pub route: Option<String>,
    /// Why it was dropped or dead-lettered.
    pub details: Option<String>,
    /// The item after the event, without its content, and the size of that.
    pub snapshot: Option<(Item, u64)>,
}

/// A reader's place in the [`Journal`]. The default, and one from before the agent started, is its beginning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub journal: u64,
    pub entries: u64,
    pub events: u64,
}

#[derive(Default)]
pub struct Reading {
    /// Empty at the end of the journal.
    pub events: Vec<Event>,
    /// Events that were overwritten before this reading.
    pub missed: u64,
    /// Whether snapshots of these events were.
    pub lacks_snapshots: bool,
}

/// The agent's latest events, which it keeps in memory.
pub trait Journal {
    fn end(&self) -> Cursor;

    /// Reads at most a few thousand events, and moves the cursor past them.
    fn read(&self, cursor: &mut Cursor) -> Reading;

    /// Waits until there are events, and then until there are `batch` or the processor's schedule says to run.
    fn due(&self, cursor: Cursor, batch: u64) -> LocalBoxFuture<'_, ()>;
}

/// What a new item was made from.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Descent {
    #[default]
    None,
    Child,
    Copy,
    Merge,
}
