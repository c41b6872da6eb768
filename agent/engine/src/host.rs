//! The engine as one task of one processor sees it.

mod sending;

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;
use weir_api::host::{Environment, Host, LocalBoxFuture, Need, Step, Ticket};
use weir_api::provenance::Journal;
use weir_api::{Classify, Contents, Error, Item, Result, Route, State, Task, Vacancy};

use crate::clock::Millis;
use crate::commons::Agency;
use crate::drivers::Pace;
use crate::graph::Wiring;
use crate::keeper::{Locked, Request, Shared};
use crate::kernel::{ACKNOWLEDGE_WITHIN, Crash, Mark, Recalled, SAFE, Seat, Signals, TaskId};
use crate::provenance::Reader;
use crate::stored::{self, BlobSpool};

pub struct TaskHost {
    shared: Arc<Shared>,
    seat: Arc<Seat>,
    task: usize,
    pub wiring: Arc<Wiring>,
    input: Arc<Notify>,
    signals: Arc<Signals>,
    stopping: CancellationToken,
    /// Replaced with each build, which forgets uncommitted changes.
    state: Mutex<State>,
    is_behind: AtomicBool,
    /// Set when it does useful work, which resets its back-off.
    has_worked: AtomicBool,
}

impl TaskHost {
    pub fn new(shared: &Arc<Shared>, id: TaskId, stopping: CancellationToken) -> Arc<Self> {
        let mut kernel = shared.lock();
        Arc::new(Self {
            shared: Arc::clone(shared),
            seat: Arc::clone(&kernel.node(id.node).seat),
            task: id.task,
            wiring: Arc::clone(&kernel.node(id.node).wiring),
            input: Arc::clone(&kernel.node(id.node).input),
            signals: Arc::clone(&kernel.signals),
            stopping,
            state: Mutex::default(),
            is_behind: AtomicBool::new(true),
            has_worked: AtomicBool::new(false),
        })
    }

    /// Builds the processor from its blueprint and its committed state.
    pub fn build(&self) -> Result<Task> {
        let blueprint = &self.wiring.node.blueprint;
        let (contents, kernel) = (self.contents(), self.shared.lock());
        let environment = Environment {
            agent_id: kernel.agent_id().to_owned(),
            state: State::restore(kernel.state_of(&blueprint.id)),
            contents,
            unwired: self.wiring.unwired(),
            is_paced: !matches!(Pace::of(&self.wiring.node), Pace::Free),
        };
        drop(kernel);
        *self.state.lock() = environment.state.clone();
        let built = blueprint.build_processor(&environment).map_err(|problems| {
            Error::fatal(problems.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join("; "))
        })?;
        Ok(built.component)
    }

    /// The processor's state, in which the engine keeps keys that start with `#`.
    pub fn state(&self) -> State {
        self.state.lock().clone()
    }

    pub fn contents(&self) -> Contents {
        let spool = Arc::new(BlobSpool(self.shared.lock().blobs()));
        Contents::new(spool).with_commons(Arc::new(Agency(Arc::downgrade(&self.shared))))
    }

    pub fn task(&self) -> usize {
        self.task
    }

    pub fn become_listener(&self) {
        self.with_kernel(|kernel, _| {
            let node = kernel.node(self.id().node);
            (node.is_source, node.is_listener) = (true, true);
        });
    }

    pub fn set_picks_outputs(&self, picks_outputs: bool) {
        self.with_kernel(|kernel, _| kernel.node(self.id().node).picks_outputs = picks_outputs);
    }

    /// Whether the task has work that no queue shows, which keeps the agent from being idle.
    pub fn set_behind(&self, is_behind: bool) {
        if self.is_behind.swap(is_behind, Ordering::Relaxed) != is_behind {
            self.with_kernel(|kernel, _| {
                let behind = &mut kernel.node(self.id().node).behind;
                *behind = if is_behind { *behind + 1 } else { *behind - 1 };
            });
        }
    }

    pub fn stalled(&self, error: &Error) {
        self.with_kernel(|kernel, now| kernel.stalled(self.id().node, error.to_string(), now));
    }

    pub fn worked(&self) {
        self.has_worked.store(true, Ordering::Relaxed);
        self.with_kernel(|kernel, now| kernel.recovered(self.id().node, now));
    }

