//! The agent's end of the admin socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::timeout;
use weir_engine::Monitor;

use super::{Reply, Request, SOCKET, line, with_address};

const LONGEST_REQUEST: u64 = 64 << 10;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
/// The pause after a failed accept, which mostly means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_secs(1);

/// Answers requests. It must be dropped while the directory is still locked, or it would remove a successor's socket.
pub struct Server {
    path: PathBuf,
    task: tokio::task::JoinHandle<()>,
}

impl Server {
    pub fn start(data_dir: &Path, monitor: Monitor) -> io::Result<Self> {
        let path = data_dir.join(SOCKET);
        // A crash leaves the old one behind.
        drop(fs::remove_file(&path));
        let listener = with_address(data_dir, |address| UnixListener::bind(address))?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        Ok(Self { path, task: tokio::task::spawn_local(accept(listener, monitor)) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
        drop(fs::remove_file(&self.path));
    }
}

async fn accept(listener: UnixListener, monitor: Monitor) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::task::spawn_local(answer(stream, monitor.clone()))),
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn answer(mut stream: UnixStream, monitor: Monitor) -> io::Result<()> {
    // The socket's mode is set a moment after it appears, so the mode alone does not keep others out.
    if ![0, rustix::process::geteuid().as_raw()].contains(&stream.peer_cred()?.uid()) {
        return Ok(());
    }
    let mut request = String::new();
    timeout(CLIENT_TIMEOUT, BufReader::new((&mut stream).take(LONGEST_REQUEST)).read_line(&mut request)).await??;
    let reply = match serde_json::from_str(&request) {
        Ok(Request::Status) => line(&Reply::Result(monitor.status())),
        Err(error) => line(&Reply::<()>::Error(format!("this version of weir does not know the request: {error}"))),
    };
    timeout(CLIENT_TIMEOUT, stream.write_all(&reply?)).await?
}
