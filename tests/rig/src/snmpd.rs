use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{Process, command, find_program, free_port, wait_until};

/// A real SNMP agent. The community `public` reads, and `private` writes.
pub struct Snmpd {
    pub port: u16,
    _process: Process,
    _dir: TempDir,
}

/// A program of Net-SNMP that keeps its files in `dir`, and reads none of the system's.
pub fn snmp_program(name: &str, dir: &Path) -> Command {
    let mut command = command(find_program(name).expect("Net-SNMP is installed"));
    command.env("MIBS", "").env("SNMPCONFPATH", dir.join("none")).env("SNMP_PERSISTENT_DIR", dir.join("state"));
    command
}

impl Snmpd {
    /// `settings` are further lines of its configuration.
    pub fn start(settings: &str) -> Self {
        let (dir, port) = (TempDir::new().expect("a temporary directory"), free_port());
        let file = dir.path().join("agent.conf");
        let access = "rocommunity public 127.0.0.1\nrwcommunity private 127.0.0.1";
        fs::write(&file, format!("{access}\n{settings}\n")).expect("the configuration is written");
        let mut command = snmp_program("snmpd", dir.path());
        command.args(["-f", "-Lo", "-I", "-smux", "-C", "-c"]).arg(file).arg(format!("udp:127.0.0.1:{port}"));
        let process = Process::spawn(&mut command, &dir.path().join("log"));
        wait_until("snmpd is up", || process.log().contains("NET-SNMP version"));
        Self { port, _process: process, _dir: dir }
    }
}
