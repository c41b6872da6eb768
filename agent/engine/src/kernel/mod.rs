//! All that the actors share: queues, leases, state and the ledger.
//!
//! The kernel does no I/O and reads no timer; it is told the time. It sits behind one lock, taken once or twice
//! for each batch, so whoever holds the lock sees the flow between two commits. That is what a checkpoint records.

mod checkpoint;
mod commit;
mod counters;
mod dates;
mod install;
mod leases;
pub mod lineage;
mod links;
mod maps;
mod operator;
mod pressure;
mod queue;
mod report;
mod safety;
mod shedding;
#[cfg(test)]
mod simulation;
mod take;
mod taps;
mod thinning;
mod vacancy;
mod wear;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use tokio::sync::Notify;
use weir_api::AnyService;
use weir_store::{Blobs, MAP_PREFIX, Recovery, Store};

pub use self::checkpoint::{ACKNOWLEDGE_WITHIN, Cut};
use self::dates::Dates;
pub use self::install::Seat;
use self::leases::Leases;
use self::lineage::Lineage;
pub use self::maps::MapState;
pub use self::pressure::Space;
use self::queue::Queue;
use self::safety::Safety;
pub use self::safety::{Mark, SAFE};
pub use self::shedding::Shedding;
pub use self::take::{Crash, Recalled};
use self::taps::Taps;
use crate::Error;
use crate::clock::Millis;
use crate::faults::Faults;
use crate::graph::Wiring;
use crate::plan::Connection;
use crate::status::QueueKind;
use crate::stored::{self, DEAD_LETTERS, META_KEY, Meta};

const DEAD_LETTER_QUEUE: usize = 0;

/// One concurrent task of one processor.
#[derive(Clone, Copy, Debug)]
pub struct TaskId {
    pub node: usize,
    pub task: usize,
}

pub struct Kernel {
    /// Never shrinks, so that an index stays valid across reloads.
    queues: Vec<Queue>,
    nodes: Vec<NodeState>,
    /// Counts the plans installed.
    pub generation: u64,
    links: links::Links,
    meta: Meta,
    state: BTreeMap<String, Vec<u8>>,
    changed_state: BTreeSet<String>,
    maps: Vec<(String, Arc<MapState>)>,
    /// Those of the plan.
    pub services: Vec<AnyService>,
    changed_since: Option<Millis>,
    safety: Safety,
    /// Queues whose windows want filling, and from where.
    pub reads: VecDeque<(usize, u64)>,
    pub space: Space,
    pub dates: Dates,
    /// How many of the queue tools are at work.
    pub operators: usize,
    /// A stop waits for this, so the flash budget does not put it off.
    needed_to_stop: Option<Mark>,
    pub faults: Faults,
    blobs: Blobs,
    checkpoints: u64,
    failed: u64,
    started: Millis,
    pub taps: Taps,
    pub lineage: Lineage,
    last_intake: Millis,
    /// Everything but what workers hold is finished, and the agent is to exit when that is too.
    draining: bool,
    /// Someone waits for `signals.room`.
    room_is_awaited: bool,
    pub signals: Arc<Signals>,
}

#[derive(Default)]
pub struct Signals {
    pub room: Notify,
    pub safe: Notify,
}

pub struct NodeState {
    pub wiring: Arc<Wiring>,
    pub seat: Arc<Seat>,
    /// Signalled when there may be input, or held items should be flushed.
    pub input: Arc<Notify>,
    tasks: Vec<Leases>,
    /// Its new items count as accepted, and the quota holds it back.
    pub is_source: bool,
    pub is_listener: bool,
    pub picks_outputs: bool,
    /// Tasks that may have more to take in.
    pub behind: usize,
    pub fault: Option<String>,
    /// When its wait for room forces a checkpoint.
    spill_at: Option<Millis>,
    /// The last commit that its sender could not go on without.
    urged: Option<Mark>,
    /// Until when a retry has paused it.
    paused_until: Millis,
    hunt: Option<take::Hunt>,
    /// Rotates the inputs, so that none is starved.
    turn: usize,
    /// Whether its last batch began with a high lane.
    served_high_lane: bool,
    /// The name of the link that it sends over.
    link: Option<String>,
    has_dead_letters: bool,
    taken: u64,
    sent: u64,
    taken_bytes: u64,
    sent_bytes: u64,
    restarts: u64,
}

