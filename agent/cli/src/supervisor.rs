//! Keeps an agent running, and passes signals and a server's changes on to it.

use std::future::pending;
use std::path::Path;
use std::sync::Arc;

use log::Level;
use tokio::signal::unix::{Signal, SignalKind, signal};
use weir_engine::Agent;
use weir_engine::plan::Plan;
use weir_engine::status::Status;
use weir_fleet_client::{Change, Fleet};
use weir_flow::Severity;
use weir_store::Disk;

use crate::admin::server::Server;
use crate::flow_file::FlowFile;
use crate::metrics::Metrics;
use crate::systemd;

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
}

impl Signals {
    pub fn listen() -> Result<Self, String> {
        let listen = |kind| signal(kind).map_err(|error| format!("cannot listen for signals: {error}"));
        let (terminate, interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
        Ok(Self { terminate, interrupt, hangup: listen(SignalKind::hangup())? })
    }
}

pub struct Supervisor<'a> {
    pub data_dir: &'a Path,
    pub disk: Arc<dyn Disk>,
    pub flow: &'a FlowFile,
    pub metrics: &'a Metrics,
    pub fleet: Option<Fleet>,
    pub until_idle: bool,
}

impl Supervisor<'_> {
    /// Returns the last status.
    pub async fn run(mut self, plan: Plan, mut signals: Signals) -> Result<Status, String> {
        let (mut agent, mut server) = self.start(plan)?;
        let flow = if self.fleet.is_some() { Path::new("under a server's management") } else { &self.flow.path };
        let (flow, data_dir) = (flow.display(), self.data_dir.display());
        log::info!("weir {} runs {flow}, with its data in {data_dir}", env!("CARGO_PKG_VERSION"));
        loop {
            tokio::select! {
                _ = signals.terminate.recv() => break,
                _ = signals.interrupt.recv() => break,
                () = agent.idle(), if self.until_idle => break,
                _ = signals.hangup.recv() => self.reload(&mut agent).await,
                Some(change) = next_change(&mut self.fleet) => change.apply(&mut agent).await,
                () = agent.broken() => {
                    log::error!("starting again from the last checkpoint");
                    let plan = agent.plan().clone();
                    drop((agent, server));
                    (agent, server) = self.start(plan)?;
                }
            }
        }
        systemd::stopping();
        if let Some(fleet) = self.fleet {
            fleet.close();
        }
        agent.stop().await.map_err(|error| format!("the last checkpoint failed: {error}"))
    }

    fn start(&mut self, plan: Plan) -> Result<(Agent, Option<Server>), String> {
        let data_dir = self.data_dir.display();
        let agent =
            Agent::start(self.disk.clone(), &plan).map_err(|error| format!("cannot use {data_dir}: {error}"))?;
        // Moving data matters more than answering questions about it.
        let server = Server::start(self.data_dir, agent.monitor())
            .inspect_err(|error| log::warn!("`weir status` cannot reach this agent: no socket in {data_dir}: {error}"));
        self.metrics.watch(agent.monitor())?;
        if let Some(fleet) = &mut self.fleet {
            fleet.watch(agent.monitor());
        }
        systemd::ready(agent.monitor());
        Ok((agent, server.ok()))
    }

    async fn reload(&self, agent: &mut Agent) {
        let _reloading = systemd::reloading();
        if let Some(fleet) = &self.fleet {
            return fleet.reload();
        }
        let flow = self.flow.path.display();
        match load(self.flow) {
            Some(plan) => {
                agent.reload(&plan).await;
                log::info!("reloaded {flow}");
            }
            None => log::error!("{flow} is invalid, so the old flow keeps running"),
        }
    }
}

async fn next_change(fleet: &mut Option<Fleet>) -> Option<Change> {
    match fleet {
        Some(fleet) => fleet.next_change().await,
        None => pending().await,
    }
}

/// Checks a flow, and logs what is found.
pub fn load(flow: &FlowFile) -> Option<Plan> {
    let (_, checked) = flow.check();
    for finding in &checked.findings {
        let level = match finding.severity {
            Severity::Error => Level::Error,
            Severity::Warning => Level::Warn,
            Severity::Note => Level::Info,
        };
        let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
        let component = finding.component.as_deref().unwrap_or("flow");
        log::log!(target: component, level, "{}{line}: {}", flow.path.display(), finding.message);
    }
    checked.plan
}
