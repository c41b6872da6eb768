//! A file system at the other end of a connection.

use std::fmt::{self, Display};
use std::io;

use serde::{Deserialize, Serialize};
use weir_api::{Contents, Error};

use crate::{Download, Finish, Upload};

pub type Outcome<T = ()> = Result<T, Fault>;

#[derive(Debug)]
pub enum Fault {
    Missing(String),
    Denied(String),
    /// Any other error reply.
    Refused(String),
    /// The request cannot be put into the protocol, and was not sent.
    Invalid(String),
    /// The connection is of no more use.
    Broken(String),
}

impl Fault {
    pub fn broken(cause: impl Display) -> Self {
        Self::Broken(cause.to_string())
    }

    pub fn is_broken(&self) -> bool {
        matches!(self, Self::Broken(_))
    }

    /// An error that is retried, unless no attempt can work.
    pub(crate) fn into_error(self, verb: &str, path: &str) -> Error {
        let message = format!("cannot {verb} {path:?}: {self}");
        match self {
            Self::Broken(_) => Error::unavailable(message),
            Self::Invalid(_) => Error::invalid(message),
            _ => Error::refused(message),
        }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Missing(text) | Self::Denied(text) | Self::Refused(text) | Self::Invalid(text) | Self::Broken(text)) =
            self;
        f.write_str(text)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::broken(error)
    }
}

/// Separates what the server answered from a broken connection.
pub(crate) fn answered<T>(outcome: Outcome<T>) -> Outcome<Outcome<T>> {
    match outcome {
        Err(fault) if fault.is_broken() => Err(fault),
        answer => Ok(answer),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    File,
    Directory,
    Link,
    Other,
}

/// What tells one version of a file from the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    pub kind: Kind,
    pub size: u64,
    /// In milliseconds since 1970; 0 if the server does not tell.
    pub modified: i64,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct RemoteFile {
    pub name: String,
    pub facts: Facts,
    pub mode: Option<u32>,
    pub owner: Option<String>,
    pub group: Option<String>,
}

pub trait Remote: 'static {
    /// A directory that is being read. Other calls may come between its pages.
    type Directory: 'static;

    async fn open_directory(&mut self, path: &str, contents: &Contents) -> Outcome<Self::Directory>;

    /// The next entries, or `None` at the end.
    async fn read_directory(&mut self, directory: &mut Self::Directory) -> Outcome<Option<Vec<RemoteFile>>>;

    /// The path of a directory, without links or `..`. Fails if there is no such directory.
    async fn real_directory(&mut self, path: &str) -> Outcome<String>;

    /// Follows links. `None` if there is no such file; a protocol may say that of a directory too.
    async fn stat(&mut self, path: &str) -> Outcome<Option<Facts>>;

    /// Succeeds only if the whole file came.
    async fn download(&mut self, path: &str, into: &mut Download) -> Outcome;

    /// Succeeds only if the server has the whole file. `mode` is for a protocol that can give it from the start.
    async fn upload(&mut self, path: &str, from: &mut Upload, mode: Option<u32>) -> Outcome;

    async fn apply(&mut self, path: &str, finish: &Finish) -> Outcome;

    /// Without `replace`, the caller has seen that `to` is free. With it, this may still fail if it is not.
    async fn rename(&mut self, from: &str, to: &str, replace: bool) -> Outcome;

    async fn remove(&mut self, path: &str) -> Outcome;

    async fn make_directory(&mut self, path: &str) -> Outcome;

    /// Sends a command of the user's own.
    async fn command(&mut self, _line: &str) -> Outcome {
        Err(Fault::Invalid("the protocol has no commands".into()))
    }
}

/// Makes a directory and those above it, where they are missing.
pub(crate) async fn make_directories(remote: &mut impl Remote, path: &str) -> Outcome {
    if path.is_empty() || answered(remote.real_directory(path).await)?.is_ok() {
        return Ok(());
    }
    let (path, mut last) = (path.trim_end_matches('/'), Ok(()));
    for end in path.match_indices('/').map(|(end, _)| end).filter(|&end| end > 0).chain([path.len()]) {
        last = answered(remote.make_directory(&path[..end]).await)?;
    }
    // Another client may have been quicker.
    if last.is_err() && answered(remote.real_directory(path).await)?.is_err() { last } else { Ok(()) }
}

/// Renames over another file, in two steps where the server cannot do it in one.
pub(crate) async fn replace(remote: &mut impl Remote, from: &str, to: &str) -> Outcome {
    let Err(fault) = answered(remote.rename(from, to, true).await)? else { return Ok(()) };
    if matches!(fault, Fault::Denied(_)) || remote.stat(from).await?.is_none() || remote.stat(to).await?.is_none() {
        return Err(fault);
    }
    remote.remove(to).await?;
    remote.rename(from, to, false).await
}

/// The first of `1.name`, `2.name` and so on that is free in `directory`.
pub(crate) async fn free_name(remote: &mut impl Remote, directory: &str, name: &str) -> Outcome<Option<String>> {
    for number in 1..100 {
        let name = format!("{number}.{name}");
        if remote.stat(&crate::path::join(directory, &name)).await?.is_none() {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
