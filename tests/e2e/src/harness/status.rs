//! The part of `weir status --json` that scripts rely on, declared apart from the product so that a change shows.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Status {
    pub running: bool,
    pub ledger: Ledger,
    pub queues: Vec<Queue>,
    pub processors: Vec<Processor>,
    pub links: Vec<Link>,
    pub faults: Vec<Fault>,
    pub store: Store,
}

#[derive(Debug, Deserialize, PartialEq)]
pub struct Ledger {
    pub accepted: u64,
    pub created: u64,
    pub delivered: u64,
    pub consumed: u64,
    pub queued: u64,
    pub dead_lettered: u64,
    pub dropped: BTreeMap<String, u64>,
}

#[derive(Debug, Deserialize)]
pub struct Queue {
    pub kind: String,
    pub items: u64,
}

#[derive(Debug, Deserialize)]
pub struct Processor {
    pub name: String,
}

#[derive(Debug, Deserialize)]
pub struct Link {
    pub today_bytes: u64,
    pub total_bytes: u64,
    pub held: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Fault {
    pub message: String,
}

#[derive(Debug, Deserialize)]
pub struct Store {
    pub full: bool,
    pub written_bytes: u64,
    pub checkpoints: u64,
}

impl Ledger {
    pub fn dropped(&self) -> u64 {
        self.dropped.values().sum()
    }

    pub fn adds_up(&self) -> bool {
        self.accepted + self.created
            == self.delivered + self.consumed + self.queued + self.dead_lettered + self.dropped()
    }
}

impl Status {
    pub fn parked(&self) -> u64 {
        self.queues.iter().filter(|queue| queue.kind == "parked").map(|queue| queue.items).sum()
    }

    pub fn has_fault(&self, words: &str) -> bool {
        self.faults.iter().any(|fault| fault.message.contains(words))
    }
}
