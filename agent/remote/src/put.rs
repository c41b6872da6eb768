//! Writing files to a server.

use std::num::NonZeroUsize;

use weir_api::prelude::*;
use weir_listing::fetching::confined_path;

use crate::finish::Finishing;
use crate::path::{is_plain_name, join};
use crate::remote::{answered, free_name, make_directories, replace};
use crate::server::{Connection, KEEP_IDLE};
use crate::{Dialer, Finish, Kind, Outcome, Ownership, Remote, Upload};

#[derive(Properties)]
pub struct Put {
    /// The directory. Unset, it is the one that the user starts in.
    #[property]
    remote_path: Option<Expr>,
    /// Whether to make it, and those above it, if need be.
    #[property(default = "false")]
    create_directory: bool,
    /// What happens if the name is taken.
    #[property(default = "NONE", native_default = "RENAME")]
    conflict_resolution: Conflict,
    /// Whether to write under a name that starts with a dot, and to rename the file when it is whole.
    #[property(default = "true")]
    dot_rename: bool,
    /// Another name to write under. It overrides `Dot Rename`.
    #[property]
    temporary_filename: Option<Expr>,
    /// Whether empty items take `reject`.
    #[property(name = "Reject Zero-Byte Files", default = "true")]
    reject_empty: bool,
    /// The most items in one batch.
    #[property(default = "500")]
    batch_size: NonZeroUsize,
    #[property(flatten)]
    finishing: Finishing,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Conflict {
    /// The other file is replaced.
    #[choice(name = "REPLACE")]
    Replace,
    /// Nothing is written, and the item takes `success`.
    #[choice(name = "IGNORE")]
    Ignore,
    /// The name gets the first free prefix from `1.` to `99.`. With none free, the item takes `reject`.
    #[choice(name = "RENAME")]
    Rename,
    /// The item takes `reject`.
    #[choice(name = "REJECT")]
    Reject,
    /// The item takes `failure`.
    #[choice(name = "FAIL")]
    Fail,
    /// Nobody looks, so the other file is replaced.
    #[choice(name = "NONE")]
    None,
}

pub struct PutRoutes {
    pub success: Route,
    pub reject: Route,
}

/// What only some protocols have.
#[derive(Default)]
pub struct PutExtras {
    pub ownership: Ownership,
    pub commands_before: Vec<Expr>,
    pub commands_after: Vec<Expr>,
}

impl Put {
    pub fn task(self, dialer: impl Dialer, extras: PutExtras, routes: PutRoutes, setup: &mut Setup<'_>) -> Task {
        if !self.dot_rename && self.temporary_filename.is_none() {
            setup.warn("Dot Rename", "a cut transfer leaves part of a file under its final name, until it is repeated");
        }
        Task::sink(Putting { settings: self, dialer, extras, routes, name: setup.name().into(), made: None })
    }
}

struct Putting<D> {
    settings: Put,
    dialer: D,
    extras: PutExtras,
    routes: PutRoutes,
    name: String,
    /// The server, port and directory that the latest item went to.
    made: Option<(String, u16, String)>,
}

/// What an item's attributes say about its upload.
struct Plan {
    directory: String,
    name: String,
    temporary: Option<String>,
    finish: Finish,
    before: Vec<String>,
    after: Vec<String>,
}

impl<D: Dialer> Putting<D> {
    fn plan(&self, item: &Item) -> Result<Plan> {
        let Self { settings, extras, .. } = self;
        let name = item.get("filename").unwrap_or_default().into_owned();
        let temporary = settings.temporary_filename.as_ref().map(|name| name.text(item)).transpose()?;
        let temporary = temporary.map(String::from).filter(|name| !name.is_empty());
        if let Some(name) = [&name].into_iter().chain(&temporary).find(|name| !is_plain_name(name)) {
            return Err(Error::invalid(format!("{name:?} is not the plain name of a file")));
        }
        if settings.reject_empty && item.is_empty() {
            return Err(self.rejection(format!("{name:?} is empty")));
        }
        let directory = settings.remote_path.as_ref().map(|path| confined_path(path, item)).transpose()?;
        let lines = |lines: &[Expr]| lines.iter().map(|line| line.text(item).map(String::from)).collect::<Result<_>>();
        Ok(Plan {
            directory: directory.unwrap_or_default(),
            temporary: temporary.or_else(|| settings.dot_rename.then(|| format!(".{name}"))),
            name,
            finish: settings.finishing.of(&extras.ownership, item)?,
            before: lines(&extras.commands_before)?,
            after: lines(&extras.commands_after)?,
        })
    }

