//! Writes one batch. Everything here may block.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};

use rustix::fs::Advice;
use weir_api::policy::{self, Access};
use weir_api::prelude::*;

use super::Rendition;
use super::finish::Finish;
use super::staged::{HiddenNames, Staged};
use crate::put_file::{Conflict, PutFile};
use crate::watch::directory_of;

const COPY_BUFFER: usize = 128 * 1024;
/// With more directories than this, they are swept anew.
const REMEMBERED_DIRECTORIES: usize = 1024;

pub struct Writer {
    settings: PutFile,
    rendition: Box<dyn Rendition>,
    name: String,
    hidden_names: HiddenNames,
    swept: HashSet<PathBuf>,
    /// The directories whose entries must be synced before the batch counts as delivered.
    unsynced: HashSet<PathBuf>,
    /// How many files each directory of this batch holds, if there is a limit.
    counts: HashMap<PathBuf, usize>,
    warned: HashSet<String>,
}

struct Written {
    rendered: Item,
    target: PathBuf,
    /// `None` if the file that is already there will do.
    staged: Option<Staged>,
}

impl Writer {
    pub fn new(settings: PutFile, rendition: Box<dyn Rendition>, setup: &Setup<'_>) -> Self {
        let (swept, unsynced, counts, warned) = Default::default();
        let (name, hidden_names) = (setup.name().to_owned(), HiddenNames::new(setup.agent_id()));
        Self { settings, rendition, name, hidden_names, swept, unsynced, counts, warned }
    }

    pub fn deliver(&mut self, batch: &Batch) -> Result<()> {
        self.counts.clear();
        let stops = |error: &Error| error.kind() != weir_api::ErrorKind::Invalid;
        let mut written = Vec::new();
        while let Some(item) = batch.next() {
            let result = self.rendition.render(&item).and_then(|rendered| self.write(rendered));
            let is_last = result.as_ref().is_err_and(stops);
            written.push((item, result));
            if is_last {
                break;
            }
        }
        // All data is on its way before the first sync, so that the file system commits its journal once for all.
        let sync = |written: Written| {
            let synced = written.staged.as_ref().map_or(Ok(()), |staged| staged.file.sync_all());
            synced.map_err(|error| self.classify(error, &written.target)).map(|()| written)
        };
        let synced: Vec<_> = written.into_iter().map(|(item, result)| (item, result.and_then(sync))).collect();
        let mut verdicts = Vec::new();
        for (item, result) in synced {
            let result = result.and_then(|mut written| self.publish(&mut written).map(|()| written));
            let is_last = result.as_ref().is_err_and(stops);
            verdicts.push((item, result));
            if is_last {
                break;
            }
        }
        for directory in self.unsynced.drain() {
            sync_directory(&directory).or_unavailable(format_args!("cannot sync {}", directory.display()))?;
        }
        for (mut item, result) in verdicts {
            match result {
                Ok(Written { rendered, target, .. }) => {
                    let route = self.rendition.delivered(&mut item, &rendered, &target);
                    batch.delivered(item, route);
                }
                Err(error) => batch.failed(item, self.rendition.failed(error)),
            }
        }
        Ok(())
    }

    fn write(&mut self, rendered: Item) -> Result<Written> {
        let item = &rendered;
        let (top, target) = self.locate(item)?;
        policy::check(&target, Access::Write).map_err(Error::invalid)?;
        let finish = self.settings.finishing.of(item)?;
        let directory = directory_of(&target);
        self.prepare(&top, directory, &finish)?;
        let exists = target.symlink_metadata().is_ok();
        if exists && self.settings.conflict != Conflict::Replace {
            return self.accept_existing(&target, item).map(|()| Written { rendered, target, staged: None });
        }
        if !exists {
            self.count_one_more(directory)?;
        }
        let stage = || {
            let mut staged = Staged::create(directory, &self.hidden_names, finish.mode.is_some())?;
            match item.bytes() {
                Some(bytes) => staged.file.write_all(bytes)?,
                None => drop(io::copy(&mut BufReader::with_capacity(COPY_BUFFER, item.reader()?), &mut staged.file)?),
            }
            // This starts the writing to disk without waiting for it.
            let _ = rustix::fs::fadvise(&staged.file, 0, None, Advice::DontNeed);
            Ok(staged)
        };
        let staged = stage().map_err(|error| self.classify(error, &target))?;
        self.apply(&finish, &staged.file, &target);
        Ok(Written { rendered, target, staged: Some(staged) })
    }

    fn publish(&mut self, Written { rendered, target, staged }: &mut Written) -> Result<()> {
        if let Some(mut staged) = staged.take() {
            let published = staged.publish(target, self.settings.conflict == Conflict::Replace);
            if !published.map_err(|error| self.classify(error, target))? {
                self.accept_existing(target, rendered)?;
            }
        }
        self.unsynced.insert(directory_of(target).to_owned());
        Ok(())
    }

