//! The agent that lives through the weekend, and the worst that was seen of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Process, Signal, clock_from_file, command, wait_until};

pub struct Gateway {
    process: Option<Process>,
    weir: PathBuf,
    ports: [(&'static str, String); 2],
    dir: TempDir,
    pub peak_rss: u64,
    pub peak_store: u64,
    pub looks: usize,
    /// How many of those looks found a ledger that does not add up.
    pub bad_ledgers: usize,
}

/// The number at a path such as `/ledger/queued`.
pub fn number(status: &Value, path: &str) -> u64 {
    status.pointer(path).and_then(Value::as_u64).unwrap_or_else(|| panic!("the status lacks {path}: {status}"))
}

pub fn dropped(status: &Value) -> u64 {
    status["ledger"]["dropped"].as_object().into_iter().flatten().filter_map(|(_, count)| count.as_u64()).sum()
}

impl Gateway {
    pub fn new(weir: &Path, dir: &Path, broker_port: u16, uplink_port: u16) -> Self {
        let dir = TempDir::new_in(dir).expect("a temporary directory");
        fs::write(dir.path().join("flow.yml"), include_str!("flow.yml")).expect("the flow is written");
        fs::write(dir.path().join("1970"), "@1970-01-01 00:00:30").expect("the clock is written");
        let ports = [("BROKER_PORT", broker_port.to_string()), ("UPLINK_PORT", uplink_port.to_string())];
        let weir = weir.to_owned();
        Self { process: None, weir, ports, dir, peak_rss: 0, peak_store: 0, looks: 0, bad_ledgers: 0 }
    }

    pub fn boot(&mut self, in_1970: bool) {
        let mut run = self.command("run");
        run.arg(self.dir.path().join("flow.yml")).envs(self.ports.clone());
        if in_1970 {
            run.envs(clock_from_file(&self.dir.path().join("1970")));
        }
        self.process = Some(Process::spawn(&mut run, &self.dir.path().join("log")));
        self.wait_until("the agent runs", |status| status["running"] == true);
    }

    /// Whether it ended in success.
    pub fn end(&mut self, signal: Signal) -> bool {
        let process = self.process.take().expect("the agent runs");
        self.peak_rss = self.peak_rss.max(process.usage().peak_rss);
        process.end(signal).success()
    }

    /// `None` while a starting agent has the store and does not yet answer.
    pub fn status(&mut self) -> Option<Value> {
        if let Some(process) = &mut self.process {
            assert!(process.is_running(), "the agent ended by itself:\n{}", process.log());
        }
        let output = self.command("status").arg("--json").output().expect("weir can be run");
        let status: Value = serde_json::from_slice(&output.stdout).ok()?;
        let sum = |names: &[&str]| names.iter().map(|name| number(&status, &format!("/ledger/{name}"))).sum::<u64>();
        let accounted_for = sum(&["delivered", "consumed", "queued", "dead_lettered"]) + dropped(&status);
        self.looks += 1;
        self.bad_ledgers += usize::from(sum(&["accepted", "created"]) != accounted_for);
        self.peak_store = self.peak_store.max(number(&status, "/store/used_bytes"));
        Some(status)
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let mut found = None;
        wait_until(what, || {
            found = self.status().filter(&condition);
            found.is_some()
        });
        found.expect("the wait ends with one")
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = command(&self.weir);
        command.arg(verb).arg("--data-dir").arg(self.dir.path().join("data"));
        command
    }
}
