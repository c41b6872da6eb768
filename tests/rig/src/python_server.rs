use tempfile::TempDir;

use crate::{Process, free_port, python_program, wait_until};

/// A server in Python, which prints what it receives. Each script describes its arguments.
pub struct PythonServer {
    pub port: u16,
    process: Process,
    _dir: TempDir,
}

impl PythonServer {
    pub fn aiosmtpd(arguments: &[&str]) -> Self {
        Self::start(include_str!("smtp_server.py"), arguments)
    }

    pub fn websockets(arguments: &[&str]) -> Self {
        Self::start(include_str!("websocket_server.py"), arguments)
    }

    fn start(script: &str, arguments: &[&str]) -> Self {
        let (dir, port) = (TempDir::new().expect("a temporary directory"), free_port());
        let mut command = python_program("python");
        command.args(["-c", script, &port.to_string()]).args(arguments);
        let mut process = Process::spawn(&mut command, &dir.path().join("log"));
        wait_until("the server is up", || {
            assert!(process.is_running(), "the server has ended:\n{}", process.log());
            process.log().contains("ready\n")
        });
        Self { port, process, _dir: dir }
    }

    pub fn log(&self) -> String {
        self.process.log()
    }
}
