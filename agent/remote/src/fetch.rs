//! Filling items with files from a server.

use serde::{Deserialize, Serialize};
use weir_api::prelude::*;
use weir_listing::fetching::{Completion, LogLevel, confined_path};

use crate::path::{join, split};
use crate::remote::{answered, free_name, make_directories, replace};
use crate::server::{Connection, KEEP_IDLE, set_server};
use crate::{Dialer, Download, Facts, Fault, Outcome, Remote, Target};

/// Followed by a number, the key of a file that waits to be deleted or moved.
const FETCHED_KEY: &str = "fetched.1.";
const REASON: &str = "fetch.failure.reason";

#[derive(Properties)]
pub struct Fetch {
    /// The file. No attribute can add `..` to it.
    #[property(native_default = "${path}/${filename}")]
    remote_file: Expr,
    /// What becomes of the file, once its content is safe and if it has not changed since.
    #[property(default = "None")]
    completion_strategy: Completion,
    /// Where it moves.
    #[property]
    move_destination_directory: Option<Expr>,
    /// Whether to make that directory if need be.
    #[property(default = "false")]
    create_directory: bool,
    /// What happens if the file's name is taken there.
    #[property(default = "FAIL")]
    move_conflict_resolution: MoveConflict,
    /// The level of the log line for a missing file.
    #[property(alias = "fetchfiletransfer-notfound-loglevel", default = "ERROR")]
    log_level_when_file_not_found: LogLevel,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum MoveConflict {
    /// The file stays where it is, with a warning.
    #[choice(name = "FAIL")]
    Fail,
    /// It replaces the other.
    #[choice(name = "REPLACE")]
    Replace,
    /// Its name gets the first free prefix from `1.` to `99.`. NiFi lacks this.
    #[choice(name = "RENAME")]
    Rename,
}

pub struct FetchRoutes {
    pub success: Route,
    pub comms_failure: Route,
    pub not_found: Route,
    pub permission_denied: Route,
}

impl Fetch {
    pub fn task(mut self, dialer: impl Dialer, routes: FetchRoutes, setup: &Setup<'_>) -> Result<Task> {
        self.move_destination_directory = self.completion_strategy.destination(self.move_destination_directory)?;
        let (state, mut waiting) = (setup.state(), Vec::new());
        for key in state.keys() {
            waiting.extend(state.get::<Fetched>(&key)?.map(|file| (key, file, None)));
        }
        let (name, contents) = (setup.name().into(), setup.contents());
        Ok(Task::sink(Fetching { settings: self, dialer, routes, name, state, contents, waiting }))
    }
}

#[derive(Serialize, Deserialize)]
struct Fetched {
    host: String,
    port: u16,
    user: String,
    path: String,
    facts: Facts,
    destination: Option<String>,
}

struct Fetching<D> {
    settings: Fetch,
    dialer: D,
    routes: FetchRoutes,
    name: String,
    state: State,
    contents: Contents,
    /// What the state holds, by key. Secrets are not stored, so the login is known only for this run's files.
    waiting: Vec<(String, Fetched, Option<Target>)>,
}

impl<D: Dialer> Fetching<D> {
    async fn fetch(&mut self, connection: &mut Connection<D::Remote>, item: &mut Item) -> Result<()> {
        let (path, target) = (confined_path(&self.settings.remote_file, item)?, self.dialer.target(item)?);
        let destination = self.settings.move_destination_directory.as_ref();
        let destination = destination.map(|directory| confined_path(directory, item)).transpose()?;
        let remote = connection.to(&self.dialer, &target).await.map_err(|error| self.comms_failure(error))?;
        let transfer = async {
            let stays = self.settings.completion_strategy == Completion::None;
            let facts = if stays { None } else { remote.stat(&path).await? };
            let mut download = Download::new(&self.contents);
            remote.download(&path, &mut download).await?;
            Ok((facts, download.finish().await?))
        };
        let (facts, content) = transfer.await.map_err(|fault| self.classify(fault, &path))?;
        item.set_content(content);
        set_server::<D>(&target, item);
        item.set(&format!("{}.remote.filename", D::PROTOCOL), &path);
        let (directory, name) = split(&path);
        item.set("filename", name);
        if !directory.is_empty() {
            item.set("path", directory);
        }
        if let Some(facts) = facts {
            let Target { host, port, user, .. } = target.clone();
            let file = Fetched { host, port, user, path, facts, destination };
            let key = format!("{FETCHED_KEY}{}", self.waiting.len());
            self.state.set(&key, &file);
            self.waiting.push((key, file, Some(target)));
        }
        Ok(())
    }

