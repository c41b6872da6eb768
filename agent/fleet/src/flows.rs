//! Which flow runs: the one on probation, else the last good one, else the device's own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_c2::{DEFAULT_PROBATION, Release, ReleaseReport, ReleaseState, sha256};
use weir_engine::check::{Catalog, check_with, redact};
use weir_engine::plan::Plan;
use weir_engine::status::Status;
use weir_flow::{Context, Dialect, Finding, Home, Kind, Severity};
use weir_store::Disk;

use crate::assets::Assets;
use crate::carry::carry_over;
use crate::pilot::{COMPONENT, Pilot};
use crate::probation::{self, Baseline, Bench, Ending, Tally};
use crate::stored::{self, RECORD, Record, Trial, Unreadable};
use crate::{Settings, bundle};

/// A power cut is not the flow's fault, but a flow can also make a watchdog restart the device.
const MOST_INTERRUPTIONS: u32 = 3;
const MOST_ERRORS_REPORTED: usize = 5;

/// What flows are checked with.
pub struct Loader {
    pub catalog: Catalog,
    pub home: Option<Home>,
    /// Reads the flow that runs until one is pushed. `None` if it is invalid, which is logged.
    pub local: Box<dyn Fn() -> Option<Plan> + Send>,
}

pub struct Flows {
    /// Gone once the agent stops.
    disk: Option<Arc<dyn Disk>>,
    pub record: Record,
    pub loader: Loader,
    pub assets: Assets,
    pub running: Running,
    /// The ids of the processors that an operator has stopped.
    pub stopped: BTreeSet<String>,
    pilot: Arc<Pilot>,
    /// The agent that a plain server takes this for, and so writes its flows for.
    poses_as: Option<Dialect>,
    /// Of every flow since the start, since faults outlast their flow.
    secrets: BTreeSet<String>,
    /// Counts the flows that came, so that the probation of an earlier one ends.
    epoch: u64,
}

/// What is remembered of the running plan.
pub struct Running {
    /// By the id of the processor.
    pub digests: BTreeMap<String, u64>,
    pub outline: String,
    since: Instant,
    start: Tally,
}

pub enum Rejection {
    Invalid(String),
    /// It may be accepted later.
    NotStored(String),
}

impl Flows {
    pub fn open(
        disk: Arc<dyn Disk>,
        settings: &Settings,
        loader: Loader,
        pilot: Arc<Pilot>,
    ) -> Result<(Self, Plan), String> {
        let record = match stored::load(&*disk, RECORD) {
            Ok(record) => record.unwrap_or_default(),
            Err(Unreadable::Other(cause)) => return Err(cause),
            Err(Unreadable::Damaged(cause)) => {
                pilot.fault(&format!("{cause}, so the server must send the flow again"));
                Record::default()
            }
        };
        let (assets, running) = (Assets::new(settings), Running::of(&Plan::default(), &Status::default()));
        let ((stopped, secrets), poses_as) = (Default::default(), settings.plain.as_ref().map(|plain| plain.dialect));
        let mut flows =
            Self { disk: Some(disk), record, loader, assets, running, stopped, pilot, poses_as, secrets, epoch: 0 };
        let plan = flows.resume_trial().unwrap_or_else(|| flows.last_good());
        let plan = flows.prepare(plan);
        Ok((flows, plan))
    }

    /// The plan of the flow that was on probation when the last agent ended, unless that end is its failure.
    fn resume_trial(&mut self) -> Option<Plan> {
        let trial = self.record.trial.as_mut()?;
        let (was_running_in, boot) = (trial.boot.take(), boot_id());
        trial.interruptions += u32::from(was_running_in.is_some());
        let checked = if was_running_in.is_some_and(|earlier| earlier == boot && !boot.is_empty()) {
            Err("the agent crashed or was killed while it ran this flow".to_owned())
        } else if trial.interruptions >= MOST_INTERRUPTIONS {
            Err(format!("the device went down {MOST_INTERRUPTIONS} times while it ran this flow"))
        } else {
            trial.boot = Some(boot);
            let release = trial.release.clone();
            self.save_or_warn();
            self.check(&release)
        };
        checked.map_err(|reason| self.conclude(Some(reason))).ok()
    }

    /// Call it once the agent runs.
    pub fn begin(&mut self, shared: &Arc<Mutex<Self>>) {
        self.running.start = Tally::of(&self.pilot.status());
        self.start_probation(shared);
    }

    pub fn close(&mut self) {
        if self.record.trial.as_mut().and_then(|trial| trial.boot.take()).is_some() {
            self.save_or_warn();
        }
        self.disk = None;
    }