    fn rejection(&self, cause: String) -> Error {
        Error::invalid(cause).via(self.routes.reject).penalize(true)
    }

    async fn put(&mut self, connection: &mut Connection<D::Remote>, item: &Item) -> Result<()> {
        let (mut plan, target) = (self.plan(item)?, self.dialer.target(item)?);
        let (remote, path) = (connection.to(&self.dialer, &target).await?, join(&plan.directory, &plan.name));
        let failed = |fault: crate::Fault| fault.into_error("put", &path);
        let place = Some((target.host, target.port, plan.directory.clone()));
        if self.made.take() != place && self.settings.create_directory {
            make_directories(remote, &plan.directory).await.map_err(failed)?;
        }
        let conflict = self.settings.conflict_resolution;
        let other = if conflict == Conflict::None { None } else { remote.stat(&path).await.map_err(failed)? };
        let taken = || format!("{path:?} exists already");
        match (other, conflict) {
            (Some(other), _) if other.kind == Kind::Directory => return Err(self.rejection(taken())),
            (None, _) | (_, Conflict::Replace | Conflict::None) => {}
            (_, Conflict::Ignore) => return Ok(()),
            (_, Conflict::Reject) => return Err(self.rejection(taken())),
            (_, Conflict::Fail) => return Err(Error::invalid(taken()).penalize(true)),
            (_, Conflict::Rename) => {
                let name = free_name(remote, &plan.directory, &plan.name).await.map_err(failed)?;
                plan.name = name.ok_or_else(|| self.rejection(taken()))?;
            }
        }
        self.write(remote, &plan, item.content()).await.map_err(failed)?;
        self.made = place;
        Ok(())
    }

    async fn write(&self, remote: &mut D::Remote, plan: &Plan, content: Content) -> Outcome {
        let path = join(&plan.directory, &plan.name);
        let written = plan.temporary.as_ref().map_or_else(|| path.clone(), |name| join(&plan.directory, name));
        for line in &plan.before {
            remote.command(line).await?;
        }
        let steps = async {
            remote.upload(&written, &mut Upload::new(content), plan.finish.mode).await?;
            if plan.finish != Finish::default()
                && let Err(fault) = answered(remote.apply(&written, &plan.finish).await)?
            {
                log::warn!(target: &self.name, "cannot set the time, permissions or owner of {path:?}: {fault}");
            }
            match self.settings.conflict_resolution {
                _ if written == path => Ok(()),
                Conflict::Replace | Conflict::None => replace(remote, &written, &path).await,
                _ => remote.rename(&written, &path, false).await,
            }
        };
        if let Err(fault) = answered(steps.await)? {
            if written != path {
                answered(remote.remove(&written).await)?.ok();
            }
            return Err(fault);
        }
        for line in &plan.after {
            remote.command(line).await?;
        }
        Ok(())
    }
}

impl<D: Dialer> Sink for Putting<D> {
    type Link = Connection<D::Remote>;

    fn batch_size(&self) -> usize {
        self.settings.batch_size.get()
    }

    async fn connect(&mut self) -> Result<Self::Link> {
        Ok(Connection::CLOSED)
    }

    async fn deliver(&mut self, connection: &mut Self::Link, batch: &Batch) -> Result<()> {
        while let Some(item) = batch.next() {
            let result = self.put(connection, &item).await;
            match connection.after(result) {
                Ok(()) => batch.delivered(item, self.routes.success),
                Err(error) => batch.failed(item, error),
            }
        }
        Ok(())
    }

    async fn idle(&mut self, _: &mut Self::Link) -> Result<()> {
        tokio::time::sleep(KEEP_IDLE).await;
        Ok(())
    }
}
