use tempfile::TempDir;

use crate::{Process, command, find_program, free_port, wait_for_port};

/// A real DNS server for the domain `test`, which asks no other server.
pub struct Dnsmasq {
    pub port: u16,
    process: Process,
    _dir: TempDir,
}

impl Dnsmasq {
    /// `records` are options such as `--txt-record=a.test,hello`.
    pub fn start(records: &[&str]) -> Self {
        let (dir, port) = (TempDir::new().expect("a temporary directory"), free_port());
        let mut command = command(find_program("dnsmasq").expect("dnsmasq is installed"));
        command.args(["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/test/"]);
        command.args(["--bind-interfaces", "--listen-address=127.0.0.1", &format!("--port={port}")]).args(records);
        let process = Process::spawn(&mut command, &dir.path().join("log"));
        wait_for_port(port);
        Self { port, process, _dir: dir }
    }

    pub fn log(&self) -> String {
        self.process.log()
    }
}
