//! A real agent, with a sensor that writes numbered readings to a file.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use serde_json::Value;
use tempfile::TempDir;
use weir_rig::{Process, Signal, command, wait_until};

use super::Destination;

/// Posts each reading to `url`, under the path `/MARK`. Another mark leaves the sink as it is.
pub fn flow(url: &str, mark: &str) -> String {
    format!(
        "processors:
  sensor: {{ type: TailFile, files_to_tail: readings.log }}
  mark: {{ type: UpdateAttribute, from: sensor, dynamic: {{ mark: '{mark}' }} }}
  uplink: {{ type: InvokeHTTP, from: mark, http_method: POST, http_url: '{url}/${{mark}}' }}
"
    )
}

/// A failing scenario prints the end of its log.
pub struct Gateway {
    pub name: String,
    process: Option<Process>,
    program: PathBuf,
    readings: AtomicU64,
    dir: TempDir,
}

impl Gateway {
    pub fn new(program: &Path, name: &str) -> Self {
        let dir = TempDir::with_prefix("weir-gateway-").expect("a temporary directory");
        File::create(dir.path().join("readings.log")).expect("the sensor's file is made");
        Self { name: name.to_owned(), process: None, program: program.to_owned(), readings: AtomicU64::new(0), dir }
    }

    /// In the agent's working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn command(&self, verb: &str, arguments: &[&str]) -> Command {
        let mut command = command(&self.program);
        command.current_dir(&self.dir).args([verb, "--data-dir", "data"]).args(arguments);
        command
    }

    fn output(&self, verb: &str, arguments: &[&str]) -> Vec<u8> {
        let output = self.command(verb, arguments).output().expect("weir starts");
        assert!(output.status.success(), "weir {verb} failed: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    pub fn enrol(&self, token: &str) {
        self.output("enrol", &[token, "--name", &self.name]);
    }

    pub fn start(&mut self, arguments: &[&str]) {
        self.process = Some(Process::spawn(&mut self.command("run", arguments), &self.path("agent.log")));
    }

    pub fn stop(&mut self, signal: Signal) {
        self.process.take().expect("the agent runs").end(signal);
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("the agent runs")
    }

    /// Of all its runs.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("agent.log")).unwrap_or_default()
    }

    pub fn has_run(&self, class: &str, version: u64) -> bool {
        self.log().contains(&format!("now running the flow {class}-v{version}-"))
    }

    pub fn reverts(&self) -> usize {
        self.log().matches(" is reverted: ").count()
    }

    pub fn queued(&self) -> u64 {
        let status: Value = serde_json::from_slice(&self.output("status", &["--json"])).expect("the status is JSON");
        status["ledger"]["queued"].as_u64().expect("the ledger has a count")
    }

    fn reading(&self, number: u64) -> String {
        format!("{} reading {number}", self.name)
    }

    pub fn take_reading(&self) {
        let line = self.reading(self.readings.fetch_add(1, Relaxed)) + "\n";
        let file = File::options().append(true).open(self.path("readings.log"));
        file.and_then(|mut file| file.write_all(line.as_bytes())).expect("the reading is written");
    }

    /// Waits until every reading so far is at `destination`, and returns how many they are.
    #[track_caller]
    pub fn wait_for_delivery(&self, destination: &Destination) -> u64 {
        let count = self.readings.load(Relaxed);
        for reading in (0..count).map(|number| self.reading(number)) {
            wait_until(&format!("`{reading}` arrives"), || destination.has(&reading));
        }
        count
    }

    /// Takes a reading, which must reach `destination` through the flow with `mark`.
    #[track_caller]
    pub fn delivers(&self, destination: &Destination, mark: &str) {
        self.take_reading();
        self.wait_for_delivery(destination);
        assert!(destination.has_heard(&self.name, &format!("/{mark}")), "{} runs another flow", self.name);
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("the end of the log of {}:\n{}", self.name, lines[lines.len().saturating_sub(12)..].join("\n"));
        }
    }
}
