//! The thread that owns the store, so that a slow disk never stalls an actor.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::{Notify, oneshot};
use weir_store::{Page, Store};

use crate::clock::{self, Clock, Millis, Reading};
use crate::kernel::{Cut, Kernel, Shedding};

/// How often a failing or full disk is tried again.
const RETRY: Millis = 500;
/// After this long without work, buffers are given back.
const REST: Millis = 3000;

/// How often the system is asked about its clock while items wait for that.
const CLOCK_CHECK: Millis = 1000;

type StoreResult<T> = Result<T, weir_store::Error>;

/// The kernel, and the means to wake the keeper when a change to it calls for I/O.
pub struct Shared {
    guarded: Mutex<Guarded>,
    wake_keeper: Condvar,
    pub clock: Clock,
    /// Signalled when the store has been idle for a while.
    pub rested: Notify,
    /// Signalled when memory holds an item that can never be stored.
    pub broken: Notify,
    /// The threads of the current plan, apart from the first.
    pub arbiters: Mutex<Vec<actix::ArbiterHandle>>,
}

struct Guarded {
    kernel: Kernel,
    requests: Vec<Request>,
    /// No more requests are taken, so that nobody waits for an answer in vain.
    is_closed: bool,
    /// When the keeper wakes by itself; 0 while it is awake.
    asleep_until: Millis,
    /// After a failure, no checkpoint or read is tried before these.
    retry_at: Millis,
    read_retry_at: Millis,
}

pub enum Request {
    Read {
        queue: usize,
        from: u64,
        reply: oneshot::Sender<StoreResult<Page>>,
    },
    /// Answered once all changes so far are durable.
    Checkpoint(oneshot::Sender<StoreResult<()>>),
    /// A new plan may have parked some queues, or have other limits.
    Measure,
    /// Shows that the keeper gets from one job to the next.
    Pulse(oneshot::Sender<()>),
    /// Writes a last checkpoint, if there is someone to hear how that went, and closes the store.
    Close(Option<oneshot::Sender<StoreResult<()>>>),
}

/// The locked kernel.
pub struct Locked<'a> {
    guarded: MutexGuard<'a, Guarded>,
    shared: &'a Shared,
    pub now: Millis,
}

impl Shared {
    pub fn new(kernel: Kernel) -> Self {
        Self {
            clock: Clock::resume(kernel.running_time()),
            guarded: Mutex::new(Guarded {
                kernel,
                requests: Vec::new(),
                is_closed: false,
                asleep_until: 0,
                retry_at: 0,
                read_retry_at: 0,
            }),
            wake_keeper: Condvar::new(),
            rested: Notify::new(),
            broken: Notify::new(),
            arbiters: Mutex::default(),
        }
    }

    pub fn lock(&self) -> Locked<'_> {
        let mut kernel = Locked { guarded: self.guarded.lock(), shared: self, now: self.clock.now() };
        // Whoever could date an item or read a date comes by here, so noticing a step takes no timer.
        if kernel.dates.has_moved(clock::wall(), kernel.now)
            && let Some((reading, now)) = Reading::take(self.clock)
        {
            kernel.now = now;
            kernel.observe_clock(reading, now);
        }
        kernel
    }

    pub fn request(&self, request: Request) {
        let mut guarded = self.guarded.lock();
        if !guarded.is_closed {
            guarded.requests.push(request);
        }
        drop(guarded);
        self.wake_keeper.notify_one();
    }
}

impl Guarded {
    fn checkpoint_at(&self, now: Millis) -> Option<Millis> {
        self.kernel.checkpoint_due(now).map(|due| due.max(self.retry_at))
    }

    fn read_at(&self) -> Option<Millis> {
        (!self.kernel.reads.is_empty()).then_some(self.read_retry_at)
    }
}

impl Deref for Locked<'_> {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        &self.guarded.kernel
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Kernel {
        &mut self.guarded.kernel
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let asleep_until = self.guarded.asleep_until;
        let is_sooner = |due: Option<Millis>| due.is_some_and(|due| due < asleep_until);
        if asleep_until > 0 && (is_sooner(self.guarded.read_at()) || is_sooner(self.guarded.checkpoint_at(self.now))) {
            self.guarded.asleep_until = 0;
            self.shared.wake_keeper.notify_one();
        }
    }
}

