//! Finds the wanted files of a tree on a server, a page at a time.

use std::collections::HashSet;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use weir_api::prelude::*;
use weir_listing::{Fingerprint, Next};
use weir_processors_files::shared::{Permissions, TIME_FORMAT};

use crate::path::{is_plain_name, join};
use crate::remote::answered;
use crate::server::Connection;
use crate::{Dialer, Fault, Kind, Outcome, Remote, RemoteFile, Target};

const DEEPEST: usize = 100;

#[derive(Properties)]
pub struct Selection {
    /// The directory.
    #[property(default = ".", expand)]
    remote_path: String,
    /// Whether to look in the directories below too, down to 100 levels.
    #[property(default = "false")]
    search_recursively: bool,
    /// Whether to enter symbolic links to directories.
    #[property(alias = "follow-symlink", default = "false")]
    follow_symbolic_links: bool,
    /// Must match the whole name of a file.
    #[property]
    file_filter_regex: Option<Regex>,
    /// Must match the whole path of a file's directory below `Remote Path`. Files at the top are always taken.
    #[property]
    path_filter_regex: Option<Regex>,
    /// Whether to leave files and directories whose name starts with a dot.
    #[property(default = "true")]
    ignore_dotted_files: bool,
}

pub struct Found {
    pub directory: String,
    /// The part of `directory` below the top.
    pub relative: String,
    pub file: RemoteFile,
}

impl Found {
    pub fn path(&self) -> String {
        join(&self.directory, &self.file.name)
    }

    pub fn fingerprint(&self, target: &Target) -> Fingerprint {
        let texts = [&target.host, &target.user, &self.directory, &self.file.name].map(|text| text.as_bytes());
        Fingerprint::of(&texts, &[target.port.into(), self.file.facts.size, self.file.facts.modified.cast_unsigned()])
    }

    pub fn describe(&self, item: &mut Item) {
        let RemoteFile { name, facts, mode, owner, group } = &self.file;
        let time =
            ZonedDateTime::new(Timestamp::from_millisecond(facts.modified).unwrap_or_default(), TimeZone::system());
        item.set("filename", name);
        item.set("file.size", facts.size.to_string());
        item.set("file.lastModifiedTime", time.strftime(TIME_FORMAT).to_string());
        let letters = mode.map(Permissions::letters);
        for (name, value) in [("file.permissions", &letters), ("file.owner", owner), ("file.group", group)] {
            value.iter().for_each(|value| item.set(name, value));
        }
    }
}

pub struct Step {
    pub files: Vec<Found>,
    pub faults: Vec<String>,
    pub next: Next,
}

/// A tree on one server, and the connection to it.
pub struct Tree<D: Dialer> {
    dialer: D,
    pub target: Target,
    pub connection: Connection<D::Remote>,
    walk: Walk<D::Remote>,
}

impl<D: Dialer> Tree<D> {
    pub fn new(dialer: D, selection: Selection, contents: Contents) -> Result<Self> {
        let (top, open, visited, reading, has_gaps) = Default::default();
        let walk = Walk { selection, contents, top, open, visited, reading, has_gaps };
        Ok(Self { target: dialer.target(&NoAttributes)?, dialer, connection: Connection::CLOSED, walk })
    }

    pub async fn remote(&mut self) -> Result<&mut D::Remote> {
        self.connection.to(&self.dialer, &self.target).await
    }

    pub async fn step(&mut self, is_first: bool) -> Result<Step> {
        loop {
            let may_be_stale = is_first && self.connection.is_open();
            let remote = self.connection.to(&self.dialer, &self.target).await?;
            let step = self.walk.step(remote, is_first).await;
            let step = step.map_err(|fault| fault.into_error("list", &self.walk.selection.remote_path));
            let step = self.connection.after(step);
            if !may_be_stale || self.connection.is_open() {
                return step;
            }
        }
    }
}

