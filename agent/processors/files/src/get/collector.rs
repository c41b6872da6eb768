//! Keeps track of the files in a tree, and reads those that are complete.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use weir_api::{Attributes, Content, Contents, Dialect};

use super::describe::Describer;
use super::filter::Filter;
use super::stamp::{Stamp, finish_deletion};
use super::writers::files_being_written;
use crate::tail::body::open_regular;
use crate::tree::{Depth, Met, walk};
use crate::vigil::Observer;
use crate::watch::{Change, NAMES, WRITES, Watch, Watcher, Writer};

/// A file must be unchanged for this long, for the writer that opens it again and again.
const SETTLE: Duration = Duration::from_millis(500);
/// The same, where a writer may be on another machine.
const REMOTE_SETTLE: Duration = Duration::from_secs(5);
/// Setting a file's time looks like a write that is never closed, so `/proc` is asked after this long.
const UNCLOSED: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(5);
/// More files than this are found by listing again.
const MOST_WAITING: usize = if cfg!(test) { 8 } else { 8192 };
const BATCH_BYTES: u64 = 512 * 1024;
const COPY_STEP: u64 = 4 * 1024 * 1024;

pub struct Settings {
    pub directory: PathBuf,
    pub filter: Filter,
    pub dialect: Dialect,
    pub batch_size: usize,
    pub poll: Duration,
    /// Whether every listing takes the files again.
    pub repeat: bool,
}

pub struct Collected {
    pub path: PathBuf,
    pub stamp: Stamp,
    pub content: Content,
    pub attributes: Attributes,
}

#[derive(Default)]
pub struct Haul {
    pub files: Vec<Collected>,
    /// Files that were taken earlier and are gone.
    pub forgotten: Vec<PathBuf>,
    pub faults: Vec<String>,
    /// When the next file is ready, if that is about now.
    pub more_at: Option<Instant>,
}

struct Waiting {
    due: Instant,
    modified: SystemTime,
    stamp: Stamp,
    writer: Writer,
}

pub struct Collector {
    settings: Settings,
    contents: Contents,
    watcher: Watcher,
    directories: HashMap<Watch, PathBuf>,
    waiting: HashMap<PathBuf, Waiting>,
    /// The same files, the next one first.
    queue: BTreeSet<(Instant, SystemTime, PathBuf)>,
    /// Files that wait for their writer to close them. If that is another user's, only the notices show it.
    unclosed: HashSet<PathBuf>,
    taken: HashMap<PathBuf, Stamp>,
    must_list: bool,
    left_some_out: bool,
    listed_at: Option<Instant>,
    /// Until then, the files of the first listing are still settling.
    starting_until: Instant,
    /// The last time at which due files were announced.
    looked_at: Instant,
    haul: Haul,
}

impl Collector {
    pub fn new(settings: Settings, contents: Contents, taken: HashMap<PathBuf, Stamp>) -> Self {
        Self {
            settings,
            contents,
            watcher: Watcher::new(),
            directories: HashMap::new(),
            waiting: HashMap::new(),
            queue: BTreeSet::new(),
            unclosed: HashSet::new(),
            taken,
            must_list: true,
            left_some_out: false,
            listed_at: None,
            starting_until: Instant::now(),
            looked_at: Instant::now(),
            haul: Haul::default(),
        }
    }

    /// Reads one batch of the files that are ready, oldest first.
    pub fn collect(&mut self, is_stopping: impl Fn() -> bool) -> Haul {
        if self.settings.repeat && self.queue.is_empty() && self.is_listing_due() {
            self.taken.clear();
            self.list();
        }
        let (mut bytes, mut describer, mut being_written) = (0, Describer::default(), None);
        while self.haul.files.len() < self.settings.batch_size && bytes < BATCH_BYTES && !is_stopping() {
            let Some((.., path)) = self.queue.first().filter(|(due, ..)| *due <= Instant::now()).cloned() else {
                break;
            };
            let Some(waiting) = self.stop_waiting(&path) else { break };
            if waiting.writer != Writer::Closed {
                let being_written = being_written.get_or_insert_with(files_being_written);
                if Self::is_being_written(&path, waiting.writer, being_written) {
                    // Closing the file brings a notice.
                    self.unclosed.extend((waiting.writer == Writer::Open).then_some(path));
                    continue;
                }
            }
            match self.read(&path, waiting.stamp, &mut describer, &is_stopping) {
                Ok(Some(file)) => {
                    bytes += file.content.len();
                    self.taken.insert(path, file.stamp);
                    self.haul.files.push(file);
                }
                Ok(None) => self.consider(path, Some(Writer::Unknown)),
                Err(error) if error.kind() == ErrorKind::NotFound && !path.exists() => {}
                Err(error) => {
                    self.haul.faults.push(format!("cannot take {}: {error}", path.display()));
                    // A change of permissions brings a notice.
                    if error.kind() != ErrorKind::PermissionDenied {
                        self.wait(path, Waiting { due: Instant::now() + RETRY, ..waiting });
                    }
                }
            }
        }
        let soon = Instant::now().max(self.starting_until);
        let unlisted = (self.left_some_out && self.queue.is_empty()).then(Instant::now);
        let more_at = self.queue.first().map(|(due, ..)| *due).filter(|due| *due <= soon).or(unlisted);
        Haul { more_at, ..std::mem::take(&mut self.haul) }
    }

