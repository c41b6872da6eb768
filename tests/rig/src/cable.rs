use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::{Process, Signal, command, wait_until};

/// Two pseudo-terminals that socat joins, as a serial cable joins two ports.
pub struct Cable {
    process: Option<Process>,
    dir: TempDir,
}

impl Cable {
    #[allow(clippy::new_without_default, reason = "it starts a process")]
    pub fn new() -> Self {
        let mut cable = Self { process: None, dir: TempDir::new().expect("a temporary directory") };
        cable.plug();
        cable
    }

    /// The agent's end.
    pub fn near(&self) -> PathBuf {
        self.dir.path().join("near")
    }

    /// The device's end.
    pub fn far(&self) -> PathBuf {
        self.dir.path().join("far")
    }

    pub fn plug(&mut self) {
        let ends = [self.near(), self.far()].map(|end| format!("pty,raw,echo=0,link={}", end.display()));
        let log = TempDir::new_in(&self.dir).expect("a temporary directory").keep().join("log");
        let process = Process::spawn(command("socat").args(["-d", "-d"]).args(ends), &log);
        wait_until("socat joins the terminals", || process.log().contains("starting data transfer loop"));
        self.process = Some(process);
    }

    /// Both ends hang up and vanish.
    pub fn unplug(&mut self) {
        self.process.take().expect("the cable is plugged in").end(Signal::SIGTERM);
    }

    /// Sends from the device's end.
    pub fn send(&self, bytes: &[u8]) {
        let end = File::options().write(true).custom_flags(nix::libc::O_NOCTTY).open(self.far());
        end.and_then(|mut end| end.write_all(bytes)).expect("the terminal takes the bytes");
    }
}
