//! The socket in the data directory, through which commands reach a running agent.
//!
//! A client sends one [`Request`] as a line of JSON. The agent sends each [`Reply`] as a line, and closes.

pub mod client;
pub mod server;

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use serde::{Deserialize, Serialize};

const SOCKET: &str = "admin.sock";
/// What a socket address holds.
const LONGEST_PATH: usize = 107;

#[derive(Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "kebab-case")]
pub enum Request {
    Status,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Reply<T> {
    Result(T),
    Error(String),
}

/// Calls `open` with a name for the socket that fits in an address, however long the directory's path is.
fn with_address<T>(data_dir: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = data_dir.join(SOCKET);
    if path.as_os_str().len() <= LONGEST_PATH {
        return open(&path);
    }
    let directory = File::open(data_dir)?;
    open(Path::new(&format!("/proc/self/fd/{}/{SOCKET}", directory.as_raw_fd())))
}

fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
