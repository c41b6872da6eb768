//! The socket in the data directory, through which commands reach a running agent.
//!
//! A client sends one [`Request`] as a line of JSON. The agent sends each [`Reply`] as a line: any number of results,
//! then an error or the end.

pub mod client;
pub mod server;

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_engine::Monitor;

pub use self::server::Replies;

const SOCKET: &str = "admin.sock";
/// What a socket address holds.
const LONGEST_PATH: usize = 107;

macro_rules! requests {
    ($($kind:ident($fields:ty),)*) => {
        #[derive(Serialize, Deserialize)]
        #[serde(tag = "command", rename_all = "kebab-case")]
        pub enum Request {
            Status,
            $($kind($fields),)*
        }

        impl Answer for Request {
            async fn answer(self, monitor: &Monitor, replies: &mut Replies) -> Result<(), String> {
                match self {
                    Self::Status => replies.send(&monitor.status()).await,
                    $(Self::$kind(request) => request.answer(monitor, replies).await,)*
                }
            }
        }
    };
}

// One line for each kind. Its type is a struct with named fields that implements `Answer`, in its command's file.
requests! {
    Queues(crate::commands::queue::connect::OpenSession),
    Tap(crate::commands::tap::Samples),
    Trace(crate::commands::trace::Lineage),
}

/// The agent's part in a request. It runs on the actors' thread, so anything slow goes through `blocking`.
pub trait Answer {
    /// Sends any number of results. An error is shown to the user.
    async fn answer(self, monitor: &Monitor, replies: &mut Replies) -> Result<(), String>;
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Reply<T> {
    Result(T),
    Error(String),
    End,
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