    /// Deletes files whose items are safe. One that cannot be deleted is remembered, and so not taken again.
    pub fn delete(&mut self, files: Vec<(PathBuf, Stamp)>) {
        for (path, stamp) in files {
            match stamp.delete(&path) {
                Ok(()) => self.consider(path, None),
                Err(error) => self.haul.faults.push(format!("cannot delete {}: {error}", path.display())),
            }
        }
    }

    fn is_being_written(path: &Path, writer: Writer, being_written: &HashSet<PathBuf>) -> bool {
        let user = rustix::process::geteuid();
        let is_visible = || user.is_root() || fs::metadata(path).is_ok_and(|file| file.uid() == user.as_raw());
        (writer == Writer::Open && !is_visible())
            || fs::canonicalize(path).is_ok_and(|real| being_written.contains(&real))
    }

    /// `None` if the file is not, or did not stay, the version of `stamp`.
    fn read(
        &self,
        path: &Path,
        stamp: Stamp,
        describer: &mut Describer,
        is_stopping: &impl Fn() -> bool,
    ) -> io::Result<Option<Collected>> {
        let (file, metadata) = open_regular(path)?;
        if Stamp::of(&metadata) != stamp {
            return Ok(None);
        }
        let mut writer = self.contents.writer_for(metadata.len());
        let mut source = io::BufReader::with_capacity(metadata.len().clamp(1, 128 * 1024) as usize, &file);
        loop {
            let copied = io::copy(&mut source.by_ref().take(COPY_STEP), &mut writer)?;
            if Stamp::of(&file.metadata()?) != stamp || is_stopping() {
                return Ok(None);
            }
            if copied < COPY_STEP {
                break;
            }
        }
        writer.flush()?;
        let attributes = describer.describe(path, self.relative(path), &metadata, self.settings.dialect);
        Ok(Some(Collected { path: path.into(), stamp, content: writer.finish()?, attributes }))
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.settings.directory).unwrap_or(path)
    }

    /// Decides whether and when `path` is taken. `writer` is what a notice has just told.
    fn consider(&mut self, path: PathBuf, writer: Option<Writer>) {
        let earlier = self.stop_waiting(&path);
        let writer = writer.or(self.unclosed.remove(&path).then_some(Writer::Open));
        let wanted = self.settings.filter.wants_name(self.relative(&path), self.settings.dialect);
        let Some(file) = wanted.then(|| fs::metadata(&path).ok()).flatten().filter(fs::Metadata::is_file) else {
            self.haul.forgotten.extend(self.taken.remove_entry(&path).map(|(path, _)| path));
            return;
        };
        let (stamp, modified) = (Stamp::of(&file), file.modified().unwrap_or(SystemTime::UNIX_EPOCH));
        // A time in the future counts from now.
        let age = modified.elapsed().unwrap_or_default();
        if self.taken.get(&path) == Some(&stamp) || !self.settings.filter.wants_file(file.len(), age) {
            return;
        }
        if self.waiting.len() >= MOST_WAITING {
            self.left_some_out = true;
            return;
        }
        let writer = writer.or(earlier.as_ref().map(|earlier| earlier.writer)).unwrap_or(Writer::Unknown);
        let quiet = match writer {
            Writer::Open => UNCLOSED,
            _ if self.watcher.is_blind() => REMOTE_SETTLE,
            _ => SETTLE,
        };
        let unchanged = earlier.filter(|earlier| (earlier.stamp, earlier.writer) == (stamp, writer));
        let due = unchanged.map(|earlier| earlier.due).or_else(|| {
            let wait = quiet.max(self.settings.filter.minimum_file_age).saturating_sub(age);
            // Files that are ready share one time, and so go by their age.
            if wait.is_zero() { Some(self.looked_at) } else { Instant::now().checked_add(wait) }
        });
        if let Some(due) = due {
            self.wait(path, Waiting { due, modified, stamp, writer });
        }
    }

    fn wait(&mut self, path: PathBuf, waiting: Waiting) {
        self.queue.insert((waiting.due, waiting.modified, path.clone()));
        self.waiting.insert(path, waiting);
    }

    fn stop_waiting(&mut self, path: &Path) -> Option<Waiting> {
        let (path, waiting) = self.waiting.remove_entry(path)?;
        self.queue.remove(&(waiting.due, waiting.modified, path));
        Some(waiting)
    }

    fn is_listing_due(&self) -> bool {
        self.listed_at.is_none_or(|time| time.elapsed() >= self.settings.poll)
    }

    fn list(&mut self) {
        let top = self.settings.directory.clone();
        (self.must_list, self.left_some_out) = (false, false);
        self.directories.clear();
        self.watcher.begin();
        self.watcher.add_route_to(&top);
        if !top.is_dir() {
            self.haul.faults.push(format!("waiting for the directory {} to exist", top.display()));
        }
        walk(
            &top,
            if self.settings.filter.recurse_subdirectories { Depth::Real } else { Depth::Top },
            |met| match met {
                Met::Directory(path) => {
                    let watch = self.watcher.add_directory(path, NAMES | WRITES);
                    self.directories.extend(watch.map(|watch| (watch, path.to_owned())));
                }
                Met::File(path) => {
                    finish_deletion(&path);
                    self.consider(path, None);
                }
                Met::Unreadable(path, error) => {
                    self.haul.faults.push(format!("cannot list {}: {error}", path.display()))
                }
            },
        );
        self.watcher.sweep();
        self.unclosed.retain(|path| path.exists());
        // A directory that is missing may only be unmounted, and then its files come back.
        let gone = self.taken.extract_if(|path, _| top.is_dir() && !path.exists());
        self.haul.forgotten.extend(gone.map(|(path, _)| path));
        if self.listed_at.replace(Instant::now()).is_none() {
            self.starting_until = Instant::now() + if self.watcher.is_blind() { REMOTE_SETTLE } else { SETTLE };
        }
    }
}