    pub fn current(&self) -> Option<&Release> {
        self.record.trial.as_ref().map(|trial| &trial.release).or(self.record.good.as_ref())
    }

    /// Stores, checks and starts a flow. It is stored first, so that one whose check kills the agent counts as a crash.
    pub fn accept(&mut self, release: Release, shared: &Arc<Mutex<Self>>) -> Result<(), Rejection> {
        let (before, sequence) = (self.record.clone(), release.sequence);
        let measured = || self.measure().or_else(&before.proven);
        let baseline = before.trial.as_ref().map_or_else(measured, |trial| trial.baseline.clone());
        self.record.trial = Some(Trial { release: release.clone(), baseline, boot: Some(boot_id()), interruptions: 0 });
        self.record.seen.release = sequence;
        self.set_report(sequence, ReleaseState::Probation, None);
        if let Err(cause) = self.save() {
            self.record = before;
            return Err(Rejection::NotStored(cause));
        }
        let plan = match self.check(&release) {
            Ok(plan) => plan,
            Err(reason) => {
                self.record.trial = before.trial;
                self.set_report(sequence, ReleaseState::Refused, Some(reason.clone()));
                self.save_or_warn();
                return Err(Rejection::Invalid(reason));
            }
        };
        let nodes = plan.nodes.iter().filter(|node| self.running.digests.get(&node.blueprint.id) != Some(&node.digest));
        if let Some(trial) = &mut self.record.trial {
            trial.baseline.changed.extend(nodes.map(|node| node.blueprint.id.clone()));
        }
        self.run(plan);
        log::info!(target: COMPONENT, "now running the flow {}", release.flow_id);
        self.start_probation(shared);
        Ok(())
    }

    fn measure(&self) -> Baseline {
        Baseline::measure(self.running.start, self.running.since.elapsed(), &self.pilot.status())
    }

    pub fn reload(&mut self) {
        let plan = match self.current().cloned() {
            Some(release) => self.check(&release).map_err(|reason| self.pilot.fault(&reason)).ok(),
            None => (self.loader.local)(),
        };
        match plan {
            Some(plan) => self.run(plan),
            None => log::error!(target: COMPONENT, "the flow is invalid now, so it keeps running as it was"),
        }
    }

    pub fn set_stopped(&mut self, ids: BTreeSet<String>) {
        self.stopped = ids;
        self.pilot.change(None, &self.stopped);
    }

    /// Hides the secrets in a text that is to leave the device.
    pub fn redact(&self, text: &str) -> String {
        redact(text, &self.secrets.iter().map(String::as_str).collect::<Vec<_>>())
    }

    pub fn save(&self) -> Result<(), String> {
        stored::save(self.disk.as_deref().ok_or("the agent is stopping")?, RECORD, &self.record)
    }

    fn save_or_warn(&self) {
        if let Err(cause) = self.save() {
            self.pilot.fault(&cause);
        }
    }

    fn set_report(&mut self, sequence: u64, state: ReleaseState, reason: Option<String>) {
        self.record.report = Some(ReleaseReport { sequence, state, reason, running: None });
    }

    /// Reports on the trial, unless a later release has been refused meanwhile.
    fn report_trial(&mut self, state: ReleaseState, reason: Option<String>) {
        if let Some(sequence) = self.current().map(|it| it.sequence).filter(|it| *it == self.record.seen.release) {
            self.set_report(sequence, state, reason);
        }
        self.pilot.announce();
    }

    fn check(&mut self, release: &Release) -> Result<Plan, String> {
        self.secrets.extend(release.secrets.values().cloned());
        let find_asset = |id: &str| -> Option<PathBuf> { self.assets.find(id, release, &self.record.resources) };
        let home = self.loader.home.as_ref();
        let context = Context {
            dialect: release.dialect.as_deref().map(str::parse).transpose()?,
            home,
            assets: Some(&find_asset),
            parameters: &release.parameters,
            secrets: &release.secrets,
            ..Context::new(home.map_or(Path::new(""), Home::directory))
        };
        let mut checked = check_with(&release.flow, context, &self.loader.catalog);
        let lacks_dialect = |it: &Finding| it.kind == Kind::Dialect && it.severity == Severity::Error;
        if self.poses_as.is_some() && checked.findings.iter().any(lacks_dialect) {
            checked = check_with(&release.flow, Context { dialect: self.poses_as, ..context }, &self.loader.catalog);
        }
        let errors = checked.findings.iter().filter(|it| it.severity == Severity::Error).take(MOST_ERRORS_REPORTED);
        let errors = errors.map(|it| {
            let line = it.line.map(|line| format!("line {line}: ")).unwrap_or_default();
            format!("{line}{}: {}", it.component.as_deref().unwrap_or("flow"), it.message)
        });
        checked.plan.ok_or_else(|| self.redact(&errors.collect::<Vec<_>>().join("; ")))
    }

