//! `weir run`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use log::{Level, LevelFilter};
use serde::de::IgnoredAny;
use tokio::signal::unix::{SignalKind, signal};
use weir_engine::Agent;
use weir_engine::plan::Plan;
use weir_flow::Severity;
use weir_store::Disk;

use super::status::summary;
use crate::admin::Request;
use crate::admin::client::{Holder, ask_or_lock};
use crate::admin::server::Server;
use crate::data_dir::DataDir;
use crate::failure::{Failure, Outcome};
use crate::flow_file::FlowFile;
use crate::{logging, systemd};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    flow: FlowFile,
    #[command(flatten)]
    data_dir: DataDir,
    /// Exit once the sources have nothing new and the queues are drained
    #[arg(long)]
    until_idle: bool,
    #[command(flatten)]
    metrics: crate::metrics::Metrics,
    /// The least important messages to log
    #[arg(long, value_name = "LEVEL", default_value = "info", ignore_case = true, value_parser = levels())]
    log_level: LevelFilter,
}

fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

fn levels() -> impl TypedValueParser<Value = LevelFilter> {
    PossibleValuesParser::new(["error", "warn", "info", "debug", "trace"]).try_map(|name| name.parse::<LevelFilter>())
}

impl Run {
    pub fn execute(mut self) -> Outcome {
        if self.flow.home.is_some() {
            self.data_dir.path = absolute(self.data_dir.path);
            self.data_dir.key_file = self.data_dir.key_file.map(absolute);
            self.flow.enter_home()?;
        }
        weir_engine::share_one_heap();
        logging::start(self.log_level)?;
        let outcome = weir_engine::block_on(self.serve()).inspect_err(|message| log::error!("{message}"));
        log::logger().flush();
        outcome.map_err(|_| Failure::Reported)
    }

    async fn serve(&self) -> Result<(), String> {
        let listen = |kind| signal(kind).map_err(|error| format!("cannot listen for signals: {error}"));
        let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
        let mut hangup = listen(SignalKind::hangup())?;
        let (flow, data_dir) = (self.flow.path.display(), self.data_dir.path.display());

        let mut plan = self.load().ok_or_else(|| format!("{flow} is invalid, so nothing was started"))?;
        let Holder::<IgnoredAny>::Us(disk) = ask_or_lock(&self.data_dir.path, &Request::Status)? else {
            return Err(format!("another agent is using the data directory {data_dir}"));
        };
        let (mut agent, mut server) = self.start(disk.clone(), &plan)?;
        log::info!("weir {} runs {flow}, with its data in {data_dir}", env!("CARGO_PKG_VERSION"));

        loop {
            tokio::select! {
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                () = agent.idle(), if self.until_idle => break,
                _ = hangup.recv() => self.reload(&mut agent, &mut plan).await,
                () = agent.broken() => {
                    log::error!("starting again from the last checkpoint");
                    drop((agent, server));
                    (agent, server) = self.start(disk.clone(), &plan)?;
                }
            }
        }
        systemd::stopping();
        let status = agent.stop().await.map_err(|error| format!("the last checkpoint failed: {error}"))?;
        log::info!("stopped: {}", summary(&status.ledger));
        Ok(())
    }

    fn start(&self, disk: Arc<dyn Disk>, plan: &Plan) -> Result<(Agent, Option<Server>), String> {
        let data_dir = self.data_dir.path.display();
        let agent = Agent::start(self.data_dir.unlock(disk)?, plan)
            .map_err(|error| format!("cannot use {data_dir}: {error}"))?;
        // Moving data matters more than answering questions about it.
        let server = Server::start(&self.data_dir.path, agent.monitor())
            .inspect_err(|error| log::warn!("`weir status` cannot reach this agent: no socket in {data_dir}: {error}"));
        self.metrics.watch(agent.monitor())?;
        systemd::ready(agent.monitor());
        Ok((agent, server.ok()))
    }

    async fn reload(&self, agent: &mut Agent, running: &mut Plan) {
        let _reloading = systemd::reloading();
        let flow = self.flow.path.display();
        match self.load() {
            Some(plan) => {
                agent.reload(&plan).await;
                *running = plan;
                log::info!("reloaded {flow}");
            }
            None => log::error!("{flow} is invalid, so the old flow keeps running"),
        }
    }

    fn load(&self) -> Option<Plan> {
        let (_, checked) = self.flow.check();
        for finding in &checked.findings {
            let level = match finding.severity {
                Severity::Error => Level::Error,
                Severity::Warning => Level::Warn,
                Severity::Note => Level::Info,
            };
            let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
            let component = finding.component.as_deref().unwrap_or("flow");
            log::log!(target: component, level, "{}{line}: {}", self.flow.path.display(), finding.message);
        }
        checked.plan
    }
}
