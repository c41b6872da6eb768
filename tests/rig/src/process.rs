use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::kill;
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

use crate::wait_until;

pub use nix::sys::signal::Signal;

/// Looks in `PATH`, then where Debian keeps its servers.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).chain(["/usr/sbin".into()]).map(|dir| dir.join(name)).find(|file| file.is_file())
}

/// A command that inherits only `PATH`, so that no proxy or logging setting of the caller reaches it.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).stdin(Stdio::null());
    command
}

/// What a process has used since it started.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// User and system time of all threads, ended ones too.
    pub cpu: Duration,
    pub rss: u64,
    pub peak_rss: u64,
    pub read: u64,
    /// Bytes of file pages dirtied, by `write` or through a mapping.
    pub written: u64,
    /// How often the living threads went to sleep, which is how often they woke.
    pub wake_ups: u64,
}

/// A child whose output goes to a log file, and which is killed when dropped.
pub struct Process {
    child: Child,
    pid: Pid,
    log: PathBuf,
}

impl Process {
    /// Output is appended to `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let output = || File::options().create(true).append(true).open(log).expect("the log file opens");
        let child = command.stdout(output()).stderr(output()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        Self { pid: Pid::from_raw(child.id().cast_signed()), child, log: log.to_owned() }
    }

    /// Turns signals and measurements to the program that the child, a wrapper such as a profiler, has started.
    pub fn follow(&mut self, pid: i32) {
        self.pid = Pid::from_raw(pid);
    }

    pub fn id(&self) -> i32 {
        self.pid.as_raw()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).expect("the log file is readable")).into_owned()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().expect("the child can be waited for").is_none()
    }

    /// Waits until it has printed this line, and fails at once if it ends before.
    #[track_caller]
    pub fn wait_for_line(&mut self, line: &str) {
        wait_until(&format!("the process prints `{line}`"), || {
            assert!(self.is_running(), "the process has ended:\n{}", self.log());
            self.log().lines().any(|printed| printed == line)
        });
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid, signal).expect("the process can be signalled");
    }

    #[track_caller]
    pub fn wait(mut self) -> ExitStatus {
        wait_until("the process ends", || !self.is_running());
        self.child.wait().expect("the child has ended")
    }

    #[track_caller]
    pub fn end(self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait()
    }

    pub fn usage(&self) -> Usage {
        self.read_usage().unwrap_or_else(|| panic!("the measured process has ended:\n{}", self.log()))
    }

    fn read_usage(&self) -> Option<Usage> {
        let proc = PathBuf::from(format!("/proc/{}", self.pid));
        let threads = fs::read_dir(proc.join("task")).ok()?.flatten();
        Some(Usage {
            cpu: clock_getcpuclockid(self.pid).ok()?.now().ok()?.into(),
            rss: field(&proc.join("status"), "VmRSS:")? * 1024,
            peak_rss: field(&proc.join("status"), "VmHWM:")? * 1024,
            read: field(&proc.join("io"), "rchar:")?,
            written: field(&proc.join("io"), "write_bytes:")?,
            wake_ups: threads.filter_map(|task| field(&task.path().join("status"), "voluntary_ctxt_switches:")).sum(),
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once the child is reaped, its id may belong to a stranger.
        if self.is_running() {
            let _ = kill(self.pid, Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

fn field(file: &Path, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