impl Observer for Collector {
    fn watcher(&self) -> &Watcher {
        &self.watcher
    }

    fn look(&mut self) {
        self.looked_at = Instant::now();
        let mut touched = HashMap::new();
        let mut moved = None;
        self.watcher.drain(|watch, change, name| {
            if change.contains(Change::QUEUE_OVERFLOW) {
                self.unclosed.clear();
            }
            let directory = self.directories.get(&watch).filter(|_| !change.contains(Change::ISDIR));
            let Some((directory, name)) = directory.zip(name) else {
                self.must_list = true;
                return;
            };
            let writer = touched.entry(directory.join(name)).or_insert(None);
            // The two halves of a rename come one after the other.
            let before = std::mem::replace(&mut moved, writer.filter(|_| change.contains(Change::MOVED_FROM)));
            let arrived =
                change.intersects(Change::CREATE | Change::MOVED_TO).then(|| before.unwrap_or(Writer::Unknown));
            *writer = Writer::after(change).or(arrived).or(*writer);
        });
        touched.into_iter().for_each(|(path, writer)| self.consider(path, writer));
        let has_space = self.left_some_out && self.queue.is_empty();
        if self.must_list || has_space || (self.watcher.is_blind() && self.is_listing_due()) {
            self.list();
        }
        self.haul.faults.dedup();
    }

    fn deadline(&self) -> Option<Instant> {
        // A file that was due at the last look has been announced, and waits only for room.
        let next = self.queue.iter().map(|(due, ..)| *due).find(|due| *due > self.looked_at);
        let poll =
            self.listed_at.filter(|_| self.watcher.is_blind()).and_then(|time| time.checked_add(self.settings.poll));
        next.into_iter().chain(poll).min()
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::GetFile;

    #[test]
    fn takes_more_files_than_it_keeps_track_of() {
        let (directory, count) = (tempfile::tempdir().unwrap(), 5 * MOST_WAITING);
        for number in 0..count {
            let file = fs::File::create(directory.path().join(number.to_string())).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        let outputs = Rig::new(GetFile::DESCRIPTOR).set("Input Directory", directory.path().display()).run();
        assert_eq!((outputs.on("success").len(), fs::read_dir(&directory).unwrap().count()), (count, 0));
    }
}