    /// The item's directory, and its file's path.
    fn locate(&self, item: &Item) -> Result<(PathBuf, PathBuf)> {
        let directory = self.settings.directory.text(item)?;
        let climbs = |text: &str| text.split('/').filter(|part| *part == "..").count();
        if directory.is_empty() || climbs(&directory) > climbs(self.settings.directory.expression().source()) {
            return Err(Error::invalid(format!(
                "the directory {directory:?} is empty, or an attribute has put `..` in it"
            )));
        }
        let name = item.get("filename").unwrap_or_else(|| item.id().to_string().into());
        let stays_inside =
            Path::new(&*name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if !stays_inside || matches!(name.rsplit('/').next(), Some("" | ".")) {
            return Err(Error::invalid(format!("the filename {name:?} does not name a file inside the directory")));
        }
        let directory = PathBuf::from(self.rendition.path(&directory)?);
        let target = directory.join(&*name);
        Ok((directory, target))
    }

    /// Makes sure that `directory`, which is `top` or below it, exists.
    fn prepare(&mut self, top: &Path, directory: &Path, finish: &Finish) -> Result<()> {
        let is_obstacle = |step: &&Path| step.symlink_metadata().is_ok_and(|found| !found.is_dir());
        if let Some(step) = directory.ancestors().take_while(|step| *step != top).find(is_obstacle) {
            let step = step.display();
            return Err(Error::invalid(format!("the filename leads through {step}, a file or a symbolic link")));
        }
        let missing: Vec<_> =
            directory.ancestors().take_while(|step| !step.as_os_str().is_empty() && !step.is_dir()).collect();
        if !missing.is_empty() && !self.settings.create_missing_directories {
            return Err(self.outage(format!("the directory {} does not exist", directory.display()), directory));
        }
        for step in missing.into_iter().rev() {
            let made = fs::create_dir(step).or_else(|error| if step.is_dir() { Ok(()) } else { Err(error) });
            let opened = made.and_then(|()| File::open(step)).map_err(|error| self.classify(error, step))?;
            self.apply(&finish.for_directory(), &opened, step);
            self.unsynced.insert(directory_of(step).to_owned());
        }
        if !self.swept.contains(directory) {
            if self.swept.len() >= REMEMBERED_DIRECTORIES {
                self.swept.clear();
            }
            self.hidden_names.sweep(directory);
            self.swept.insert(directory.to_owned());
        }
        Ok(())
    }

    fn count_one_more(&mut self, directory: &Path) -> Result<()> {
        let Some(most) = self.settings.maximum_file_count.and_then(|most| usize::try_from(most).ok()) else {
            return Ok(());
        };
        let count = self.counts.entry(directory.to_owned()).or_insert_with(|| {
            let entries = fs::read_dir(directory).into_iter().flatten().flatten();
            entries.filter(|entry| !entry.file_name().to_str().is_some_and(HiddenNames::is_hidden)).count()
        });
        if *count >= most {
            return Err(
                self.outage(format!("{} has reached its Maximum File Count of {most}", directory.display()), directory)
            );
        }
        *count += 1;
        Ok(())
    }

    /// After a crash an item comes again, so a file with the same content is no conflict.
    fn accept_existing(&self, target: &Path, item: &Item) -> Result<()> {
        let ignored = self.settings.conflict == Conflict::Ignore;
        if ignored || has_same_content(target, item).map_err(|error| self.classify(error, target))? {
            return Ok(());
        }
        Err(Error::invalid(format!("{} already exists, with other content", target.display())))
    }

    fn apply(&mut self, finish: &Finish, file: &File, path: &Path) {
        finish.apply(file, |what, error| {
            if self.warned.insert(what.to_owned()) {
                log::warn!(target: &self.name, "cannot set the {what} of {}, and perhaps of later files: {error}", path.display());
            }
        });
    }

    fn classify(&self, error: io::Error, path: &Path) -> Error {
        let message = format!("cannot write {}: {error}", path.display());
        match error.kind() {
            ErrorKind::InvalidFilename | ErrorKind::InvalidInput | ErrorKind::InvalidData => Error::invalid(message),
            ErrorKind::IsADirectory | ErrorKind::DirectoryNotEmpty | ErrorKind::FileTooLarge => Error::invalid(message),
            _ => self.outage(message, path),
        }
    }

    /// Where the place depends on the item, other items may still get through.
    fn outage(&self, message: String, path: &Path) -> Error {
        match self.settings.directory.constant() {
            Some(top) if self.rendition.path(top).is_ok_and(|top| Path::new(top).starts_with(path)) => {
                Error::unavailable(message)
            }
            _ => Error::refused(message),
        }
    }
}

fn sync_directory(directory: &Path) -> io::Result<()> {
    match File::open(directory).and_then(|opened| opened.sync_all()) {
        // Some network file systems have no such call, and a drop box may be written to but not opened.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::PermissionDenied) => Ok(()),
        result => result,
    }
}

fn has_same_content(path: &Path, item: &Item) -> io::Result<bool> {
    let metadata = path.symlink_metadata()?;
    if !metadata.is_file() || metadata.len() != item.len() {
        return Ok(false);
    }
    let (mut file, mut content) = (File::open(path)?, BufReader::with_capacity(COPY_BUFFER, item.reader()?));
    let mut found = Vec::new();
    loop {
        let expected = content.fill_buf()?;
        found.resize(expected.len(), 0);
        file.read_exact(&mut found)?;
        if found.is_empty() || found != expected {
            return Ok(found.is_empty());
        }
        content.consume(found.len());
    }
}