pub struct Keeper {
    store: Store,
    shared: Arc<Shared>,
    maintain_at: Option<Millis>,
    rest_at: Option<Millis>,
    turn: usize,
    is_failing: bool,
    is_encrypting: bool,
    /// It does nothing by itself.
    is_passive: bool,
}

enum Job {
    Request(Request),
    Checkpoint,
    Read,
    Maintain,
    Rest,
}

impl Keeper {
    pub fn new(store: Store, shared: Arc<Shared>) -> Self {
        let is_encrypting = store.plain_files() > 0;
        if is_encrypting {
            log::info!(target: "store", "encrypting {} files that were written without the key", store.plain_files());
        }
        let (maintain_at, rest_at) = (Some(0), None);
        let keeper =
            Self { store, shared, maintain_at, rest_at, turn: 0, is_failing: false, is_encrypting, is_passive: false };
        keeper.publish_usage();
        keeper
    }

    pub fn run(mut self) {
        if let Some(reply) = self.work() {
            let result = self.checkpoint();
            // The checkpoint is what counts; the closing snapshot only sharpens later reports of damage.
            drop(self.store.close());
            drop(reply.send(result));
        }
    }

    /// For a stopped agent. It writes only for [`Request::Checkpoint`].
    pub fn run_on_request(mut self) {
        self.is_passive = true;
        self.work();
        drop(self.store.close());
    }

    /// Returns what [`Request::Close`] holds.
    fn work(&mut self) -> Option<oneshot::Sender<StoreResult<()>>> {
        loop {
            match self.next_job() {
                Job::Request(Request::Read { queue, from, reply }) => drop(reply.send(self.read(queue, from))),
                Job::Request(Request::Measure) => {
                    self.measure();
                    self.maintain_at = Some(0);
                }
                Job::Request(Request::Pulse(reply)) => _ = reply.send(()),
                Job::Request(Request::Checkpoint(reply)) => {
                    let result = self.checkpoint();
                    while self.is_passive && result.is_ok() && self.store.maintain().unwrap_or(false) {}
                    self.publish_usage();
                    self.measure();
                    drop(reply.send(result));
                }
                Job::Request(Request::Close(reply)) => {
                    let mut guarded = self.shared.guarded.lock();
                    guarded.is_closed = true;
                    guarded.requests.clear();
                    return reply;
                }
                Job::Read => self.fill_window(),
                Job::Checkpoint => drop(self.checkpoint()),
                Job::Maintain => self.maintain(),
                Job::Rest => {
                    self.rest_at = None;
                    self.store.rest();
                    self.shared.rested.notify_one();
                }
            }
        }
    }

    pub fn checkpoint(&mut self) -> StoreResult<()> {
        let mut kernel = self.shared.lock();
        if !kernel.has_changed() {
            return Ok(());
        }
        let now = kernel.now;
        let cut = kernel.cut(now);
        drop(kernel);
        self.write(cut)
    }

    fn write(&mut self, cut: Cut) -> StoreResult<()> {
        let (result, has_dead_letters) = (self.store.commit(&cut.checkpoint), cut.has_dead_letters());
        self.is_failing = result.is_err();
        // The usage comes first, so that no source is woken into a store that this checkpoint has filled.
        self.publish_usage();
        let mut kernel = self.shared.lock();
        let now = kernel.now;
        match &result {
            Ok(()) => kernel.confirm(&cut),
            Err(error) => {
                kernel.undo(cut);
                if matches!(error, weir_store::Error::LostBlob(_)) {
                    self.shared.broken.notify_one();
                }
                kernel.faults.report("store", &format!("cannot write a checkpoint: {error}"), now);
                kernel.guarded.retry_at = now + RETRY;
            }
        }
        drop(kernel);
        if has_dead_letters {
            self.measure();
        }
        (self.maintain_at, self.rest_at) = (Some(0), Some(now + REST));
        result
    }

