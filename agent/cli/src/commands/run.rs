//! `weir run`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, Resettable, TypedValueParser};
use log::LevelFilter;
use serde::de::IgnoredAny;
use weir_api::policy::Access;
use weir_engine::plan::Plan;
use weir_fleet_client::{Fleet, Loader, Settings, enforce_policy};
use weir_flow::Home;
use weir_store::Disk;

use super::status::summary;
use crate::admin::Request;
use crate::admin::client::{Holder, ask_or_lock};
use crate::data_dir::DataDir;
use crate::failure::{Failure, Outcome};
use crate::flow_file::FlowFile;
use crate::managed::Managed;
use crate::supervisor::{Signals, Supervisor, load};
use crate::{families, logging};

#[derive(clap::Args)]
#[command(mut_arg("path", |flow| flow.required_unless_present(Resettable::Reset)))]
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
    #[command(flatten)]
    managed: Managed,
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
        let signals = Signals::listen()?;
        let (disk, fleet, plan) = match self.managed.settings(&self.data_dir.path, self.flow.home.as_ref())? {
            Some(settings) => {
                let disk = self.lock()?;
                let (fleet, plan) = self.join(settings, disk.clone())?;
                (disk, Some(fleet), plan)
            }
            None if self.flow.path.as_os_str().is_empty() => {
                return Err("there is no flow to run; name one, or join a fleet with `weir enrol`".to_owned());
            }
            None => {
                let invalid = || format!("{} is invalid, so nothing was started", self.flow.path.display());
                let plan = load(&self.flow).ok_or_else(invalid)?;
                (self.lock()?, None, plan)
            }
        };
        let supervisor = Supervisor {
            data_dir: &self.data_dir.path,
            disk,
            flow: &self.flow,
            metrics: &self.metrics,
            fleet,
            until_idle: self.until_idle,
        };
        let status = supervisor.run(plan, signals).await?;
        log::info!("stopped: {}", summary(&status.ledger));
        Ok(())
    }

    fn lock(&self) -> Result<Arc<dyn Disk>, String> {
        let Holder::<IgnoredAny>::Us(disk) = ask_or_lock(&self.data_dir.path, &Request::Status)? else {
            return Err(format!("another agent is using the data directory {}", self.data_dir.path.display()));
        };
        self.data_dir.unlock(disk)
    }

    /// The flow of the command line, if there is one, runs until the server has given another.
    fn join(&self, settings: Settings, disk: Arc<dyn Disk>) -> Result<(Fleet, Plan), String> {
        let (flow, home) = (self.flow.clone(), self.flow.home.clone());
        let own = [Some(&*flow.path), home.as_ref().map(Home::conf)].map(|path| Some((path?, Access::Read)));
        let key = self.data_dir.key_file.as_deref().map(|path| (path, Access::None));
        let own: Vec<_> =
            own.into_iter().chain([key]).flatten().filter(|(path, _)| !path.as_os_str().is_empty()).collect();
        enforce_policy(&settings, self.managed.policy.as_deref(), &own)?;
        let local = Box::new(move || if flow.path.as_os_str().is_empty() { None } else { load(&flow) });
        Fleet::open(disk, settings, Loader { catalog: families::catalog(), home, local })
    }
}
