//! Reaching the queues of a running or a stopped agent.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_engine::queues::{Client, Overview, PROTOCOL, Summary};
use weir_engine::status::QueueKind;
use weir_engine::{Error, Monitor};
use weir_store::is_store_file;

use crate::admin::client::{Holder, converse_or_lock};
use crate::admin::{Answer, Replies, Request};
use crate::data_dir::{DataDir, with_key};

/// Asks an agent to give the connection to a session of the engine.
#[derive(Serialize, Deserialize)]
pub struct OpenSession {
    protocol: u32,
}

/// Ends a session when the server stops.
struct HangUp(Arc<UnixStream>);

impl Drop for HangUp {
    fn drop(&mut self) {
        drop(self.0.shutdown(Shutdown::Both));
    }
}

impl Answer for OpenSession {
    async fn answer(self, monitor: &Monitor, replies: &mut Replies) -> Result<(), String> {
        if self.protocol != PROTOCOL {
            return Err("it runs another version of weir; use that one, or restart it".to_owned());
        }
        replies.send(&()).await?;
        let line = HangUp(Arc::new(replies.take_over().map_err(|error| error.to_string())?));
        let (monitor, stream) = (monitor.clone(), Arc::clone(&line.0));
        tokio::task::spawn_blocking(move || monitor.serve_queues(&stream)).await.map_err(|error| error.to_string())
    }
}

pub struct Queues {
    pub client: Client,
    pub overview: Overview,
}

impl Queues {
    pub fn open(data_dir: &DataDir) -> Result<Self, String> {
        Self::reach(data_dir, false)
    }

    /// Also takes a directory that is absent or empty.
    pub fn open_or_create(data_dir: &DataDir) -> Result<Self, String> {
        Self::reach(data_dir, true)
    }

    fn reach(data_dir: &DataDir, may_create: bool) -> Result<Self, String> {
        let (path, key) = (data_dir.path.display(), data_dir.key()?);
        let names: Vec<String> = match data_dir.path.read_dir() {
            Ok(entries) => entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect(),
            Err(error) if may_create && error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(format!("cannot open the data directory {path}: {error}")),
        };
        let is_empty = names.iter().all(|name| name == "lost+found");
        if !(names.iter().any(|name| is_store_file(name)) || (may_create && is_empty)) {
            return Err(format!("{path} is not a data directory of weir"));
        }
        let holder = converse_or_lock(&data_dir.path, &Request::Queues(OpenSession { protocol: PROTOCOL }))?;
        let open = || {
            let mut client = match holder {
                Holder::Agent(stream) => Client::new(stream)?,
                Holder::Us(disk) => weir_engine::stored_queues(with_key(disk, key.clone()))?,
            };
            let overview = client.overview()?;
            // A running agent needs no key from us, but an export would be encrypted with the wrong one.
            match (key.as_ref().map(|key| key.id()), overview.key) {
                (Some(_), None) => Err(Error::NotEncrypted),
                (Some(ours), Some(theirs)) if ours != theirs => Err(weir_store::Error::WrongKey.into()),
                _ => Ok(Self { client, overview }),
            }
        };
        open().map_err(|error| format!("cannot read {path}: {error}"))
    }

    /// By its id, its name, or the processor that takes from it.
    pub fn find(&self, wanted: &str) -> Result<Summary, String> {
        let ways: [&dyn Fn(&&Summary) -> bool; 4] = [
            &|queue| queue.id == wanted,
            &|queue| queue.name == wanted,
            &|queue| queue.kind == QueueKind::DeadLetter && wanted == "dead-letters",
            &|queue| queue.processor.as_deref() == Some(wanted),
        ];
        let all = || self.overview.queues.iter();
        let found = ways.into_iter().map(|way| all().filter(way).collect::<Vec<_>>()).find(|found| !found.is_empty());
        let quoted = |names: Vec<&str>| format!("`{}`", names.join("`, `"));
        match found.as_deref() {
            Some(&[queue]) => Ok(queue.clone()),
            Some(several) => {
                let ids = quoted(several.iter().map(|queue| &*queue.id).collect());
                Err(format!("`{wanted}` fits several queues; name one of {ids}"))
            }
            None => Err(format!("there is no queue `{wanted}`, only {}", quoted(all().map(|it| &*it.name).collect()))),
        }
    }

    /// The id of a queue to put items in. Where no flow is known, any id may be that of a connection.
    pub fn target(&self, wanted: &str) -> Result<String, String> {
        match self.find(wanted) {
            Err(_) if !self.overview.knows_flow && wanted.contains(" -> ") => Ok(wanted.to_owned()),
            found => found.map(|queue| queue.id),
        }
    }
}
