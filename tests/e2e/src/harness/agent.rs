use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use tempfile::TempDir;
use weir_rig::{PATIENCE, Poster, Process, Signal, command, free_port, wait_for_port, wait_until};

use super::status::{Ledger, Status};

/// One installation of weir: a flow, a data directory, and at times a process. A failing test prints its log.
pub struct Agent {
    process: Option<Process>,
    /// The flow's parameter `port`, for a listener.
    pub port: u16,
    pub data_dir: PathBuf,
    /// Runs the binary built with these tests, even where `WEIR` names another.
    pub is_native: bool,
    pub env: Vec<(&'static str, String)>,
    /// More arguments for the commands that read the flow.
    pub arguments: Vec<&'static str>,
    /// Top-level YAML to go with the processors.
    pub settings: String,
    /// The flow's parameter `dir`.
    dir: TempDir,
}

impl Agent {
    pub fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let data_dir = dir.path().join("data");
        Self {
            process: None,
            port: free_port(),
            data_dir,
            is_native: false,
            env: Vec::new(),
            arguments: Vec::new(),
            settings: String::new(),
            dir,
        }
    }

    pub fn running(processors: &[&str]) -> Self {
        let mut agent = Self::new();
        agent.set_flow(processors);
        agent.start();
        agent
    }

    /// Each line of `processors` is one processor.
    pub fn set_flow(&self, processors: &[&str]) {
        let parameters = format!("parameters: {{ dir: {:?}, port: \"{}\" }}", self.dir.path(), self.port);
        let processors = processors.join("\n").replace('\n', "\n  ");
        let flow = format!("{}\n{parameters}\nprocessors:\n  {processors}\n", self.settings);
        fs::write(self.path("flow.yml"), flow).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// What the data directory holds, in order of name.
    pub fn data_files(&self) -> Vec<PathBuf> {
        let mut files: Vec<_> = fs::read_dir(&self.data_dir).unwrap().map(|entry| entry.unwrap().path()).collect();
        files.sort();
        files
    }

    pub fn files_of_kind(&self, extension: &str) -> Vec<PathBuf> {
        self.data_files().into_iter().filter(|file| file.extension().is_some_and(|other| other == extension)).collect()
    }

    pub fn run_command(&self) -> Command {
        let mut command = self.command("run");
        command.arg(self.path("flow.yml")).args(&self.arguments).envs(self.env.iter().cloned());
        command
    }

    /// Replaces the flow by its native form, which needs no arguments.
    pub fn convert(&mut self) {
        let (flow, arguments) = (self.path("flow.yml"), std::mem::take(&mut self.arguments));
        let output = weir().arg("convert").arg(&flow).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        fs::write(flow, output.stdout).unwrap();
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = if self.is_native { command(native_binary()) } else { weir() };
        command.arg(verb).arg("--data-dir").arg(&self.data_dir);
        command
    }

    /// Starts the process without waiting for it.
    pub fn spawn(&mut self) {
        assert!(self.process.is_none());
        self.process = Some(Process::spawn(&mut self.run_command(), &self.path("agent.log")));
    }

    #[track_caller]
    pub fn start(&mut self) {
        self.spawn();
        wait_until("the agent runs", || {
            self.assert_alive();
            self.try_status().is_ok_and(|status| status.running)
        });
    }

    /// SIGTERM, which must end in success.
    #[track_caller]
    pub fn stop(&mut self) {
        let exit = self.end(Signal::SIGTERM);
        assert!(exit.success(), "a clean stop ended with {exit}");
    }

    #[track_caller]
    pub fn kill(&mut self) {
        self.end(Signal::SIGKILL);
    }

    #[track_caller]
    pub fn crash_and_restart(&mut self) {
        self.kill();
        self.start();
    }

    #[track_caller]
    fn end(&mut self, signal: Signal) -> std::process::ExitStatus {
        self.assert_alive();
        self.process.take().unwrap().end(signal)
    }

    #[track_caller]
    fn assert_alive(&mut self) {
        assert!(self.process.as_mut().is_some_and(Process::is_running), "the agent ended by itself");
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("the agent runs")
    }

    /// Returns once a flow that begins with `LISTEN` has acknowledged the body.
    #[track_caller]
    pub fn post(&self, body: impl AsRef<[u8]>) {
        assert!(self.offer(body, PATIENCE), "the agent did not acknowledge a request");
    }

    /// Whether the body was acknowledged in time.
    pub fn offer(&self, body: impl AsRef<[u8]>, timeout: Duration) -> bool {
        wait_for_port(self.port);
        Poster::new(self.port, "items", timeout).post(body.as_ref()).is_ok()
    }

    /// Every look at the status also checks that the ledger adds up.
    #[track_caller]
    pub fn status(&self) -> Status {
        self.try_status().unwrap_or_else(|message| panic!("weir status failed: {message}"))
    }

    #[track_caller]
    fn try_status(&self) -> Result<Status, String> {
        let output = self.command("status").arg("--json").output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        let status: Status = serde_json::from_slice(&output.stdout).unwrap();
        assert!(status.ledger.adds_up(), "the ledger does not add up: {status:?}");
        Ok(status)
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, condition: impl Fn(&Status) -> bool) -> Status {
        let mut status = None;
        wait_until(what, || {
            self.assert_alive();
            condition(status.insert(self.status()))
        });
        status.unwrap()
    }

    #[track_caller]
    pub fn wait_for_accepted(&mut self, count: u64) {
        self.wait_until(&format!("{count} items are accepted"), |status| status.ledger.accepted >= count);
    }

    /// Lets the queues drain and stops. Nothing may have been dropped or dead-lettered.
    #[track_caller]
    pub fn finish(&mut self) -> Ledger {
        self.wait_until("the queues are empty", |status| status.ledger.queued == 0);
        self.stop();
        let ledger = self.status().ledger;
        assert_eq!((ledger.dropped(), ledger.dead_lettered), (0, 0), "{ledger:?}");
        ledger
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = fs::read_to_string(self.path("agent.log")).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("the end of the agent's log:\n{}", lines[lines.len().saturating_sub(40)..].join("\n"));
            if let Ok(output) = self.command("status").output() {
                eprintln!("{}", String::from_utf8_lossy(&output.stdout));
            }
        }
    }
}

/// The binary, after the words of `WEIR_EMULATOR`.
fn weir() -> Command {
    let emulator = env::var("WEIR_EMULATOR").unwrap_or_default();
    let mut words = emulator.split_whitespace().map(PathBuf::from).chain([binary()]);
    let mut command = command(words.next().unwrap());
    command.args(words);
    command
}

/// `WEIR`, or else the native binary.
pub fn binary() -> PathBuf {
    env::var_os("WEIR").map_or_else(native_binary, PathBuf::from)
}

/// The binary built with this test's profile.
pub fn native_binary() -> PathBuf {
    let beside_tests = || Some(env::current_exe().ok()?.parent().and_then(Path::parent)?.join("weir"));
    beside_tests().filter(|file| file.is_file()).expect("the weir binary is missing: run `cargo build` first")
}
