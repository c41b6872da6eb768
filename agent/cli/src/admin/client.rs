//! A command's end of the admin socket.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use weir_store::{Error, RealDisk};

use super::{Reply, Request, line, with_address};

/// How long another process may hold the directory without answering, as it starts, stops or reads the store.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// Who has a data directory.
pub enum Holder<T> {
    /// A running agent, which gave this answer.
    Agent(T),
    /// This process, for as long as it keeps the value.
    Us(Arc<RealDisk>),
}

/// Asks the agent of a directory, or locks the directory if it has none. An absent directory is created.
pub fn ask_or_lock<T: DeserializeOwned>(data_dir: &Path, request: &Request) -> Result<Holder<T>, String> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let locked = match RealDisk::open(data_dir) {
            Ok(disk) => return Ok(Holder::Us(Arc::new(disk))),
            Err(locked @ Error::Locked(_)) => locked,
            Err(error) => return Err(format!("cannot open the data directory {}: {error}", data_dir.display())),
        };
        match ask(data_dir, request) {
            Ok(Reply::Result(answer)) => return Ok(Holder::Agent(answer)),
            Ok(Reply::Error(message)) => return Err(format!("{locked}, and it says: {message}")),
            Err(error) if Instant::now() >= deadline || error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(format!("{locked}, and it does not answer: {error}"));
            }
            Err(_) => std::thread::sleep(RETRY_PAUSE),
        }
    }
}

fn ask<T: DeserializeOwned>(data_dir: &Path, request: &Request) -> io::Result<Reply<T>> {
    let mut stream = with_address(data_dir, |address| UnixStream::connect(address))?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.write_all(&line(request)?)?;
    let mut reply = String::new();
    BufReader::new(stream).read_line(&mut reply)?;
    Ok(serde_json::from_str(&reply)?)
}
