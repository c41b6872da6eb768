//! How data enters a flow, and how a source learns that it may acknowledge it.

use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::host::{Host, Need, Step};
use crate::provenance::Journal;
use crate::{Error, Item, Route, Session, blocking};

/// The way into the flow. A clone starts empty and commits by itself, so give each connection its own.
pub struct Intake {
    session: Session,
    pending_bytes: usize,
}

impl Intake {
    /// A batch stays in the processor's cache on its way through the flow.
    const BATCH_ITEMS: usize = 128;
    const BATCH_BYTES: usize = 256 * 1024;

    #[doc(hidden)]
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self { session: Session::new(host), pending_bytes: 0 }
    }

    #[inline]
    pub fn push(&mut self, item: Item, route: Route) {
        self.pending_bytes += item.footprint();
        self.session.send(item, route);
    }

    /// Accepts bad input, so that it is kept with its reason: on the error's route or on `failure` if the flow
    /// connects it, else in the dead-letter queue.
    pub fn reject(&mut self, item: Item, error: Error) {
        self.pending_bytes += item.footprint();
        self.session.steps.push(Step::Fail(item, error));
    }

    /// Commits any number of items in batches, for a sender that waits for one answer to all of them. So a flow that
    /// stays without room gets them anyway. With `is_slow`, they are made beside the actors.
    pub async fn commit_all(
        &mut self,
        mut items: impl Iterator<Item = io::Result<Item>> + Send + 'static,
        is_slow: bool,
        route: Route,
    ) -> io::Result<Receipt> {
        const WAIT_FOR_ROOM: Duration = Duration::from_secs(1);
        loop {
            let next_batch = move || {
                let (mut batch, mut size) = (Vec::new(), 0);
                while size < Self::BATCH_BYTES
                    && let Some(item) = items.next().transpose()?
                {
                    size += item.footprint();
                    batch.push(item);
                }
                io::Result::Ok((items, batch, size < Self::BATCH_BYTES))
            };
            let (batch, is_last);
            (items, batch, is_last) = if is_slow { blocking(next_batch).await } else { next_batch() }?;
            batch.into_iter().for_each(|item| self.push(item, route));
            let receipt = self.commit();
            if is_last {
                return Ok(receipt);
            }
            if !self.is_held() {
                let _ = tokio::time::timeout(WAIT_FOR_ROOM, self.room_now()).await;
            }
        }
    }

    /// Whether a batch has been pushed: time to commit, and to wait for room.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.session.steps.len() >= Self::BATCH_ITEMS || self.pending_bytes >= Self::BATCH_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.session.steps.is_empty()
    }

    /// Hands what was pushed, and any change of state, to the flow. It never waits, and works without room too.
    /// Ignore the receipt unless there is something to acknowledge or delete.
    pub fn commit(&mut self) -> Receipt {
        self.pending_bytes = 0;
        let mark = self.session.host.commit(&mut self.session.steps);
        Receipt { host: Arc::clone(&self.session.host), mark, issued: Instant::now() }
    }

    /// Lets the rest of the flow run, and waits until it can take another batch or the agent is stopping.
    /// Call it between batches. It is safe to cancel.
    pub async fn room(&self) {
        self.session.host.room(true).await;
    }

    /// Like [`room`](Self::room), for a sender that cannot wait, such as UDP: a full memory window goes to disk at once.
    pub async fn room_now(&self) {
        self.session.host.room(false).await;
    }

    pub fn has_room(&self) -> bool {
        self.session.host.has_room()
    }

    /// Whether the store or a limited queue is full. Unlike a lack of room, that may last long.
    pub fn is_held(&self) -> bool {
        self.session.host.is_held()
    }

    /// A listener calls this once it is bound or subscribed. That ends its back-off and clears its fault.
    pub fn ready(&self) {
        self.session.host.ready();
    }

    /// Cancelled when the agent stops or reloads. Commit what was read, acknowledge what becomes safe, and return.
    pub fn stopping(&self) -> CancellationToken {
        self.session.host.stopping().clone()
    }

    /// Logs a fault and shows it in `weir status`. Repeats are folded into one line with a count.
    pub fn report(&self, fault: impl Display) {
        self.session.report(fault);
    }

    /// The agent's lineage events.
    pub fn journal(&self) -> Box<dyn Journal> {
        self.session.host.journal()
    }

    /// For the rare listener that also has an input: waits for some. Commit the session when done.
    pub async fn inputs(&self) -> Session {
        self.session.host.input().await;
        Session::new(Arc::clone(&self.session.host))
    }
}

impl Clone for Intake {
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.session.host))
    }
}

/// Tells when a commit is safe: when all that came of it is delivered, or in a synced checkpoint.
/// Commits become safe in the order in which they were made.
#[derive(Clone)]
pub struct Receipt {
    host: Arc<dyn Host>,
    mark: u64,
    issued: Instant,
}

impl Receipt {
    pub fn is_safe(&self) -> bool {
        self.host.is_safe(self.mark)
    }

    /// Waits until the commit is safe, forcing a checkpoint 250 ms after it. It is safe to cancel.
    /// While the disk is failing this may take any time.
    pub async fn safe(&self) {
        if !self.is_safe() {
            self.host.hasten(self.mark, Need::Since(self.issued));
            self.host.safe(self.mark).await;
        }
    }

    /// Says that the sender can send no more until it is acknowledged. That forces a checkpoint at once,
    /// unless delivery is about to finish.
    pub fn urge(&self) {
        self.host.hasten(self.mark, Need::Now);
    }

    /// [`urge`](Self::urge), then [`safe`](Self::safe).
    pub async fn safe_soon(&self) {
        self.urge();
        self.safe().await;
    }
}
