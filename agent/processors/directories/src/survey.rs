//! ListFile's walk through its tree, and its watch for the next reason to walk.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use weir_api::Dialect;
use weir_listing::{Entry, Fingerprint, Next, Page};
use weir_processors_files::shared::{Depth, Filter, Met, NAMES, Observer, WRITES, Walk, Watcher};

/// A file must be unchanged for this long.
pub const SETTLE: Duration = Duration::from_millis(500);
/// The time between listings where inotify cannot see, or after a fault.
const POLL: Duration = Duration::from_secs(5);
const NAMES_PER_PAGE: usize = 1024;

pub struct Found {
    pub path: PathBuf,
    pub relative: PathBuf,
    pub metadata: Metadata,
}

pub struct Survey {
    directory: PathBuf,
    filter: Filter,
    dialect: Dialect,
    is_remote: bool,
    watcher: Watcher,
    /// Taken out while a page is read.
    walk: Option<Walk>,
    top: PathBuf,
    has_gaps: bool,
    /// When the listing that is under way should be repeated, though nothing changes.
    again: Option<Instant>,
    deadline: Option<Instant>,
}

impl Survey {
    pub fn new(directory: PathBuf, filter: Filter, dialect: Dialect, is_remote: bool) -> Self {
        let (watcher, walk, top, has_gaps, again, deadline) = Default::default();
        Self { directory, filter, dialect, is_remote, watcher, walk, top, has_gaps, again, deadline }
    }

    pub fn page(&mut self, is_first: bool) -> Page<Found> {
        let mut page = Page { entries: Vec::new(), faults: Vec::new(), next: Next::Page };
        let mut walk = self.walk.take().filter(|_| !is_first).unwrap_or_else(|| self.begin(&mut page));
        if (0..NAMES_PER_PAGE).all(|_| walk.step(&mut |met| self.meet(met, &mut page))) {
            self.walk = Some(walk);
            return page;
        }
        self.watcher.sweep();
        if self.has_gaps || self.is_remote || self.watcher.is_blind() {
            self.list_again_in(POLL);
        }
        self.deadline = self.again;
        Page { next: if self.has_gaps { Next::EndWithGaps } else { Next::End }, ..page }
    }

    fn begin(&mut self, page: &mut Page<Found>) -> Walk {
        // FetchFile takes no `..` from an attribute.
        let steps_up = self.directory.components().any(|part| part == Component::ParentDir);
        let top = if steps_up { fs::canonicalize(&self.directory) } else { std::path::absolute(&self.directory) };
        self.top = top.unwrap_or_else(|_| self.directory.clone());
        self.watcher.begin();
        self.watcher.add_route_to(&self.top);
        (self.has_gaps, self.again, self.deadline) = (!self.top.is_dir(), None, None);
        if self.has_gaps {
            page.faults.push(format!("waiting for the directory {} to exist", self.top.display()));
        }
        let depth = match self.dialect {
            _ if !self.filter.recurse_subdirectories => Depth::Top,
            Dialect::Java => Depth::RealAndLinked,
            _ => Depth::Real,
        };
        Walk::new(&self.top, depth)
    }

    fn meet(&mut self, met: Met, page: &mut Page<Found>) {
        match met {
            Met::Directory(path) => drop(self.watcher.add_directory(path, NAMES | WRITES)),
            Met::Unreadable(path, error) => self.fault(path, &error, page),
            Met::File(path) => {
                let relative = path.strip_prefix(&self.top).unwrap_or(&path);
                if !self.filter.wants_name(relative, self.dialect) {
                    return;
                }
                match fs::metadata(&path) {
                    Ok(metadata) if metadata.is_file() => {
                        page.entries.push(self.entry(Found { relative: relative.into(), path, metadata }));
                    }
                    Err(error) if error.kind() != ErrorKind::NotFound => self.fault(&path, &error, page),
                    _ => {}
                }
            }
        }
    }

    fn entry(&mut self, found: Found) -> Entry<Found> {
        let file = &found.metadata;
        // A time in the future says nothing, so only a flow that asks for an age waits for it.
        let (age, least) = match file.modified().map(|time| time.elapsed()) {
            Ok(Ok(age)) => (age, self.filter.minimum_file_age.max(SETTLE)),
            _ => (Duration::ZERO, self.filter.minimum_file_age),
        };
        if age < least {
            self.list_again_in(least - age);
        }
        let numbers = [file.len(), file.mtime().cast_unsigned(), file.mtime_nsec().cast_unsigned()];
        Entry {
            fingerprint: Fingerprint::of(&[found.path.as_os_str().as_encoded_bytes()], &numbers),
            modified: file.mtime().saturating_mul(1000).saturating_add(file.mtime_nsec() / 1_000_000),
            is_due: age >= least && self.filter.wants_file(file.len(), age),
            detail: found,
        }
    }

    fn fault(&mut self, path: &Path, error: &io::Error, page: &mut Page<Found>) {
        // What is closed to us, such as `lost+found`, stays so, and must not keep the state from shrinking.
        self.has_gaps |= error.kind() != ErrorKind::PermissionDenied || path == self.top;
        page.faults.push(format!("cannot list {}: {error}", path.display()));
    }

    fn list_again_in(&mut self, wait: Duration) {
        self.again = self.again.into_iter().chain(Instant::now().checked_add(wait)).min();
    }
}

impl Observer for Survey {
    fn watcher(&self) -> &Watcher {
        &self.watcher
    }

    fn look(&mut self) {
        let mut has_changed = false;
        self.watcher.drain(|_, _, _| has_changed = true);
        if has_changed {
            self.list_again_in(Duration::ZERO);
        }
        // One that has passed was announced, and the listing waits only for room.
        self.deadline.take_if(|deadline| *deadline <= Instant::now());
    }

    fn deadline(&self) -> Option<Instant> {
        self.deadline
    }
}