    /// Without a flow that can run, the agent keeps its queues and waits for the server.
    fn last_good(&mut self) -> Plan {
        let checked = self.record.good.clone().map(|release| self.check(&release));
        let warn = |reason| self.pilot.fault(&format!("the last good flow cannot run: {reason}"));
        checked.map_or_else(&self.loader.local, |checked| checked.map_err(warn).ok()).unwrap_or_default()
    }

    fn prepare(&mut self, mut plan: Plan) -> Plan {
        let status = self.pilot.status();
        carry_over(&mut plan, &mut self.record.edges, &status);
        self.save_or_warn();
        self.secrets.extend(plan.secrets.iter().cloned());
        self.running = Running::of(&plan, &status);
        plan
    }

    fn run(&mut self, plan: Plan) {
        let was_all_stopped =
            !self.stopped.is_empty() && self.running.digests.keys().all(|id| self.stopped.contains(id));
        let plan = self.prepare(plan);
        if was_all_stopped {
            self.stopped.extend(self.running.digests.keys().cloned());
        }
        self.pilot.change(Some(plan), &self.stopped);
    }

    /// Ends the trial in the record.
    fn conclude(&mut self, failure: Option<String>) {
        let failure = failure.map(|reason| self.redact(&reason));
        self.report_trial(if failure.is_some() { ReleaseState::Reverted } else { ReleaseState::Good }, failure.clone());
        let Some(Trial { release, .. }) = self.record.trial.take() else { return };
        match failure {
            Some(reason) => {
                self.pilot.fault(&format!("the flow {} is reverted: {reason}", release.flow_id));
                self.record.failed = Some((sha256(release.flow.as_bytes()), reason));
            }
            None => {
                log::info!(target: COMPONENT, "the flow {} has passed its probation", release.flow_id);
                (self.record.good, self.record.proven, self.record.failed) = (Some(release), self.measure(), None);
            }
        }
        self.save_or_warn();
    }

    fn start_probation(&mut self, shared: &Arc<Mutex<Self>>) {
        self.epoch += 1;
        let Some(trial) = &self.record.trial else { return };
        let length = Duration::from_secs(trial.release.probation.unwrap_or(DEFAULT_PROBATION).into());
        if length.is_zero() {
            return self.conclude(None);
        }
        let (baseline, start) = (trial.baseline.clone(), self.running.start);
        let mut bench = Probationer { flows: Arc::clone(shared), epoch: self.epoch };
        crate::spawn("weir-probation", move || match probation::judge(&mut bench, &baseline, start, length) {
            Ok(()) => _ = bench.with(|flows| flows.conclude(None)),
            Err(Ending::Off) => {}
            Err(Ending::Failed(reason)) => _ = bench.with(|flows| flows.revert(reason)),
        });
    }

    fn revert(&mut self, reason: String) {
        self.conclude(Some(reason));
        let plan = self.last_good();
        self.run(plan);
    }
}

impl Running {
    fn of(plan: &Plan, status: &Status) -> Self {
        let digests = plan.nodes.iter().map(|node| (node.blueprint.id.clone(), node.digest)).collect();
        Self { digests, outline: bundle::outline(plan), since: Instant::now(), start: Tally::of(status) }
    }
}

struct Probationer {
    flows: Arc<Mutex<Flows>>,
    epoch: u64,
}

impl Probationer {
    fn with<T>(&self, act: impl FnOnce(&mut Flows) -> T) -> Option<T> {
        let mut flows = self.flows.lock();
        (flows.epoch == self.epoch && !flows.pilot.is_closed()).then(|| act(&mut flows))
    }
}

impl Bench for Probationer {
    fn status_after(&mut self, pause: Duration) -> Option<Status> {
        std::thread::sleep(pause);
        self.with(|flows| flows.pilot.status())
    }

    fn switch(&mut self, to_old: bool) -> Option<()> {
        self.with(|flows| {
            if !to_old {
                return flows.reload();
            }
            log::info!(target: COMPONENT, "trying the old flow for a moment, to tell a fault from an outage");
            let plan = flows.last_good();
            flows.run(plan);
        })
    }

    fn prolong(&mut self, reason: String) {
        self.with(|flows| flows.report_trial(ReleaseState::Probation, Some(flows.redact(&reason))));
    }
}

/// Empty where the kernel does not say.
fn boot_id() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

#[cfg(test)]
mod tests;
