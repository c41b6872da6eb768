//! An agent on a thread of its own, driven by a test.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use weir_api::Descriptor;
use weir_engine::check::{Catalog, Checked};
use weir_engine::plan::Plan;
use weir_engine::status::Status;
use weir_engine::{Agent, DEAD_LETTERS, Monitor};
use weir_store::SimDisk;

use crate::bench::{Bench, ENDS};
use crate::{Output, Outputs};

/// How long a test waits before it fails. Generous, since the machine may be busy.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// A running flow. What it has collected is kept across restarts.
pub struct Running {
    descriptors: Vec<&'static Descriptor>,
    plan: Plan,
    bench: Arc<Bench>,
    disk: Arc<SimDisk>,
    process: Option<Process>,
}

struct Process {
    /// Closing it is a crash.
    commands: UnboundedSender<Command>,
    /// Whether each command succeeded.
    replies: mpsc::Receiver<bool>,
    monitor: Monitor,
    thread: JoinHandle<()>,
    /// The thread's directory under `/proc`.
    task: PathBuf,
}

enum Command {
    Settle,
    Hold(bool),
    Reload(Plan),
    Stop,
}

pub(crate) fn check(flow: &str, descriptors: &[&'static Descriptor]) -> Checked {
    weir_engine::check::check(flow, Path::new("."), None, &Catalog::new(descriptors.iter().copied().chain(ENDS)))
}

impl Running {
    /// Starts a flow of these types, `Feed` and `Collect`.
    #[track_caller]
    pub fn flow(flow: &str, descriptors: &[&'static Descriptor]) -> Self {
        Self::start(flow, descriptors, Vec::new())
    }

    #[track_caller]
    pub(crate) fn start(flow: &str, descriptors: &[&'static Descriptor], inputs: Vec<Output>) -> Self {
        let (descriptors, disk) = (descriptors.to_vec(), Arc::new(SimDisk::new(0)));
        let mut running = Self { descriptors, plan: Plan::default(), bench: Arc::default(), disk, process: None };
        running.bench.shared.lock().inputs.extend(inputs);
        running.load(flow);
        running.launch();
        running
    }

    pub fn feed(&self, content: impl AsRef<[u8]>) {
        self.feed_with(content, &[]);
    }

    pub fn feed_with(&self, content: impl AsRef<[u8]>, attributes: &[(&str, &str)]) {
        self.bench.shared.lock().inputs.push_back(Output::new(content.as_ref(), attributes));
        self.bench.fed.notify_one();
    }

    /// Waits until all that was fed could be acknowledged.
    #[track_caller]
    pub fn wait_until_safe(&self) {
        self.wait_until("what was fed is safe", |running| {
            let shared = running.bench.shared.lock();
            let (is_taken, receipt) = (shared.inputs.is_empty(), shared.receipt.clone());
            drop(shared);
            is_taken && receipt.inspect(|receipt| receipt.urge()).is_none_or(|receipt| receipt.is_safe())
        });
    }

    /// Waits until the sources have nothing new and the queues are drained, as `--until-idle` does.
    #[track_caller]
    pub fn settle(&mut self) -> Outputs {
        self.wait_until("what was fed is taken in", |running| running.bench.shared.lock().inputs.is_empty());
        assert!(self.ask(Command::Settle), "the flow does not become idle: {:#?}", self.status());
        self.outputs()
    }

    /// Waits until at least `count` items have taken a route.
    #[track_caller]
    pub fn wait_for(&self, route: &str, count: usize) -> Outputs {
        let collected = |running: &Self| running.bench.shared.lock().collected.get(route).map(Vec::len);
        assert!(collected(self).is_some(), "`{route}` is not collected");
        self.wait_until(&format!("`{route}` has {count} items"), |running| collected(running) >= Some(count));
        self.outputs()
    }

    /// Waits for a fault whose message contains `text`, and returns the message.
    #[track_caller]
    pub fn wait_for_fault(&self, text: &str) -> String {
        let find = |running: &Self| running.status().faults.into_iter().find(|fault| fault.message.contains(text));
        self.wait_until(&format!("a fault says `{text}`"), |running| find(running).is_some());
        find(self).map(|fault| fault.message).unwrap_or_default()
    }

    /// Waits until the actors' thread sleeps for two seconds on end, which it never does if something polls.
    #[track_caller]
    pub fn wait_until_silent(&self) {
        let status = self.process.as_ref().expect("the agent runs").task.join("status");
        let switches = || {
            let status = std::fs::read_to_string(&status).expect("the thread is in /proc");
            status.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
        };
        let mut last = (switches(), Instant::now());
        self.wait_until("the agent is silent", |_| {
            let now = switches();
            if now != last.0 {
                last = (now, Instant::now());
            }
            last.1.elapsed() > Duration::from_secs(2)
        });
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, mut is_so: impl FnMut(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_so(self) {
            assert!(Instant::now() < deadline, "gave up waiting until {what}: {:#?}", self.status());
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    pub fn outputs(&self) -> Outputs {
        let routes = self.bench.shared.lock().collected.clone();
        Outputs { routes, dead_letters: None, ledger: self.status().ledger }
    }

    pub fn status(&self) -> Status {
        match &self.process {
            Some(process) => process.monitor.status(),
            None => weir_engine::stored_status(self.disk.clone()).expect("the store opens"),
        }
    }

    #[track_caller]
    pub fn monitor(&self) -> Monitor {
        self.process.as_ref().expect("the agent runs").monitor.clone()
    }

    pub fn disk(&self) -> &SimDisk {
        &self.disk
    }

    /// Holds the sources back, as a full store does.
    pub fn hold(&self) {
        self.ask(Command::Hold(true));
    }

    pub fn release(&self) {
        self.ask(Command::Hold(false));
    }

    /// Makes the outputs unavailable, as in an outage, so that items stay queued.
    pub fn block(&self) {
        self.bench.shared.lock().is_blocked = true;
    }

    pub fn unblock(&self) {
        self.bench.shared.lock().is_blocked = false;
    }

    #[track_caller]
    pub fn reload(&mut self, flow: &str) {
        self.load(flow);
        self.ask(Command::Reload(self.plan.clone()));
    }

    /// Stops cleanly and starts again.
    #[track_caller]
    pub fn restart(&mut self) {
        self.restart_after(|| {});
    }

    /// Stops cleanly, does something meanwhile, and starts again.
    #[track_caller]
    pub fn restart_after(&mut self, meanwhile: impl FnOnce()) {
        self.shut_down();
        meanwhile();
        self.launch();
    }

    /// Cuts the power and starts again.
    pub fn crash(&mut self) {
        self.crash_and(|| {});
    }

    /// Cuts the power, does something meanwhile, and starts again.
    pub fn crash_and(&mut self, meanwhile: impl FnOnce()) {
        self.disk.cut_power_after(0);
        self.kill();
        self.disk.power_cycle();
        meanwhile();
        self.launch();
    }

    /// Stops cleanly, and checks that the ledger adds up.
    #[track_caller]
    pub fn stop(mut self) -> Outputs {
        self.shut_down();
        let mut dead_letters = Vec::new();
        let keep = |item| dead_letters.push(Output::of(&item).expect("a dead letter is readable"));
        weir_engine::stored_items(self.disk.clone(), DEAD_LETTERS, keep).expect("the store opens");
        let outputs = Outputs { dead_letters: Some(dead_letters), ..self.outputs() };
        assert!(outputs.ledger.adds_up(), "the ledger does not add up: {:?}", outputs.ledger);
        outputs
    }

    #[track_caller]
    fn load(&mut self, flow: &str) {
        let Checked { plan, findings, .. } = check(flow, &self.descriptors);
        let Some(plan) = plan else { panic!("the flow is invalid: {findings:#?}\n{flow}") };
        self.plan = plan;
        self.bench.attach(&mut self.plan);
    }

    fn launch(&mut self) {
        let ((commands, inbox), (outbox, replies)) = (unbounded_channel(), mpsc::channel());
        let ((started, monitor), disk, plan) = (mpsc::channel(), self.disk.clone(), self.plan.clone());
        let thread = std::thread::spawn(move || {
            weir_engine::block_on(async {
                let agent = Agent::start(disk, &plan).expect("the agent starts");
                drop(started.send((agent.monitor(), std::fs::canonicalize("/proc/thread-self").unwrap_or_default())));
                serve(agent, inbox, &outbox).await;
            });
        });
        let (monitor, task) = monitor.recv().expect("the agent starts");
        self.process = Some(Process { commands, replies, monitor, thread, task });
    }

    fn ask(&self, command: Command) -> bool {
        let process = self.process.as_ref().expect("the agent runs");
        drop(process.commands.send(command));
        process.replies.recv_timeout(PATIENCE * 2).expect("the agent answers")
    }

    #[track_caller]
    fn shut_down(&mut self) {
        assert!(self.ask(Command::Stop), "the last checkpoint failed");
        self.kill();
    }

    fn kill(&mut self) {
        if let Some(Process { commands, thread, .. }) = self.process.take() {
            drop(commands);
            drop(thread.join());
        }
        self.bench.shared.lock().receipt = None;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // After a failure the agent may be stuck, and the test must still end.
        if !std::thread::panicking() {
            self.kill();
        }
    }
}

async fn serve(mut agent: Agent, mut commands: UnboundedReceiver<Command>, replies: &mpsc::Sender<bool>) {
    while let Some(command) = commands.recv().await {
        let mut has_succeeded = true;
        match command {
            Command::Settle => has_succeeded = tokio::time::timeout(PATIENCE, agent.idle()).await.is_ok(),
            Command::Hold(is_held) => agent.pause_intake(is_held),
            Command::Reload(plan) => agent.reload(&plan).await,
            Command::Stop => {
                replies.send(agent.stop().await.is_ok()).ok();
                return;
            }
        }
        replies.send(has_succeeded).ok();
    }
}