    /// Whether it has worked since this was last asked.
    pub fn take_has_worked(&self) -> bool {
        self.has_worked.swap(false, Ordering::Relaxed)
    }

    pub fn return_undecided(&self) -> usize {
        self.with_kernel(|kernel, _| kernel.return_undecided(self.id())).unwrap_or(0)
    }

    pub fn crashed(&self, panic: Option<&str>) -> Crash {
        self.with_kernel(|kernel, now| kernel.crashed(self.id(), panic, now)).unwrap_or(Crash::Unexplained)
    }

    /// Waits until there is input, and room for what comes of it.
    pub async fn wait_for_input(&self) {
        let mut has_waited = false;
        loop {
            let (input, room) = (self.input.notified(), self.signals.room.notified());
            let poll = |kernel: &mut Locked<'_>, now| {
                kernel.poll_input(self.id().node, now).map(|()| kernel.poll_room(self.id().node, true, now))
            };
            match self.with_kernel(poll) {
                None => pending().await,
                Some(Ok(true)) if has_waited => return,
                // A processor that always has input must still let the others run.
                Some(Ok(true)) => return tokio::task::yield_now().await,
                Some(Ok(false)) => room.await,
                Some(Err(None)) => input.await,
                Some(Err(Some(time))) => drop(tokio::time::timeout_at(self.instant(time), input).await),
            }
            has_waited = true;
        }
    }

    /// Waits until a worker should flush what it holds. What it still holds after a flush it means to keep, so it
    /// is not asked again until there is a new reason.
    pub async fn wait_for_flush(&self, mut has_flushed: bool) {
        loop {
            let signal = self.input.notified();
            let is_due = |kernel: &mut Locked<'_>, _| {
                let is_wanted = kernel.should_flush(self.id().node) && kernel.holds_items(self.id());
                has_flushed &= is_wanted && !kernel.awaits_flush(self.id());
                is_wanted && !has_flushed
            };
            if self.with_kernel(is_due) == Some(true) {
                return;
            }
            signal.await;
        }
    }

    pub fn flushed(&self) {
        self.with_kernel(|kernel, _| kernel.flushed(self.id()));
    }

    pub async fn wait_for_room(&self, can_wait: bool) {
        loop {
            let room = self.signals.room.notified();
            if self.with_kernel(|kernel, now| kernel.poll_room(self.id().node, can_wait, now)) != Some(false) {
                return;
            }
            room.await;
        }
    }

    /// Valid only under the lock, since a reload may move the processor.
    fn id(&self) -> TaskId {
        TaskId { node: self.seat.node(), task: self.task }
    }

    fn instant(&self, time: Millis) -> tokio::time::Instant {
        self.shared.clock.instant(time).into()
    }

    /// `None` for a straggler, such as a blocking thread, of a processor that has been replaced.
    fn with_kernel<T>(&self, act: impl FnOnce(&mut Locked<'_>, Millis) -> T) -> Option<T> {
        let mut kernel = self.shared.lock();
        let now = kernel.now;
        self.seat.is_taken().then(|| act(&mut kernel, now))
    }

    async fn recall_all(&self, tickets: Vec<Ticket>) -> Result<Vec<Item>> {
        let recall = |kernel: &mut Locked<'_>, _| {
            let found: Option<Vec<_>> = tickets.iter().map(|&ticket| kernel.recall(self.id(), ticket)).collect();
            Some((found?, kernel.blobs()))
        };
        let (mut found, blobs) =
            self.with_kernel(recall).flatten().ok_or_else(|| Error::fatal("an item is not held"))?;
        let on_disk = |recalled: &Recalled| match *recalled {
            Recalled::OnDisk { queue, position } => Some((queue, position)),
            Recalled::InMemory(_) => None,
        };
        while let Some((queue, from)) = found.iter().filter_map(on_disk).min() {
            let (reply, page) = oneshot::channel();
            self.shared.request(Request::Read { queue, from, reply });
            let page = page.await.or_unavailable("the store is closed")?.or_unavailable("cannot read a held item")?;
            if page.positions.first() != Some(&from) {
                return Err(Error::unavailable("a held item is damaged on disk"));
            }
            let records: Vec<_> = page.records.iter().collect();
            for (recalled, &ticket) in found.iter_mut().zip(&tickets) {
                let in_page = on_disk(recalled).filter(|&(other, _)| other == queue);
                if let Some(index) = in_page.and_then(|(_, position)| page.positions.binary_search(&position).ok()) {
                    let (item, _) = stored::read_record(&records[index], &blobs).or_unavailable("bad held item")?;
                    *recalled = Recalled::InMemory(item.with_ticket(ticket));
                }
            }
        }
        let item = |recalled| match recalled {
            Recalled::InMemory(item) => item,
            Recalled::OnDisk { .. } => unreachable!("the loop ends when none is left on disk"),
        };
        let mut items: Vec<_> = found.into_iter().map(item).collect();
        self.with_kernel(|kernel, _| kernel.correct_dates(self.id(), &mut items));
        Ok(items)
    }
}

