//! Something made from a file, and made again when the file has changed.
//!
//! There is no timer: the file is looked at when an item needs it, at most a few times a second.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_record::{Entries, Lookup};

/// What is made from a larger file is kept on disk.
const LARGEST_IN_MEMORY: u64 = 2 * 1024 * 1024;
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A file that changed more recently may still be being written.
const SETTLED_AFTER: Duration = Duration::from_secs(2);
/// The same, for text that stops in the middle of a line.
const CUT_OFF_SETTLED_AFTER: Duration = Duration::from_secs(60);
/// A fault of the disk rather than the file may pass.
const RETRY_AFTER: Duration = Duration::from_secs(60);

pub trait Format: Send + Sync + 'static {
    type Loaded: Send + Sync;

    /// Whether the file is lines of text, with nothing else to show that it is complete.
    const IS_LINES: bool;

    /// Finds what faults it quickly can in a large file, which cannot be loaded until the agent runs.
    fn check(&self, file: File) -> Result<()>;

    /// `disk` is given for a large file.
    fn load(&self, file: File, disk: Option<&Contents>) -> Result<Self::Loaded>;

    /// Whether using it waits for the disk.
    fn is_slow(_loaded: &Self::Loaded) -> bool {
        false
    }
}

/// Differs whenever the file was written or replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    inode: (u64, u64),
    size: u64,
    modified: Option<SystemTime>,
    changed: (i64, i64),
}

impl From<Metadata> for Version {
    fn from(file: Metadata) -> Self {
        let (inode, changed) = ((file.dev(), file.ino()), (file.ctime(), file.ctime_nsec()));
        Self { inode, size: file.len(), modified: file.modified().ok(), changed }
    }
}

pub struct Watched<F: Format> {
    format: F,
    path: PathBuf,
    component: String,
    state: Mutex<Watch<F::Loaded>>,
    /// Held while loading, so that tasks which share the file load it once.
    loading: Mutex<()>,
}

struct Watch<T> {
    /// Until a large file is first loaded, the reason why it is not.
    loaded: Result<Arc<T>, String>,
    /// The version that was last loaded or refused. `None` stands for a missing file.
    tried: Option<Version>,
    seen: Option<Version>,
    seen_since: Instant,
    next_look: Instant,
    retry_at: Option<Instant>,
    is_due: bool,
}

impl<F: Format> Watched<F> {
    /// A fault in the file is blamed on `property`.
    pub fn new(format: F, path: PathBuf, property: &str, setup: &Setup<'_>) -> Result<Self> {
        let start = || {
            let file = weir_api::policy::open(&path)?;
            let version = Version::from(file.metadata()?);
            if version.size > LARGEST_IN_MEMORY {
                return format.check(file).map(|()| (version, Err("it is not loaded yet".to_owned())));
            }
            Ok((version, Ok(Arc::new(format.load(file, None)?))))
        };
        let (version, loaded) = start().map_err(|error| error.context(path.display())).or_blame(property)?;
        let (seen, now, is_due) = (Some(version), Instant::now(), loaded.is_err());
        let watch = Watch { loaded, tried: seen, seen, seen_since: now, next_look: now, retry_at: None, is_due };
        Ok(Self { format, path, component: setup.name().to_owned(), state: Mutex::new(watch), loading: Mutex::new(()) })
    }

    /// Whether [`current`](Self::current), or using what it returns, may take long.
    pub fn is_slow(&self) -> bool {
        let mut watch = self.state.lock();
        self.look(&mut watch);
        watch.is_due || watch.loaded.as_deref().is_ok_and(F::is_slow)
    }

    /// What was made from the latest good version.
    pub fn current(&self, contents: &Contents) -> Result<Arc<F::Loaded>> {
        let mut watch = self.state.lock();
        self.look(&mut watch);
        if watch.is_due {
            drop(watch);
            self.reload(contents);
            watch = self.state.lock();
        }
        watch.loaded.clone().map_err(|cause| Error::unavailable(cause).context(self.path.display()))
    }

    fn look(&self, watch: &mut Watch<F::Loaded>) {
        let now = Instant::now();
        if watch.is_due || now < watch.next_look {
            return;
        }
        watch.next_look = now + LOOK_EVERY;
        let version = self.version();
        if version != watch.seen {
            (watch.seen, watch.seen_since) = (version, now);
        }
        if version == watch.tried && watch.retry_at.is_none_or(|at| now < at) {
            return;
        }
        // The file's date serves the first item after a quiet time, and our own count a date in the future.
        let age = version.and_then(|version| version.modified?.elapsed().ok()).unwrap_or_default();
        let rest = age.max(now - watch.seen_since);
        watch.is_due = rest >= CUT_OFF_SETTLED_AFTER || (rest >= SETTLED_AFTER && !self.is_cut_off(version));
    }

    fn version(&self) -> Option<Version> {
        fs::metadata(&self.path).ok().map(Version::from)
    }

    fn is_cut_off(&self, version: Option<Version>) -> bool {
        let last_byte = |size: u64| {
            let mut byte = [0];
            weir_api::policy::open(&self.path)?.read_exact_at(&mut byte, size.saturating_sub(1)).map(|()| byte[0])
        };
        // A line of UTF-16 ends in a zero.
        let is_mid_line = |byte: io::Result<u8>| byte.is_ok_and(|byte| !b"\n\r\0".contains(&byte));
        F::IS_LINES && version.is_some_and(|version| is_mid_line(last_byte(version.size)))
    }

    fn reload(&self, contents: &Contents) {
        let _loading = self.loading.lock();
        let watch = self.state.lock();
        let (is_due, version) = (watch.is_due, watch.seen);
        drop(watch);
        if !is_due {
            return;
        }
        let outcome = self.load(version, contents);
        let (mut watch, path) = (self.state.lock(), self.path.display());
        (watch.tried, watch.is_due, watch.retry_at) = (version, false, None);
        match outcome {
            Ok(loaded) => {
                log::info!(target: &self.component, "loaded {path}");
                watch.loaded = Ok(Arc::new(loaded));
            }
            Err(error) => {
                watch.retry_at = (error.kind() != ErrorKind::Invalid).then(|| Instant::now() + RETRY_AFTER);
                match &mut watch.loaded {
                    Ok(_) => log::warn!(target: &self.component, "keeping the earlier version of {path}: {error}"),
                    Err(cause) => *cause = error.to_string(),
                }
            }
        }
    }

    fn load(&self, version: Option<Version>, contents: &Contents) -> Result<F::Loaded> {
        let size = version.ok_or_else(|| Error::invalid("the file is gone"))?.size;
        if size == 0 {
            return Err(Error::invalid("the file is empty"));
        }
        let is_unchanged = || match self.version() == version {
            true => Ok(()),
            false => Err(Error::invalid("the file changed while it was read")),
        };
        is_unchanged()?;
        let loaded =
            self.format.load(weir_api::policy::open(&self.path)?, (size > LARGEST_IN_MEMORY).then_some(contents));
        is_unchanged().and(loaded)
    }
}

/// A service whose entries come from a file, and are found by the coordinate of this name.
pub struct FileLookup<F: Format>(pub Watched<F>, pub &'static str);

impl<F: Format<Loaded: Entries>> Lookup for FileLookup<F> {
    fn required_keys(&self) -> Vec<String> {
        vec![self.1.to_owned()]
    }

    fn entries(&self, contents: &Contents) -> Result<Arc<dyn Entries>> {
        Ok(self.0.current(contents)?)
    }

    fn is_slow(&self) -> bool {
        self.0.is_slow()
    }
}
