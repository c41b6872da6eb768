//! Starts weir or a peer on one of the configurations kept beside this crate.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use clap::ValueEnum;
use tempfile::TempDir;
use weir_rig::{Process, command, find_program, free_port, wait_until};

use crate::Options;
use crate::receiver::{Protocol, Receiver};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Agent {
    Weir,
    FluentBit,
    Rsyslog,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Weir => "weir",
            Self::FluentBit => "Fluent Bit",
            Self::Rsyslog => "rsyslog",
        }
    }

    /// The error says how to supply the program.
    pub fn program(self, options: &Options) -> Result<PathBuf, &'static str> {
        let (program, advice) = match self {
            Self::Weir => (Some(options.weir.clone()), "build it, or name it with --weir"),
            Self::FluentBit => (
                env::var_os("FLUENT_BIT").map(PathBuf::from).or_else(|| find_program("fluent-bit")),
                "put fluent-bit in PATH, or name it in FLUENT_BIT",
            ),
            Self::Rsyslog => (find_program("rsyslogd"), "install the package rsyslog"),
        };
        program.filter(|program| program.is_file()).ok_or(advice)
    }
}

/// One run of one agent, with a fresh directory and fresh ports.
pub struct Trial<'a> {
    pub agent: Agent,
    pub input_port: u16,
    receiver_port: u16,
    options: &'a Options,
    dir: TempDir,
}

impl<'a> Trial<'a> {
    pub fn new(agent: Agent, options: &'a Options) -> Self {
        let dir = TempDir::with_prefix_in("weir-bench-", &options.dir).expect("--dir is a writable directory");
        let dir_of = |name| fs::create_dir(dir.path().join(name)).expect("a new directory");
        ["data", "inbox"].into_iter().for_each(dir_of);
        Self { agent, input_port: free_port(), receiver_port: free_port(), options, dir }
    }

    /// Another run of the same agent.
    pub fn again(&self) -> Self {
        Self::new(self.agent, self.options)
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    pub fn inbox(&self) -> PathBuf {
        self.dir.path().join("inbox")
    }

    pub fn log_file(&self) -> PathBuf {
        self.inbox().join("access.log")
    }

    /// Until this is called, the destination refuses connections.
    pub fn receiver(&self, protocol: Protocol) -> Receiver {
        Receiver::start(self.receiver_port, protocol)
    }

    pub fn start(&self, configuration: &str) -> Process {
        let file = |dir: &str, extension| {
            Path::new(env!("CARGO_MANIFEST_DIR")).join(dir).join(configuration).with_extension(extension)
        };
        let configure = |command: &mut Command| {
            match self.agent {
                Agent::Weir => command.arg("run").arg(file("weir", "yml")).arg("--data-dir").arg(self.data_dir()),
                Agent::FluentBit => command.arg("-c").arg(file("fluent-bit", "conf")),
                Agent::Rsyslog => command.args(["-n", "-iNONE", "-f"]).arg(file("rsyslog", "conf")),
            };
            command.envs([("DATA_DIR", self.data_dir()), ("INBOX", self.inbox()), ("LOG_FILE", self.log_file())]);
            command.env("INPUT_PORT", self.input_port.to_string()).env("RECEIVER_PORT", self.receiver_port.to_string());
        };
        if self.agent == Agent::Weir {
            return start_weir(self.options, self.dir.path(), configure);
        }
        let mut command = command(self.agent.program(self.options).expect("missing agents are left out"));
        configure(&mut command);
        Process::spawn(&mut command, &self.dir.path().join("log"))
    }
}

/// Starts weir behind `--prefix`, with its log in `dir`.
pub fn start_weir(options: &Options, dir: &Path, configure: impl FnOnce(&mut Command)) -> Process {
    let (pid_file, mut prefix) = (dir.join("pid"), options.prefix.split_whitespace());
    let wrapper = prefix.next();
    let mut command = command(wrapper.map_or(options.weir.as_path(), Path::new));
    if wrapper.is_some() {
        // The shell tells its process id and then becomes weir, so that the wrapper is not what is measured.
        command.args(prefix).args(["sh", "-c", r#"echo $$ > "$0"; exec "$@""#]).arg(&pid_file).arg(&options.weir);
    }
    configure(&mut command);

    let mut process = Process::spawn(&mut command, &dir.join("log"));
    if wrapper.is_some() {
        wait_until("the prefix starts weir", || {
            assert!(process.is_running(), "the prefix failed:\n{}", process.log());
            let pid = fs::read_to_string(&pid_file).ok().and_then(|text| text.trim().parse().ok());
            pid.map(|pid| process.follow(pid)).is_some()
        });
        fs::remove_file(pid_file).expect("the file was just read");
    }
    process
}
