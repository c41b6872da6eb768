//! Managed agents, as real processes, against a mock server.

mod enrolled;
mod nifi;
mod plain;
mod policy;
mod probation;
mod server;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;
use weir_c2::Release;
use weir_rig::{Process, wait_until};

use crate::server::{DEVICE, Server};

/// A working directory, in which flows may write, with the data directory `data`.
struct Device {
    directory: TempDir,
    env: Vec<(&'static str, &'static str)>,
}

impl Device {
    fn new() -> Self {
        let device = Self { directory: TempDir::new().unwrap(), env: Vec::new() };
        fs::create_dir(device.path("data")).unwrap();
        device.append("data/policy.conf", &format!("write {}\n", device.directory.path().display()));
        device
    }

    /// Enrolled and running.
    fn in_fleet() -> (Self, Arc<Server>, Process) {
        let (device, server) = (Self::new(), Server::start(true));
        device.enrol(&server.token()).unwrap();
        let agent = device.run(&[]);
        (device, server, agent)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn append(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::File::options()
            .create(true)
            .append(true)
            .open(self.path(name))
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = weir_rig::command(env!("CARGO_BIN_EXE_weir"));
        command.args(arguments).args(["--data-dir", "data"]).current_dir(&self.directory).envs(self.env.clone());
        command
    }

    fn enrol(&self, token: &str) -> Result<(), String> {
        let output = self.command(&["enrol", token]).output().unwrap();
        output.status.success().then_some(()).ok_or_else(|| String::from_utf8(output.stderr).unwrap())
    }

    fn run(&self, arguments: &[&str]) -> Process {
        Process::spawn(self.command(&["run"]).args(arguments), &self.path("log"))
    }

    fn status(&self) -> Value {
        serde_json::from_slice(&self.command(&["status", "--json"]).output().unwrap().stdout).unwrap()
    }

    /// What PutFile has put into a directory, sorted.
    fn lines_in(&self, directory: &str) -> Vec<String> {
        let files = fs::read_dir(self.path(directory)).into_iter().flatten().flatten();
        let visible = files.filter(|file| !file.file_name().to_string_lossy().starts_with('.'));
        let mut lines: Vec<_> =
            visible.map(|file| fs::read_to_string(file.path()).unwrap().trim().to_owned()).collect();
        lines.sort();
        lines
    }

    /// Has the flow of [`copying`] read a line, and waits for it in `directory`.
    #[track_caller]
    fn passes(&self, line: &str, directory: &str) {
        self.append("in.log", &format!("{line}\n"));
        wait_until("the line arrives", || self.lines_in(directory).iter().any(|it| it == line));
    }
}

const TAIL: &str = "processors:\n  in: { type: TailFile, files_to_tail: in.log }";

/// A flow that makes a file in `directory` of each line of `in.log`.
fn copying(directory: &str) -> String {
    format!("{TAIL}\n  out: {{ type: PutFile, from: in, directory: '{directory}' }}")
}

fn release(sequence: u64, probation: u32, flow: &str) -> Release {
    let (device, flow_id) = (DEVICE.to_owned(), format!("flow-{sequence}"));
    Release { device, sequence, flow_id, flow: flow.to_owned(), probation: Some(probation), ..Release::default() }
}

#[track_caller]
fn assert_report(report: &Value, state: &str, reason: &str) {
    assert!(report["state"] == state && report["reason"].as_str().unwrap_or_default().contains(reason), "{report}");
}

#[track_caller]
fn assert_state(acknowledgement: &Value, state: &str) {
    assert!(acknowledgement["operationState"]["state"] == state, "{}", acknowledgement["operationState"]);
}
