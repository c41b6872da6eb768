//! The transaction under all shapes, for the few processors that fit none.

use std::fmt::Display;
use std::sync::Arc;

use crate::host::{Host, Step, Ticket};
use crate::{Error, Item, Result, Route, Transaction};

/// An input that a [`Worker`](crate::Worker) keeps for later. It still counts as queued, so it survives a crash,
/// and the engine may move it out of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Held(Ticket);

/// Takes inputs and decides on them. The decisions, and any change of state, take effect together at the commit.
pub struct Session {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) steps: Vec<Step>,
    setback: Option<Error>,
}

impl Session {
    #[doc(hidden)]
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self { host, steps: Vec::new(), setback: None }
    }

    #[doc(hidden)]
    pub fn take_setback(&mut self) -> Option<Error> {
        self.setback.take()
    }

    /// Up to `limit` inputs, perhaps none. Each must be sent, failed, consumed, discarded, penalized or held.
    pub fn take(&mut self, limit: usize) -> Vec<Item> {
        let mut items = Vec::new();
        self.host.take(limit, &mut items);
        items
    }

    /// Passes on an input, or a new item.
    #[inline]
    pub fn send(&mut self, item: Item, route: Route) {
        self.steps.push(Step::Send(item, route));
    }

    /// Like [`send`](Self::send), but the next processor sees it only after the penalty period.
    pub fn send_penalized(&mut self, item: Item, route: Route) {
        self.steps.push(Step::SendPenalized(item, route));
    }

    /// Like [`send`](Self::send), for an input that a destination now has.
    pub fn deliver(&mut self, item: Item, route: Route) {
        self.steps.push(Step::Deliver(item, route));
    }

    /// Leaves an item to the engine, which acts on the kind of the error.
    pub fn fail(&mut self, item: Item, error: Error) {
        self.steps.push(Step::Fail(item, error));
    }

    /// Returns an input to its queue, unchanged and hidden for the penalty period.
    pub fn penalize(&mut self, item: Item) {
        self.steps.push(Step::Penalize(item.ticket));
    }

    /// Drops an input because the flow says so. The ledger counts it under `cause`.
    pub fn discard(&mut self, item: Item, cause: &'static str) {
        self.steps.push(Step::Discard(item.ticket, cause));
    }

    /// Ends an input whose data lives on in an output of this commit, or in the state.
    #[inline]
    pub fn consume(&mut self, input: impl Into<Held>) {
        self.steps.push(Step::Consume(input.into().0));
    }

    /// Keeps an input, unchanged, for a later run.
    #[inline]
    pub fn hold(&mut self, item: Item) -> Held {
        self.steps.push(Step::Hold(item.ticket));
        Held(item.ticket)
    }

    /// Brings held inputs back, in the order given, from disk if need be. They stay held until decided on.
    /// For flat memory ask for a few hundred at a time, and at most about a megabyte.
    pub async fn recall(&mut self, held: &[Held]) -> Result<Vec<Item>> {
        self.host.recall(held.iter().map(|held| held.0).collect()).await
    }

    /// Whether to pass on what is held without waiting for more, since no more can come: the store is full, or
    /// the agent is draining.
    pub fn should_flush(&self) -> bool {
        self.host.should_flush()
    }

    /// Logs a fault and shows it in `weir status`. Repeats are folded into one line with a count.
    pub fn report(&self, fault: impl Display) {
        self.host.report(&fault.to_string());
    }

    /// Makes changes to a shared map part of the next commit, which also ends the transaction.
    pub fn change(&mut self, transaction: Box<dyn Transaction>) {
        self.steps.push(Step::Change(transaction));
    }

    /// Something outside is unavailable. After this run the undecided inputs return to their queue, in order, and
    /// the worker pauses. It keeps what it holds.
    pub fn back_off(&mut self, error: Error) {
        self.setback = Some(error);
    }

    /// Commits, and waits until that and all that was taken is on disk: within 250 ms, or at once if it is urgent.
    pub async fn checkpoint(&mut self, is_urgent: bool) {
        self.commit();
        self.host.checkpoint(is_urgent).await;
    }

    /// Commits now. The engine also does so after each successful run of a worker.
    pub fn commit(&mut self) {
        self.host.commit(&mut self.steps);
    }
}

impl From<Item> for Held {
    fn from(item: Item) -> Self {
        Self(item.ticket)
    }
}

impl Held {
    #[doc(hidden)]
    pub fn ticket(self) -> Ticket {
        self.0
    }
}
