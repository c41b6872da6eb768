//! What an agent says about itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What an agent of an older version leaves out reads as zero, here and in the parts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub running: bool,
    /// Twelve hex digits, made with the data directory.
    pub agent_id: String,
    /// Since the agent started; zero for a stopped one.
    pub uptime_millis: u64,
    pub ledger: Ledger,
    /// Items since the agent started that took a failure route which the flow wires or drops, outages aside.
    pub failed: u64,
    pub queues: Vec<QueueStatus>,
    /// Empty for a stopped agent.
    pub processors: Vec<ProcessorStatus>,
    pub links: Vec<LinkStatus>,
    pub counters: Vec<CounterStatus>,
    /// The most recent ones, oldest first.
    pub faults: Vec<Fault>,
    pub store: StoreStatus,
}

/// Where every item went, since the data directory was made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    /// Taken in by sources.
    pub accepted: u64,
    /// Made from other items: copies, children, merges, responses.
    pub created: u64,
    /// Confirmed by a destination.
    pub delivered: u64,
    /// Ended after serving its purpose, such as the parts of a merge.
    pub consumed: u64,
    /// Counted from the queues themselves, parked ones included.
    pub queued: u64,
    /// Counted from the dead-letter queue itself.
    pub dead_lettered: u64,
    /// By cause.
    pub dropped: BTreeMap<String, u64>,
}

impl Ledger {
    pub fn entered(&self) -> u64 {
        self.accepted + self.created
    }

    pub fn accounted_for(&self) -> u64 {
        self.delivered + self.consumed + self.queued + self.dead_lettered + self.dropped.values().sum::<u64>()
    }

    pub fn adds_up(&self) -> bool {
        self.entered() == self.accounted_for()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueStatus {
    pub id: String,
    pub name: String,
    pub kind: QueueKind,
    pub items: u64,
    /// Of content and attributes, before compression; an estimate for what is on disk.
    pub bytes: u64,
    /// The outputs that feed it. Like `destination`, known only for a connection of a running flow.
    pub sources: Vec<Output>,
    /// The id of the processor that it leads to.
    pub destination: Option<String>,
    /// Items that came and went since the agent started.
    pub items_in: u64,
    pub items_out: u64,
    /// The running time since its oldest item was made. Unknown while its head is only on disk.
    pub oldest_millis: Option<u64>,
    /// The flow's limits, at which it holds back what feeds it.
    pub max_items: Option<u64>,
    pub max_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// The processor's id.
    pub processor: String,
    pub route: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueueKind {
    #[default]
    Connection,
    /// It holds data, but the flow no longer has its connection.
    Parked,
    DeadLetter,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessorStatus {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// Inputs finished since the flow was loaded.
    pub taken: u64,
    /// Items sent on or delivered since then.
    pub sent: u64,
    /// The content of those inputs and items.
    pub taken_bytes: u64,
    pub sent_bytes: u64,
    pub restarts: u64,
    /// Why it may not run, if it is held back by a full store or queue, or by its link.
    pub held: Option<String>,
    /// Why it is backing off, if it is.
    pub fault: Option<String>,
}

/// Bytes are those on the wire, in both directions. A stopped agent has the counts as of its last bytes, and no limits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LinkStatus {
    pub name: String,
    pub today_bytes: u64,
    pub month_bytes: u64,
    pub total_bytes: u64,
    pub daily_budget: Option<u64>,
    pub monthly_budget: Option<u64>,
    pub bytes_per_second: Option<u64>,
    /// Why its sinks may send from high lanes at most.
    pub held: Option<String>,
}

/// A number that a processor such as UpdateCounter keeps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CounterStatus {
    /// The processor's id.
    pub id: String,
    /// Its name, or for a stopped agent its id.
    pub processor: String,
    pub name: String,
    pub value: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    pub component: String,
    pub message: String,
    pub count: u64,
    /// Milliseconds since 1970.
    pub first: u64,
    pub last: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoreStatus {
    pub used_bytes: u64,
    /// Of those, dead letters and parked queues, which do not count against the quota.
    pub set_aside_bytes: u64,
    /// Zero for a stopped agent.
    pub quota_bytes: u64,
    /// Whether sources are held by the quota or a full disk.
    pub full: bool,
    /// Since the agent started.
    pub written_bytes: u64,
    pub checkpoints: u64,
    pub flash: FlashStatus,
}

/// An estimate of what the device has written for the store, in whole pages and with the file system's metadata.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FlashStatus {
    pub total_bytes: u64,
    /// In the last `recent_millis` of running time, which grow to about a day.
    pub recent_bytes: u64,
    pub recent_millis: u64,
    /// Those scaled to a day, once they cover an hour.
    pub bytes_per_day: Option<u64>,
    /// For a day. A stopped agent has none.
    pub budget_bytes: Option<u64>,
    pub state: FlashState,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FlashState {
    #[default]
    Normal,
    /// Checkpoints are rarer.
    Saving,
    /// Sources are held.
    Spent,
}