impl Host for TaskHost {
    fn stopping(&self) -> &CancellationToken {
        &self.stopping
    }

    fn take(&self, limit: usize, into: &mut Vec<Item>) {
        self.with_kernel(|kernel, now| kernel.take(self.id(), limit, into, now));
    }

    fn commit(&self, steps: &mut Vec<Step>) -> Mark {
        let state = self.state.lock().take_changes();
        self.with_kernel(|kernel, now| kernel.commit(self.id(), steps, state, now)).unwrap_or(SAFE)
    }

    fn recall(&self, tickets: Vec<Ticket>) -> LocalBoxFuture<'_, Result<Vec<Item>>> {
        Box::pin(self.recall_all(tickets))
    }

    fn should_flush(&self) -> bool {
        self.with_kernel(|kernel, _| kernel.should_flush(self.id().node)).unwrap_or(false)
    }

    fn input(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(self.wait_for_input())
    }

    fn room(&self, sender_can_wait: bool) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            tokio::task::yield_now().await;
            self.stopping.run_until_cancelled(self.wait_for_room(sender_can_wait)).await;
        })
    }

    fn has_room(&self) -> bool {
        self.with_kernel(|kernel, _| kernel.has_room(self.id().node)).unwrap_or(false)
    }

    fn vacancy(&self, route: Route) -> Vacancy {
        self.with_kernel(|kernel, _| kernel.vacancy(self.id().node, route)).unwrap_or(Vacancy { items: 0, bytes: 0 })
    }

    fn put_back(&self) {
        self.return_undecided();
    }

    fn is_held(&self) -> bool {
        self.with_kernel(|kernel, _| kernel.held(self.id().node).is_some()).unwrap_or(true)
    }

    fn is_safe(&self, mark: Mark) -> bool {
        self.shared.lock().is_safe(mark)
    }

    fn hasten(&self, mark: Mark, need: Need) {
        self.with_kernel(|kernel, _| kernel.hasten(self.id().node, mark, need, self.shared.clock));
    }

    fn safe(&self, mark: Mark) -> LocalBoxFuture<'_, ()> {
        let wait = async move || {
            loop {
                let signal = self.signals.safe.notified();
                if self.is_safe(mark) {
                    return;
                }
                signal.await;
            }
        };
        Box::pin(async move {
            if self.stopping.run_until_cancelled(wait()).await.is_none() {
                // Nothing more will be delivered, so only a checkpoint can make it safe.
                self.shared.lock().need_to_stop(mark);
                wait().await;
            }
        })
    }

    fn checkpoint(&self, is_urgent: bool) -> LocalBoxFuture<'_, ()> {
        let mut kernel = self.shared.lock();
        let now = kernel.now;
        let mark = kernel.ask_for_checkpoint(if is_urgent { 0 } else { now + ACKNOWLEDGE_WITHIN }, now);
        self.safe(mark)
    }

    fn ready(&self) {
        self.worked();
        self.with_kernel(|kernel, now| kernel.expect_intake(now));
        self.set_behind(false);
    }

    fn journal(&self) -> Box<dyn Journal> {
        Box::new(Reader { shared: Arc::clone(&self.shared), wiring: Arc::clone(&self.wiring) })
    }

    fn report(&self, fault: &str) {
        self.with_kernel(|kernel, now| kernel.faults.report(self.wiring.name(), fault, now));
    }
}
