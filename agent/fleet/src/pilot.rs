//! How the fleet's threads see and steer the agent.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use weir_engine::plan::Plan;
use weir_engine::status::Status;
use weir_engine::{Agent, Monitor};
use weir_http::client::Cancel;

/// What faults and log lines of the client are filed under.
pub const COMPONENT: &str = "fleet";

/// Something to be done to the agent.
pub struct Change {
    plan: Option<Plan>,
    stopped: BTreeSet<String>,
    done: oneshot::Sender<()>,
}

impl Change {
    pub async fn apply(self, agent: &mut Agent) {
        agent.set_stopped(self.stopped).await;
        if let Some(plan) = self.plan {
            agent.reload(&plan).await;
        }
        _ = self.done.send(());
    }
}

pub struct Pilot {
    changes: mpsc::UnboundedSender<Change>,
    monitor: Mutex<Option<Monitor>>,
    news: Mutex<News>,
}

#[derive(Default)]
struct News {
    is_waiting: bool,
    /// Ends the heartbeat that the server is holding.
    held: Option<Cancel>,
}

impl Pilot {
    pub fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<Change>) {
        let (changes, receiver) = mpsc::unbounded_channel();
        (Arc::new(Self { changes, monitor: Mutex::default(), news: Mutex::default() }), receiver)
    }

    pub fn watch(&self, monitor: Monitor) {
        *self.monitor.lock() = Some(monitor);
    }

    pub fn monitor(&self) -> Option<Monitor> {
        self.monitor.lock().clone()
    }

    pub fn status(&self) -> Status {
        self.monitor().map(|monitor| monitor.status()).unwrap_or_default()
    }

    pub fn fault(&self, message: &str) {
        match self.monitor() {
            Some(monitor) => monitor.report(COMPONENT, message),
            None => log::warn!(target: COMPONENT, "{message}"),
        }
    }

    /// Returns when it is done, or the agent is stopping.
    pub fn change(&self, plan: Option<Plan>, stopped: &BTreeSet<String>) {
        let (done, is_done) = oneshot::channel();
        _ = self.changes.send(Change { plan, stopped: stopped.clone(), done });
        _ = is_done.blocking_recv();
    }

    pub fn is_closed(&self) -> bool {
        self.changes.is_closed()
    }

    /// There is something that the server should hear now.
    pub fn announce(&self) {
        let mut news = self.news.lock();
        news.is_waiting = true;
        news.held.take().inspect(|held| held.cancel());
    }

    /// Lets news cut the next request short, until [`end_hold`](Self::end_hold). Says whether there was any before.
    pub fn begin_hold(&self, held: Cancel) -> bool {
        std::mem::replace(&mut *self.news.lock(), News { is_waiting: false, held: Some(held) }).is_waiting
    }

    /// Whether the request was cut short.
    pub fn end_hold(&self) -> bool {
        self.news.lock().held.take().is_none()
    }
}