    fn comms_failure(&self, error: Error) -> Error {
        error.via(self.routes.comms_failure).marking(REASON, "comms.failure")
    }

    fn classify(&self, fault: Fault, path: &str) -> Error {
        let (route, reason, level) = match fault {
            Fault::Missing(_) => (self.routes.not_found, "not.found", self.settings.log_level_when_file_not_found),
            Fault::Denied(_) => (self.routes.permission_denied, "permission.denied", LogLevel::Error),
            Fault::Invalid(_) => return fault.into_error("fetch", path),
            _ => return self.comms_failure(fault.into_error("fetch", path)),
        };
        let error = Error::invalid(fault.into_error("fetch", path)).via(route).marking(REASON, reason).penalize(true);
        level.log(&self.name, &error);
        error
    }

    async fn complete(&self, remote: &mut D::Remote, file: &Fetched) -> Outcome {
        if self.settings.completion_strategy == Completion::None || remote.stat(&file.path).await? != Some(file.facts) {
            return Ok(());
        }
        let Some(directory) = &file.destination else { return remote.remove(&file.path).await };
        if self.settings.create_directory {
            make_directories(remote, directory).await?;
        }
        let name = split(&file.path).1;
        let (mut target, conflict) = (join(directory, name), self.settings.move_conflict_resolution);
        if remote.stat(&target).await?.is_some() {
            let free = match conflict {
                MoveConflict::Replace => return replace(remote, &file.path, &target).await,
                MoveConflict::Rename => free_name(remote, directory, name).await?,
                MoveConflict::Fail => None,
            };
            target = join(directory, &free.ok_or_else(|| Fault::Refused(format!("{target:?} exists already")))?);
        }
        remote.rename(&file.path, &target, false).await
    }

    /// The login for a file of an earlier run, with the secrets that the flow gives without an item.
    fn restored_target(&self, file: &Fetched) -> Option<Target> {
        let mut item = Item::new();
        item.set(&format!("{}.remote.host", D::PROTOCOL), &file.host);
        item.set(&format!("{}.remote.port", D::PROTOCOL), file.port.to_string());
        item.set(&format!("{}.listing.user", D::PROTOCOL), &file.user);
        let target = self.dialer.target(&item).ok().filter(|target| target.password.is_some() || target.key.is_some());
        target.filter(|target| (&target.host, target.port, &target.user) == (&file.host, file.port, &file.user))
    }
}

impl<D: Dialer> Sink for Fetching<D> {
    type Link = Connection<D::Remote>;

    async fn connect(&mut self) -> Result<Self::Link> {
        Ok(Connection::CLOSED)
    }

    async fn deliver(&mut self, connection: &mut Self::Link, batch: &Batch) -> Result<()> {
        while let Some(mut item) = batch.next() {
            let result = self.fetch(connection, &mut item).await;
            match connection.after(result) {
                Ok(()) => batch.delivered(item, self.routes.success),
                Err(error) => batch.failed(item, error),
            }
        }
        Ok(())
    }

    fn has_follow_up(&self) -> bool {
        !self.waiting.is_empty()
    }

    async fn follow_up(&mut self, connection: &mut Self::Link) -> Result<()> {
        while let Some((key, file, target)) = self.waiting.last() {
            let outcome = match target.clone().or_else(|| self.restored_target(file)) {
                Some(target) => self.complete(connection.to(&self.dialer, &target).await?, file).await,
                None => Err(Fault::Invalid("its login came from attributes, before a restart".into())),
            };
            if let Err(fault) = answered(outcome).map_err(|fault| fault.into_error("delete or move", &file.path))? {
                log::warn!(target: &self.name, "{:?} was fetched, but stays where it is: {fault}", file.path);
            }
            self.state.remove(key);
            self.waiting.pop();
        }
        Ok(())
    }

    async fn idle(&mut self, _: &mut Self::Link) -> Result<()> {
        tokio::time::sleep(KEEP_IDLE).await;
        Ok(())
    }
}
