//! A command's end of the admin socket.

use std::io::{self, BufRead, BufReader, Write};
use std::marker::PhantomData;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use weir_store::{Error, RealDisk};

use super::{Reply, Request, line, with_address};

/// How long another process may hold the directory without answering, as it starts, stops or reads the store.
const PATIENCE: Duration = Duration::from_secs(30);
const BRIEF_PATIENCE: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(10);

/// Who has a data directory.
pub enum Holder<T> {
    /// A running agent, which gave this answer.
    Agent(T),
    /// This process, for as long as it keeps the value.
    Us(Arc<RealDisk>),
}

/// An agent's results, as they come. If it fails or stops midway, the last is an error.
pub struct Results<T> {
    stream: Option<BufReader<UnixStream>>,
    result: PhantomData<T>,
}

/// Asks the agent of a directory, or locks the directory if it has none. An absent directory is created.
pub fn ask_or_lock<T: DeserializeOwned>(data_dir: &Path, request: &Request) -> Result<Holder<T>, String> {
    reach_or_lock(data_dir, || receive(&mut send(data_dir, request, Some(PATIENCE))?))?
        .and_then(|reply| only_result(reply, data_dir))
}

/// For a request after whose one empty result the agent takes the connection over.
pub fn converse_or_lock(data_dir: &Path, request: &Request) -> Result<Holder<UnixStream>, String> {
    let reach = || {
        let mut stream = send(data_dir, request, Some(PATIENCE))?;
        let reply = receive(&mut stream)?;
        stream.get_ref().set_read_timeout(None).map(|()| (reply, stream.into_inner()))
    };
    reach_or_lock(data_dir, reach)?.and_then(|(reply, stream)| only_result(reply, data_dir).map(|()| stream))
}

/// Asks once. It never takes the directory's lock, so it cannot delay an agent that is starting.
pub fn ask<T: DeserializeOwned>(data_dir: &Path, request: &Request) -> Result<T, String> {
    match send(data_dir, request, Some(BRIEF_PATIENCE)).and_then(|mut stream| receive(&mut stream)) {
        Ok(reply) => only_result(reply, data_dir),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
            Err(no_agent(data_dir))
        }
        Err(error) => Err(format!("the agent of {} does not answer: {error}", data_dir.display())),
    }
}

fn only_result<T>(reply: Reply<T>, data_dir: &Path) -> Result<T, String> {
    match reply {
        Reply::Result(answer) => Ok(answer),
        Reply::Error(message) => Err(format!("the agent of {} says: {message}", data_dir.display())),
        Reply::End => Err(format!("the agent of {} has no answer", data_dir.display())),
    }
}

fn no_agent(data_dir: &Path) -> String {
    format!("no agent is running in {}", data_dir.display())
}

/// Like [`ask_or_lock`], for any number of results, each of which may take any time.
pub fn stream_or_lock<T>(data_dir: &Path, request: &Request) -> Result<Holder<Results<T>>, String> {
    reach_or_lock(data_dir, || send(data_dir, request, None))?
        .and_then(|stream| Ok(Results { stream: Some(stream), result: PhantomData }))
}

/// For a request that only a running agent can answer.
pub fn stream<T>(data_dir: &Path, request: &Request) -> Result<Results<T>, String> {
    require_directory(data_dir)?;
    match stream_or_lock(data_dir, request)? {
        Holder::Agent(results) => Ok(results),
        Holder::Us(_) => Err(no_agent(data_dir)),
    }
}

/// For commands that must not create a directory.
pub fn require_directory(data_dir: &Path) -> Result<(), String> {
    let opened = data_dir.read_dir().map(drop);
    opened.map_err(|error| format!("cannot open the data directory {}: {error}", data_dir.display()))
}

impl<T> Holder<T> {
    fn and_then<U>(self, convert: impl FnOnce(T) -> Result<U, String>) -> Result<Holder<U>, String> {
        match self {
            Self::Agent(answer) => convert(answer).map(Holder::Agent),
            Self::Us(disk) => Ok(Holder::Us(disk)),
        }
    }
}

impl<T: DeserializeOwned> Iterator for Results<T> {
    type Item = Result<T, String>;

    fn next(&mut self) -> Option<Self::Item> {
        let last = match receive(self.stream.as_mut()?) {
            Ok(Reply::Result(result)) => return Some(Ok(result)),
            Ok(Reply::End) => None,
            Ok(Reply::Error(message)) => Some(Err(message)),
            Err(error) => Some(Err(format!("the answer broke off: {error}"))),
        };
        self.stream = None;
        last
    }
}

fn reach_or_lock<T>(data_dir: &Path, mut reach: impl FnMut() -> io::Result<T>) -> Result<Holder<T>, String> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let locked = match RealDisk::open(data_dir) {
            Ok(disk) => return Ok(Holder::Us(Arc::new(disk))),
            Err(locked @ Error::Locked(_)) => locked,
            Err(error) => return Err(format!("cannot open the data directory {}: {error}", data_dir.display())),
        };
        match reach() {
            Ok(answer) => return Ok(Holder::Agent(answer)),
            Err(error) if Instant::now() >= deadline || error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(format!("{locked}, and it does not answer: {error}"));
            }
            Err(_) => std::thread::sleep(RETRY_PAUSE),
        }
    }
}

fn send(data_dir: &Path, request: &Request, timeout: Option<Duration>) -> io::Result<BufReader<UnixStream>> {
    let mut stream = with_address(data_dir, |address| UnixStream::connect(address))?;
    stream.set_read_timeout(timeout)?;
    stream.write_all(&line(request)?)?;
    Ok(BufReader::new(stream))
}

fn receive<T: DeserializeOwned>(stream: &mut BufReader<UnixStream>) -> io::Result<Reply<T>> {
    let mut reply = String::new();
    stream.read_line(&mut reply)?;
    if !reply.ends_with('\n') {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the agent has stopped"));
    }
    Ok(serde_json::from_str(&reply)?)
}
