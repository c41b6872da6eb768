//! A running agent: the store, its keeper, and the actors of one plan.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use actix::System;
use tokio::sync::oneshot;
use weir_api::Item;
use weir_store::{Disk, Options, Store};

use crate::Error;
use crate::crew::Crew;
use crate::keeper::{Keeper, Request, Shared};
use crate::kernel::Kernel;
use crate::plan::Plan;
use crate::status::Status;

/// Each blocking call in flight takes a thread, and each concurrent task makes at most one.
const BLOCKING_THREADS: usize = 64;
pub const BLOCKING_THREAD_NAME: &str = "weir-blocking";
const IDLE_CHECK: Duration = Duration::from_millis(10);

/// Runs `future` on this thread, with the actor system that an [`Agent`] needs.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = Arc::new(runtime());
    let result = System::with_tokio_rt(|| Arc::clone(&runtime)).block_on(future);
    // A request that outlived the stop deadline may still block its thread, and must not be waited for.
    if let Some(runtime) = Arc::into_inner(runtime) {
        runtime.shutdown_background();
    }
    result
}

pub fn runtime() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(BLOCKING_THREADS).thread_name(BLOCKING_THREAD_NAME);
    builder.build().expect("the system has the few descriptors that a runtime needs")
}

/// Dropping it without [`stop`](Self::stop) is like a crash: nothing more is written.
pub struct Agent {
    shared: Arc<Shared>,
    keeper: Option<JoinHandle<()>>,
    crew: Crew,
    tidy: tokio::task::JoinHandle<()>,
}

/// A view of a running agent, for any thread.
#[derive(Clone)]
pub struct Monitor(pub(crate) Arc<Shared>);

impl Agent {
    /// Opens the store and starts the plan. Call it inside [`block_on`].
    pub fn start(disk: Arc<dyn Disk>, plan: &Plan) -> Result<Self, Error> {
        let options = plan.settings.quota.map_or_else(Options::default, Options::for_quota);
        let (mut store, recovery) = Store::open(disk, options)?;
        let mut kernel = Kernel::recover(&store, &recovery)?;
        kernel.load_maps(&mut store)?;
        let shared = Arc::new(Shared::new(kernel));
        let mut keeper = Keeper::new(store, Arc::clone(&shared));
        // A new agent's id is stored before anything is named after it. A failure is reported and retried.
        drop(keeper.checkpoint());
        let keeper = std::thread::Builder::new().name("weir-store".to_owned()).spawn(move || {
            // Without its keeper the agent could only hang; a service manager can start it again.
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| keeper.run())).is_err() {
                std::process::abort();
            }
        })?;
        let tidy = tokio::task::spawn_local(release_buffers_when_idle(Arc::clone(&shared)));
        Ok(Self { crew: Crew::start(&shared, plan), shared, keeper: Some(keeper), tidy })
    }

    /// Replaces the flow, and stops only the processors whose settings, services, files or wiring differ. Queues and
    /// state stay, and a queue whose connection is gone is parked.
    pub async fn reload(&mut self, plan: &Plan) {
        self.crew.reload(plan).await;
    }

    /// Stops the processors with these ids, and starts any others that were stopped. Reloads keep to this.
    pub async fn set_stopped(&mut self, ids: BTreeSet<String>) {
        self.crew.set_stopped(ids).await;
    }

    /// What runs. Unlike the plan that a reload was given, it holds no second copy of an unchanged service.
    pub fn plan(&self) -> &Plan {
        &self.crew.plan
    }

    /// Waits until the sources have nothing new and the queues are drained. It is safe to cancel.
    pub async fn idle(&self) {
        loop {
            tokio::time::sleep(IDLE_CHECK).await;
            let mut kernel = self.shared.lock();
            let now = kernel.now;
            if kernel.drain(now) {
                return;
            }
        }
    }

    /// Waits until the disk has dropped large content before it was synced, so that no checkpoint can succeed. Drop
    /// the agent then and start another: the item was never acknowledged, and comes again. It is safe to cancel.
    pub async fn broken(&self) {
        self.shared.broken.notified().await;
    }

    /// Holds the sources back, as a full store does, or lets them go on.
    pub fn pause_intake(&self, is_paused: bool) {
        let mut kernel = self.shared.lock();
        let now = kernel.now;
        kernel.pause_intake(is_paused, now);
    }

    pub fn monitor(&self) -> Monitor {
        Monitor(Arc::clone(&self.shared))
    }

    /// Lets requests in flight finish, then writes a last checkpoint.
    pub async fn stop(mut self) -> Result<Status, Error> {
        self.crew.stop().await;
        let (reply, closed) = oneshot::channel();
        self.shared.request(Request::Close(Some(reply)));
        let closed = closed.await.expect("the keeper answers, or the process aborts");
        let mut kernel = self.shared.lock();
        let now = kernel.now;
        kernel.faults.flush(None, now);
        closed?;
        Ok(Status { running: false, ..kernel.status(now) })
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.tidy.abort();
        self.crew.abort();
        self.shared.request(Request::Close(None));
        if let Some(keeper) = self.keeper.take() {
            drop(keeper.join());
        }
    }
}

impl Monitor {
    /// Waits until the keeper and every further thread of actors has had a turn, which a stuck one never does. Call it
    /// on the first thread, to cover that too. False if one of them has ended, as in a reload.
    pub async fn pulse(&self) -> bool {
        crate::pulse::take(&self.0).await
    }

    /// Logs a fault, and shows it in the status.
    pub fn report(&self, component: &str, fault: &str) {
        let mut kernel = self.0.lock();
        let now = kernel.now;
        kernel.faults.report(component, fault, now);
    }

    pub fn status(&self) -> Status {
        let kernel = self.0.lock();
        kernel.status(kernel.now)
    }

    /// Works for the [`Client`](crate::queues::Client) at the other end until it leaves. It needs a thread of its own.
    pub fn serve_queues(&self, stream: &std::os::unix::net::UnixStream) {
        crate::queues::session::serve(&self.0, stream, &[]);
    }
}

async fn release_buffers_when_idle(shared: Arc<Shared>) {
    loop {
        shared.rested.notified().await;
        Item::release_pool();
        crate::memory::trim();
    }
}
