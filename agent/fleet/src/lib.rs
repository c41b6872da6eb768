//! The agent's side of a fleet. `docs/managed-agents.md` is its manual, and `docs/fleet-protocol.md` has the messages.
//!
//! One thread talks to the server, and sleeps in a held request while there is nothing to do. A second exists only
//! while a flow is on probation, so that a dead link cannot delay a revert. Both change the flow through [`Change`]s,
//! which whoever owns the [`Agent`](weir_engine::Agent) applies.

mod assets;
mod bundle;
mod carry;
mod flows;
mod guard;
mod health;
mod identity;
mod link;
mod manifest;
mod operations;
mod pace;
mod pilot;
mod probation;
mod report;
mod session;
mod settings;
mod stored;
mod tap;
mod updates;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use weir_engine::Monitor;
use weir_engine::plan::Plan;
pub use weir_net::Proxy;
use weir_store::Disk;

use crate::flows::Flows;
pub use crate::flows::Loader;
pub use crate::guard::enforce_policy;
pub use crate::identity::{enrol, is_enrolled};
pub use crate::pilot::Change;
use crate::pilot::Pilot;
use crate::session::Session;
pub use crate::settings::{Plain, Settings, parse_proxy};

/// As much as the main thread has, since flows are checked on these threads too. Only what is used takes memory.
const STACK_BYTES: usize = 8 << 20;

pub struct Fleet {
    disk: Arc<dyn Disk>,
    flows: Arc<Mutex<Flows>>,
    pilot: Arc<Pilot>,
    changes: mpsc::UnboundedReceiver<Change>,
    session: Option<Session>,
}

impl Fleet {
    /// Also gives the flow to start with, which needs no server: the last one that was pushed and has not failed.
    pub fn open(disk: Arc<dyn Disk>, settings: Settings, loader: Loader) -> Result<(Self, Plan), String> {
        let (pilot, changes) = Pilot::new();
        let (flows, plan) = Flows::open(Arc::clone(&disk), &settings, loader, Arc::clone(&pilot))?;
        let flows = Arc::new(Mutex::new(flows));
        let session = Session::new(Arc::clone(&disk), settings, Arc::clone(&flows), Arc::clone(&pilot))?;
        Ok((Self { disk, flows, pilot, changes, session: Some(session) }, plan))
    }

    /// Starts to call the server. Call it again for each agent that replaces the first.
    pub fn watch(&mut self, monitor: Monitor) {
        self.pilot.watch(monitor);
        if let Some(session) = self.session.take() {
            // Only now that the store is open is the key known to be the right one.
            for name in [identity::FILE, stored::RECORD] {
                _ = stored::encrypt(&*self.disk, name).inspect_err(|cause| self.pilot.fault(cause));
            }
            self.flows.lock().begin(&self.flows);
            spawn("weir-fleet", || session.run());
        }
    }

    /// It is safe to cancel.
    pub async fn next_change(&mut self) -> Option<Change> {
        self.changes.recv().await
    }

    /// Reads the current flow and its secret files again, in the background.
    pub fn reload(&self) {
        let flows = Arc::clone(&self.flows);
        spawn("weir-reload", move || flows.lock().reload());
    }

    /// Notes that the agent stops of its own accord, so that the next start does not take it for a crash.
    pub fn close(self) {
        drop(self.changes);
        self.flows.lock().close();
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES);
    // An agent that can no longer be managed would need a visit; a service manager can start it again.
    let work = || {
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err() {
            std::process::abort();
        }
    };
    thread.spawn(work).expect("the system has room for a thread");
}
