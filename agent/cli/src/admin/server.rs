//! The agent's end of the admin socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use weir_engine::Monitor;

use super::{Answer, Reply, Request, SOCKET, line, with_address};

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

/// The way back to one client.
pub struct Replies(UnixStream);

impl Replies {
    /// Waits while the client is not reading, and fails if it has gone.
    pub async fn send(&mut self, result: &impl Serialize) -> Result<(), String> {
        self.write(line(&Reply::Result(result))).await.map_err(|error| format!("cannot reply: {error}"))
    }

    /// Waits until the client has gone. It is safe to cancel.
    pub async fn abandoned(&mut self) {
        while self.0.read(&mut [0; 64]).await.is_ok_and(|count| count > 0) {}
    }

    /// The connection, for blocking use with a protocol of its own. Shut it down before the answer ends.
    pub fn take_over(&mut self) -> io::Result<std::os::unix::net::UnixStream> {
        let stream = std::os::unix::net::UnixStream::from(self.0.as_fd().try_clone_to_owned()?);
        stream.set_nonblocking(false).map(|()| stream)
    }

    async fn write(&mut self, line: io::Result<Vec<u8>>) -> io::Result<()> {
        self.0.write_all(&line?).await
    }
}

async fn accept(listener: UnixListener, monitor: Monitor) {
    // Dropped with the server, which ends the answers under way.
    let mut answers = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(answers.spawn_local(answer(stream, monitor.clone()))),
                Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
            },
            Some(_) = answers.join_next() => {}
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
    let mut replies = Replies(stream);
    let outcome = match serde_json::from_str::<Request>(&request) {
        Ok(request) => request.answer(&monitor, &mut replies).await,
        Err(error) => Err(format!("this version of weir does not know the request: {error}")),
    };
    replies.write(line(&outcome.map_or_else(Reply::<()>::Error, |()| Reply::End))).await
}
