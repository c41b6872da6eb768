//! The commands, as a user runs them.

mod catalog;
mod check;
mod corpus;
mod eval;
mod examples;
mod flow_tests;
mod graph;
mod init;
mod migration;
mod queue;
mod restart;
mod rules;
mod run;
mod systemd;
mod watching;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// An empty working directory.
struct Desk(TempDir);

struct Finished {
    code: Option<i32>,
    out: String,
    log: String,
}

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With the flow in `flow.yml`.
    fn with_flow(flow: &str) -> Self {
        let desk = Self::new();
        desk.write("flow.yml", flow);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = weir_rig::command(env!("CARGO_BIN_EXE_weir"));
        command.args(arguments).current_dir(&self.0);
        command
    }

    fn weir(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.command(arguments))
    }
}

impl Finished {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), log: text(output.stderr) }
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {}{}", self.out, self.log))
    }

    #[track_caller]
    fn succeeds(self) -> Self {
        assert_eq!(self.code, Some(0), "{}{}", self.out, self.log);
        self
    }

    #[track_caller]
    fn fails_with(&self, message: &str) {
        assert!(self.code == Some(1) && self.log.contains(message), "{:?}: {}", self.code, self.log);
    }
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A pipe whose reader has gone.
fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}
