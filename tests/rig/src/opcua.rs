use std::path::Path;
use std::process::Stdio;

use crate::{Process, free_port, python_program};

/// A server of asyncua with every current security policy. `opcua.py` has its nodes and users.
/// It ends with this process, so it may be kept in a `static`.
pub struct OpcServer {
    pub port: u16,
    process: Process,
}

impl OpcServer {
    /// Empties `dir`, and writes `NAME.der`, `NAME-key.der` and the same in PEM there, for `authority`, `server`, `client` and `wide`.
    pub fn start(dir: &Path) -> Self {
        let _ = std::fs::remove_dir_all(dir);
        std::fs::create_dir_all(dir).expect("the directory is made");
        let (port, mut python) = (free_port(), python_program("python"));
        python.args(["-c", include_str!("opcua.py"), &port.to_string()]).arg(dir).stdin(Stdio::piped());
        let mut process = Process::spawn(&mut python, &dir.join("log"));
        process.wait_for_line("ready");
        Self { port, process }
    }

    /// The start of each value that was written, in order.
    pub fn written(&self) -> String {
        self.process.log().lines().filter(|line| line.starts_with("wrote ")).collect()
    }
}