impl Kernel {
    pub fn recover(store: &Store, recovery: &Recovery) -> Result<Self, Error> {
        let mut state: BTreeMap<_, _> = store.state().map(|(key, value)| (key.to_owned(), value.to_vec())).collect();
        let stored_meta = state.remove(META_KEY).map(|bytes| Meta::decode(&bytes)).transpose()?;
        let mut queues = vec![Queue::new(DEAD_LETTERS)];
        for info in store.queues() {
            match &*info.name {
                DEAD_LETTERS => queues[DEAD_LETTER_QUEUE] = Queue::recovered(info),
                name if name.starts_with(MAP_PREFIX) => {}
                _ => queues.push(Queue::recovered(info)),
            }
        }
        let spec = Connection { id: DEAD_LETTERS.to_owned(), name: "dead letters".to_owned(), ..Connection::default() };
        queues[DEAD_LETTER_QUEUE].configure(spec, QueueKind::DeadLetter);
        let mut kernel = Self {
            queues,
            nodes: Vec::new(),
            generation: 0,
            links: BTreeMap::new(),
            changed_since: stored_meta.is_none().then_some(0),
            started: stored_meta.as_ref().map_or(0, |meta| meta.running_time),
            meta: stored_meta.unwrap_or_else(Meta::fresh),
            state,
            changed_state: BTreeSet::new(),
            maps: Vec::new(),
            services: Vec::new(),
            safety: Safety::new(),
            reads: VecDeque::new(),
            space: Space::default(),
            dates: Dates::default(),
            operators: 0,
            needed_to_stop: None,
            faults: Faults::default(),
            blobs: store.blobs(),
            checkpoints: 0,
            failed: 0,
            taps: Taps::default(),
            lineage: Lineage::new(),
            last_intake: 0,
            draining: false,
            room_is_awaited: false,
            signals: Arc::default(),
        };
        kernel.recover_dates();
        kernel.recover_wear();
        if !recovery.damage.is_empty() {
            kernel.account_for_damage(&recovery.damage);
        }
        Ok(kernel)
    }

    pub fn node(&mut self, node: usize) -> &mut NodeState {
        &mut self.nodes[node]
    }

    pub fn agent_id(&self) -> &str {
        &self.meta.agent_id
    }

    /// The running time of the last checkpoint.
    pub fn running_time(&self) -> Millis {
        self.meta.running_time
    }

    pub fn blobs(&self) -> Blobs {
        self.blobs.clone()
    }

    pub fn queue_id(&self, queue: usize) -> &str {
        &self.queues[queue].spec.id
    }

    pub fn state_of(&self, processor_id: &str) -> BTreeMap<String, Vec<u8>> {
        let prefix = stored::state_prefix(processor_id);
        let entries = self.state.range(prefix.clone()..);
        entries.map_while(|(key, value)| Some((key.strip_prefix(&prefix)?.to_owned(), value.clone()))).collect()
    }

    pub fn is_safe(&self, mark: Mark) -> bool {
        self.safety.is_safe(mark)
    }

    /// Data has come in, or a listener has just become ready for some.
    pub fn expect_intake(&mut self, now: Millis) {
        (self.last_intake, self.draining) = (now, false);
    }

    /// A processor works again.
    pub fn recovered(&mut self, node: usize, now: Millis) {
        if self.nodes[node].fault.take().is_some() {
            let name = self.nodes[node].wiring.name();
            self.faults.flush(Some(name), now);
            log::info!(target: name, "working again");
        }
    }

    /// A processor is backing off.
    pub fn stalled(&mut self, node: usize, fault: String, now: Millis) {
        self.faults.report(self.nodes[node].wiring.name(), &fault, now);
        self.nodes[node].fault = Some(fault);
        // Those who wait for it to make room should go to disk instead.
        self.signal_room();
    }

    pub fn changed(&mut self, now: Millis) {
        self.changed_since.get_or_insert(now);
    }

    fn count_dropped(&mut self, cause: &str, items: u64) {
        match self.meta.ledger.dropped.get_mut(cause) {
            Some(count) => *count += items,
            None => drop(self.meta.ledger.dropped.insert(cause.to_owned(), items)),
        }
    }

    fn signal_room(&mut self) {
        if std::mem::take(&mut self.room_is_awaited) {
            self.signals.room.notify_waiters();
        }
    }

    fn signal_safe(&mut self) {
        if self.safety.advance() {
            self.signals.safe.notify_waiters();
        }
    }

    fn signal_all(&mut self) {
        self.signal_room();
        self.nodes.iter().for_each(|node| node.input.notify_waiters());
    }
}

impl NodeState {
    fn new(wiring: Wiring) -> Self {
        let tasks = wiring.node.tasks;
        Self {
            seat: Arc::default(),
            input: Arc::default(),
            tasks: (0..tasks).map(|_| Leases::default()).collect(),
            is_source: wiring.inputs.is_empty(),
            is_listener: false,
            picks_outputs: false,
            behind: tasks,
            fault: None,
            spill_at: None,
            urged: None,
            paused_until: 0,
            hunt: None,
            turn: 0,
            served_high_lane: false,
            link: None,
            has_dead_letters: false,
            taken: 0,
            sent: 0,
            taken_bytes: 0,
            sent_bytes: 0,
            restarts: 0,
            wiring: Arc::new(wiring),
        }
    }
}