    /// Checkpoints, reads and maintenance take turns when several are due, so that none starves the others.
    fn next_job(&mut self) -> Job {
        let mut guarded = self.shared.guarded.lock();
        loop {
            guarded.asleep_until = 0;
            if !guarded.requests.is_empty() {
                return Job::Request(guarded.requests.remove(0));
            }
            let now = self.shared.clock.now();
            let due = [guarded.checkpoint_at(now), guarded.read_at(), self.maintain_at, self.rest_at];
            let due = due.map(|time| time.filter(|_| !self.is_passive));
            let turns = (1..=due.len()).map(|step| (self.turn + step) % due.len());
            if let Some(turn) = turns.into_iter().find(|&turn| due[turn].is_some_and(|time| time <= now)) {
                self.turn = turn;
                return [Job::Checkpoint, Job::Read, Job::Maintain, Job::Rest]
                    .into_iter()
                    .nth(turn)
                    .expect("four jobs");
            }
            let wake_at = due.into_iter().flatten().min();
            guarded.asleep_until = wake_at.unwrap_or(Millis::MAX);
            match wake_at {
                Some(time) => drop(self.shared.wake_keeper.wait_until(&mut guarded, self.shared.clock.instant(time))),
                None => self.shared.wake_keeper.wait(&mut guarded),
            }
        }
    }

    fn read(&mut self, queue: usize, from: u64) -> StoreResult<Page> {
        let id = self.shared.lock().queue_id(queue).to_owned();
        self.rest_at = Some(self.shared.clock.now() + REST);
        self.store.read(&id, from)
    }

    fn fill_window(&mut self) {
        let Some((queue, from)) = self.shared.lock().reads.pop_front() else { return };
        let page = self.read(queue, from);
        let mut kernel = self.shared.lock();
        let now = kernel.now;
        match page {
            Ok(page) => kernel.page_read(queue, page),
            Err(error) => {
                kernel.faults.report("store", &format!("cannot read a queue: {error}"), now);
                kernel.reads.push_back((queue, from));
                kernel.guarded.read_retry_at = now + RETRY;
            }
        }
    }

    fn maintain(&mut self) {
        self.store.defer_repacking(self.shared.lock().space.defers_repacking());
        let result = self.store.maintain();
        if self.is_encrypting && self.store.plain_files() == 0 {
            self.is_encrypting = false;
            log::info!(target: "store", "all files are encrypted");
        }
        self.publish_usage();
        // Nothing is dropped for room that upkeep can still free.
        let result = result.and_then(|has_worked| Ok(has_worked || self.shed()?));
        let mut kernel = self.shared.lock();
        let now = kernel.now;
        let again_at = match result {
            Ok(true) => Some(0),
            // Another program may free space at any time.
            Ok(false) => kernel.space.is_disk_full.then_some(now + RETRY),
            Err(error) => {
                kernel.faults.report("store", &format!("cannot reclaim space: {error}"), now);
                Some(now + RETRY)
            }
        };
        let clock_check = kernel.review_clock(clock::is_synchronised, now).then_some(now + CLOCK_CHECK);
        self.maintain_at = [again_at, clock_check, kernel.space.wear.relief_at()].into_iter().flatten().min();
    }

    /// Makes some room in a queue that allows it, if that is due.
    fn shed(&mut self) -> StoreResult<bool> {
        if self.is_failing || !self.shared.lock().must_shed() {
            return Ok(false);
        }
        let (stored, mut kernel) = (self.store.queues(), self.shared.lock());
        let now = kernel.now;
        let shedding = kernel.shed(stored, now);
        drop(kernel);
        match shedding {
            None => return Ok(false),
            Some(Shedding::Dropped) => drop(self.checkpoint()),
            Some(Shedding::Thin(thinning)) => {
                let sample = thinning.sample(&mut self.store)?;
                let mut kernel = self.shared.lock();
                let now = kernel.now;
                let cut = kernel.cut_with(sample, now);
                drop(kernel);
                drop(self.write(cut));
            }
        }
        Ok(true)
    }

    fn measure(&self) {
        let queues = self.store.queues();
        let mut kernel = self.shared.lock();
        let now = kernel.now;
        kernel.measure_set_aside(&queues, now);
    }

    fn publish_usage(&self) {
        let usage = self.store.usage();
        let mut kernel = self.shared.lock();
        let now = kernel.now;
        kernel.set_usage(&usage, self.is_failing, now);
    }
}
