use std::fs;

use tempfile::TempDir;

use crate::{Process, command, free_port, wait_for_port};

/// A Redis server or sentinel that keeps nothing on disk.
pub struct Redis {
    pub port: u16,
    _process: Process,
    _dir: TempDir,
}

impl Redis {
    /// `configuration` has further lines of `redis.conf`. One that starts with `sentinel` makes it a sentinel.
    pub fn start(configuration: &str) -> Self {
        let (dir, port) = (tempfile::tempdir().expect("a directory is made"), free_port());
        let file = dir.path().join("redis.conf");
        fs::write(&file, format!("bind 127.0.0.1\nport {port}\n{configuration}\n")).expect("the file is written");
        let mut server = command("redis-server");
        server.current_dir(&dir).arg(file);
        server.args(if configuration.starts_with("sentinel") { &["--sentinel"][..] } else { &["--save", ""] });
        let process = Process::spawn(&mut server, &dir.path().join("log"));
        wait_for_port(port);
        Self { port, _process: process, _dir: dir }
    }

    /// What `redis-cli` prints for a command, without the last line end.
    pub fn ask(&self, words: &[&str]) -> String {
        let output = command("redis-cli").args(["-h", "127.0.0.1", "-p", &self.port.to_string()]).args(words).output();
        String::from_utf8_lossy(&output.expect("redis-cli runs").stdout).trim_end().to_owned()
    }
}