struct Walk<R: Remote> {
    selection: Selection,
    contents: Contents,
    top: String,
    /// Paths below the top.
    open: Vec<String>,
    visited: HashSet<String>,
    reading: Option<(String, R::Directory)>,
    has_gaps: bool,
}

impl<R: Remote> Walk<R> {
    async fn step(&mut self, remote: &mut R, is_first: bool) -> Outcome<Step> {
        if is_first {
            (self.open, self.visited, self.reading, self.has_gaps) = (vec![String::new()], HashSet::new(), None, false);
            self.top = Some(&*self.selection.remote_path).filter(|path| !path.is_empty()).unwrap_or(".").to_owned();
            // The processors that fetch take no `..` from an attribute.
            if self.top.contains("..") {
                self.top = remote.real_directory(&self.top).await?;
            }
        }
        let mut step = Step { files: Vec::new(), faults: Vec::new(), next: Next::Page };
        if let Some((relative, mut directory)) = self.reading.take() {
            if let Some(files) = remote.read_directory(&mut directory).await? {
                self.sift(remote, &relative, files, &mut step).await?;
                self.reading = Some((relative, directory));
            }
        } else if let Some(relative) = self.open.pop() {
            match answered(self.enter(remote, &relative).await)? {
                Ok(directory) => self.reading = directory.map(|directory| (relative, directory)),
                Err(fault) if relative.is_empty() => return Err(fault),
                Err(fault) => {
                    self.has_gaps |= matches!(fault, Fault::Refused(_));
                    step.faults.push(format!("cannot list {:?}: {fault}", self.path(&relative)));
                }
            }
        } else {
            step.next = if self.has_gaps { Next::EndWithGaps } else { Next::End };
        }
        Ok(step)
    }

    fn path(&self, relative: &str) -> String {
        if relative.is_empty() { self.top.clone() } else { join(&self.top, relative) }
    }

    /// `None` for a directory that was reached in another way before.
    async fn enter(&mut self, remote: &mut R, relative: &str) -> Outcome<Option<R::Directory>> {
        let path = self.path(relative);
        if relative.matches('/').count() >= DEEPEST {
            return Err(Fault::Invalid(format!("it lies deeper than {DEEPEST} levels")));
        }
        if self.selection.follow_symbolic_links && !self.visited.insert(remote.real_directory(&path).await?) {
            return Ok(None);
        }
        remote.open_directory(&path, &self.contents).await.map(Some)
    }

    async fn sift(&mut self, remote: &mut R, relative: &str, files: Vec<RemoteFile>, step: &mut Step) -> Outcome {
        let (wanted, directory) = (&self.selection, self.path(relative));
        let allows =
            |filter: &Option<Regex>, text: &str| filter.as_ref().is_none_or(|it| it.matches(text).unwrap_or(false));
        let takes_files = relative.is_empty() || allows(&wanted.path_filter_regex, relative);
        for mut file in files {
            if matches!(&*file.name, "." | "..") || (wanted.ignore_dotted_files && file.name.starts_with('.')) {
                continue;
            }
            if !is_plain_name(&file.name) || file.name.contains(char::REPLACEMENT_CHARACTER) {
                step.faults.push(format!("{:?} in {directory:?} is left out: it is no plain name in UTF-8", file.name));
                continue;
            }
            let mut is_entered = wanted.search_recursively;
            if file.facts.kind == Kind::Link {
                let path = join(&directory, &file.name);
                is_entered = wanted.follow_symbolic_links;
                match answered(remote.stat(&path).await)? {
                    Ok(Some(facts)) => file.facts = facts,
                    _ if is_entered && answered(remote.real_directory(&path).await)?.is_ok() => {
                        file.facts.kind = Kind::Directory;
                    }
                    _ => {}
                }
            }
            match file.facts.kind {
                Kind::Directory if is_entered => self.open.push(join(relative, &file.name)),
                Kind::File if takes_files && allows(&wanted.file_filter_regex, &file.name) => {
                    step.files.push(Found { directory: directory.clone(), relative: relative.into(), file });
                }
                _ => {}
            }
        }
        Ok(())
    }
}
