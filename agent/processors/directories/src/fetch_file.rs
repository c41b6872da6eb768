use std::cell::LazyCell;
use std::collections::HashSet;
use std::fs;
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_api::policy::{self, Access};
use weir_api::prelude::*;
use weir_listing::fetching::{Completion, LogLevel, confined_path};
use weir_processors_files::shared::{HiddenNames, Stamp, files_being_written, open_regular};

use crate::completion::{Conflict, Fetched};

/// Replaces an item's content with that of a local file, of any size.
///
/// The file is deleted or moved only once its content is safe on our disk or delivered, after a restart if need be, and
/// only if it has not changed since. Such a file is not fetched while a program has it open for writing: its item is
/// retried, or takes `failure` in an imported flow. No attribute can add `..` to a path.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The item, with the file's content.")]
#[route(failure, "The file cannot be read, or cannot be moved to where it should go.")]
#[route(not_found, "There is no such file.", name = "not.found", role = failure)]
#[route(permission_denied, "The file may not be read.", name = "permission.denied", role = failure)]
pub struct FetchFile {
    /// The file.
    #[property(name = "File to Fetch", default = "${absolute.path}/${filename}")]
    file: Expr,
    /// What becomes of the file.
    #[property(default = "None")]
    completion_strategy: Completion,
    /// Where it moves. The directory is made if need be.
    #[property]
    move_destination_directory: Option<Expr>,
    /// What happens if its name is taken there.
    #[property(default = "Rename")]
    move_conflict_strategy: Conflict,
    /// The level of the log line for a missing file.
    #[property(name = "File not Found Log Level", alias = "Log level when file not found", default = "ERROR")]
    not_found_level: LogLevel,
    /// The level of the log line for a file that may not be read.
    #[property(name = "Permission Denied Log Level", alias = "Log level when permission denied", default = "ERROR")]
    denied_level: LogLevel,
}

/// The files that wait to be deleted or moved.
const FETCHED_KEY: &str = "fetched.1";
const BATCH_BYTES: usize = 2 * 1024 * 1024;

impl Build for FetchFile {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        self.move_destination_directory = self.completion_strategy.destination(self.move_destination_directory)?;
        let (name, names) = (setup.name().to_owned(), HiddenNames::new(setup.agent_id()));
        let fetcher = Fetcher { settings: self, name, names, state: setup.state(), contents: setup.contents() };
        Ok(Task::sink(Fetching(Arc::new(fetcher))))
    }
}

struct Fetcher {
    settings: FetchFile,
    name: String,
    names: HiddenNames,
    state: State,
    contents: Contents,
}

impl Fetcher {
    /// Stops at the first item that has to wait.
    fn fetch_all(&self, batch: &Batch) -> Vec<(Item, Result<Option<Fetched>>)> {
        let (being_written, mut outcomes, mut bytes) = (LazyCell::new(files_being_written as fn() -> _), Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(mut item) = batch.next()
        {
            let outcome = self.fetch(&mut item, &being_written);
            let must_wait = outcome.as_ref().is_err_and(|error| error.kind() != weir_api::ErrorKind::Invalid);
            bytes += item.footprint();
            outcomes.push((item, outcome));
            if must_wait {
                break;
            }
        }
        outcomes
    }

    fn fetch(&self, item: &mut Item, being_written: &LazyCell<HashSet<PathBuf>>) -> Result<Option<Fetched>> {
        let path = PathBuf::from(confined_path(&self.settings.file, item)?);
        let (file, metadata) = open_regular(&path).map_err(|error| self.classify(&path, &error))?;
        let (stamp, completes) = (Stamp::of(&metadata), self.completes());
        let unfinished = || Error::refused(format!("{path:?} is still being written"));
        if completes && fs::canonicalize(&path).is_ok_and(|real| being_written.contains(&real)) {
            return Err(unfinished());
        }
        let target = self.target(&path, item)?;
        let mut writer = self.contents.writer_for(metadata.len());
        let mut source = BufReader::with_capacity(metadata.len().clamp(512, 128 * 1024) as usize, &file);
        io::copy(&mut source, &mut writer)
            .map_err(|error| Error::refused(format!("cannot fetch {path:?}: {error}")))?;
        if completes && Stamp::of(&file.metadata()?) != stamp {
            return Err(unfinished());
        }
        item.set_content(writer.finish()?);
        Ok(completes.then(|| Fetched { path: path.into(), stamp, target: target.map(Into::into) }))
    }

    /// Where the file will move.
    fn target(&self, path: &Path, item: &Item) -> Result<Option<PathBuf>> {
        let Some(directory) = &self.settings.move_destination_directory else { return Ok(None) };
        let directory = PathBuf::from(confined_path(directory, item)?);
        if directory.as_os_str().is_empty() {
            return Err(Error::invalid("the directory to move to is empty text"));
        }
        let made = policy::check(&directory, Access::Write).and_then(|()| fs::create_dir_all(&directory));
        made.or_invalid(format_args!("cannot move files to {directory:?}"))?;
        let target = directory.join(path.file_name().unwrap_or_default());
        if self.settings.move_conflict_strategy == Conflict::Fail && target.exists() {
            return Err(Error::invalid(format!("{target:?} exists already")));
        }
        Ok(Some(target))
    }

    fn classify(&self, path: &Path, cause: &io::Error) -> Error {
        let error = Error::invalid(format!("cannot fetch {path:?}: {cause}")).penalize(true);
        let (route, level) = match cause.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => (FetchFile::NOT_FOUND, self.settings.not_found_level),
            ErrorKind::PermissionDenied => (FetchFile::PERMISSION_DENIED, self.settings.denied_level),
            _ => return error,
        };
        level.log(&self.name, &error);
        error.via(route)
    }

    fn noted(&self) -> Result<Vec<Fetched>> {
        Ok(self.state.get(FETCHED_KEY)?.unwrap_or_default())
    }

    fn note(&self, mut files: Vec<Fetched>) -> Result<()> {
        if !files.is_empty() {
            files.append(&mut self.noted()?);
            self.state.set(FETCHED_KEY, &files);
        }
        Ok(())
    }

    fn complete_all(&self) -> Result<()> {
        for fetched in self.noted()?.iter().filter(|_| self.completes()) {
            if let Err(error) = fetched.complete(self.settings.move_conflict_strategy, &self.names) {
                log::warn!(target: &self.name, "{:?} was fetched, but stays where it is: {error}", fetched.path);
            }
        }
        self.state.remove(FETCHED_KEY);
        Ok(())
    }

    fn completes(&self) -> bool {
        self.settings.completion_strategy != Completion::None
    }
}

struct Fetching(Arc<Fetcher>);

impl Sink for Fetching {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let (fetcher, inputs) = (Arc::clone(&self.0), batch.clone());
        // Verdicts and notes are made on the actor's thread, so that no commit has one without the other.
        let mut files = Vec::new();
        for (item, outcome) in blocking(move || fetcher.fetch_all(&inputs)).await {
            match outcome {
                Ok(fetched) => {
                    files.extend(fetched);
                    batch.delivered(item, FetchFile::SUCCESS);
                }
                Err(error) => batch.failed(item, error),
            }
        }
        self.0.note(files)
    }

    fn has_follow_up(&self) -> bool {
        !self.0.state.keys().is_empty()
    }

    async fn follow_up(&mut self, (): &mut ()) -> Result<()> {
        let fetcher = Arc::clone(&self.0);
        blocking(move || fetcher.complete_all()).await
    }
}
