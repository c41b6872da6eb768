//! Requests that wait outside the flow until their senders confirm them. A sender keeps its copy until then, so
//! they need not outlast a crash.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use weir_api::prelude::*;
use weir_net::PeerNames;

use super::package::Package;
use super::refusal::Refusal;

const MOST_HOLDS: usize = 1024;
const MOST_MEMORY: usize = 8 * 1024 * 1024;

/// What a request has brought.
pub(super) enum Received {
    Items(Vec<Item>),
    Package(Package),
}

pub(super) struct Holds {
    lifetime: Duration,
    /// The oldest first.
    waiting: RefCell<VecDeque<Hold>>,
    has_grown: Notify,
}

struct Hold {
    id: String,
    owner: Option<Rc<PeerNames>>,
    since: Instant,
    memory: usize,
    received: Received,
}

impl Holds {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, waiting: RefCell::default(), has_grown: Notify::new() }
    }

    /// Returns the id of the hold.
    pub fn add(&self, received: Received, owner: Option<Rc<PeerNames>>) -> Result<String, Refusal> {
        let mut waiting = self.waiting.borrow_mut();
        if waiting.len() >= MOST_HOLDS || waiting.iter().map(|hold| hold.memory).sum::<usize>() >= MOST_MEMORY {
            return Err(Refusal::later("too many requests wait for their confirmation"));
        }
        let memory = match &received {
            Received::Items(items) => items.iter().map(Item::footprint).sum(),
            Received::Package(package) => package.footprint(),
        };
        let id = uuid::Builder::from_random_bytes(fastrand::u128(..).to_be_bytes()).into_uuid().to_string();
        waiting.push_back(Hold { id: id.clone(), owner, since: Instant::now(), memory, received });
        self.has_grown.notify_one();
        Ok(id)
    }

    pub fn take(&self, id: &str, owner: Option<&PeerNames>) -> Option<Received> {
        let mut waiting = self.waiting.borrow_mut();
        let index = waiting.iter().position(|hold| hold.id == id && hold.owner.as_deref() == owner)?;
        waiting.remove(index).filter(|hold| hold.since.elapsed() < self.lifetime).map(|hold| hold.received)
    }

    /// Frees what senders have left.
    pub async fn expire(&self) {
        loop {
            self.waiting.borrow_mut().retain(|hold| hold.since.elapsed() < self.lifetime);
            let oldest = self.waiting.borrow().front().map(|hold| hold.since);
            match oldest {
                Some(since) => sleep(self.lifetime.saturating_sub(since.elapsed())).await,
                None => self.has_grown.notified().await,
            }
        }
    }
}
