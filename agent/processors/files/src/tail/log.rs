//! One tailed name and the files that have had it, oldest first.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weir_api::Contents;

use super::body::Signature;
use super::cut::Rules;
use super::generation::{Cursor, Generation, Taken};
use crate::watch::Writer;

/// How long a rotated file must be quiet to count as finished, when nothing else shows that its writer has left.
pub const GRACE: Duration = Duration::from_secs(5);
/// How long a rotated file that was read stays open for a writer that has not moved on.
const LINGER: Duration = Duration::from_secs(3600);

/// What is stored of a log.
#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    pub path: OsString,
    real: OsString,
    archive: Option<OsString>,
    knows_its_past: bool,
    seen: Vec<Signature>,
    cursors: Vec<Cursor>,
}

pub struct Log {
    pub path: Arc<Path>,
    /// Where `path` led when it last existed. Rotated files lie beside either.
    pub real: PathBuf,
    /// Another directory to which its files were seen to move.
    pub archive: Option<PathBuf>,
    /// Whether `seen` has all files from before the start. From then on no clock is asked which files are new.
    pub knows_its_past: bool,
    /// The rotated files that need no reading, whether they were read or came before the start.
    pub seen: Vec<Signature>,
    pub generations: Vec<Generation>,
    /// What was seen of lines whose files are gone.
    pub remnants: Vec<Taken>,
    /// Until then, files may still turn up that a rotation has left.
    pub rotating_until: Option<Instant>,
    /// Whether the live file had a whole fingerprint when the rotated files were last listed.
    pub is_fingerprinted: bool,
    /// Whether the stored form is out of date.
    pub changed: bool,
    /// Whether it waits for its turn to be read.
    pub queued: bool,
}

pub enum Turn {
    Taken(Taken),
    /// Nothing until a file changes, or until the given time.
    Rest(Option<Instant>),
    /// A file was truncated, and the rest of its content has to be looked for.
    Lost,
}

impl Log {
    pub fn new(path: &Path) -> Self {
        let saved = Saved { path: path.into(), real: path.into(), ..Saved::default() };
        Self { changed: true, ..Self::restored(saved) }
    }

    pub fn restored(saved: Saved) -> Self {
        Self {
            path: PathBuf::from(saved.path).into(),
            real: saved.real.into(),
            archive: saved.archive.map(PathBuf::from),
            knows_its_past: saved.knows_its_past,
            seen: saved.seen,
            generations: saved.cursors.into_iter().map(Generation::restored).collect(),
            remnants: Vec::new(),
            rotating_until: None,
            is_fingerprinted: false,
            changed: false,
            queued: false,
        }
    }

    pub fn saved(&self) -> Saved {
        let cursors = self.generations.iter().map(|generation| generation.cursor.clone()).collect();
        Saved {
            path: self.path.as_os_str().into(),
            real: self.real.clone().into(),
            archive: self.archive.clone().map(PathBuf::into_os_string),
            knows_its_past: self.knows_its_past,
            seen: self.seen.clone(),
            cursors,
        }
    }

    pub fn live(&mut self) -> Option<&mut Generation> {
        self.generations.iter_mut().find(|generation| !generation.cursor.rotated)
    }

    pub fn enqueue(&mut self, ready: &mut VecDeque<Arc<Path>>) {
        if !std::mem::replace(&mut self.queued, true) {
            ready.push_back(Arc::clone(&self.path));
        }
    }

    pub fn has_lost_a_file(&self) -> bool {
        self.generations.iter().any(|generation| generation.body.is_none())
    }

    /// Whether the next turn should be this log's too, so that only one unpacker at a time is in memory.
    pub fn keeps_turn(&self) -> bool {
        self.generations.iter().any(|generation| generation.is_gzipped() && generation.unread() > 0)
    }

    pub fn inspect(&mut self) -> io::Result<()> {
        for generation in self.generations.iter_mut().filter(|generation| generation.stale) {
            let head = generation.cursor.head;
            generation.inspect()?;
            self.changed |= generation.cursor.head != head;
        }
        Ok(())
    }

    /// Reads from the oldest file that has something.
    pub fn turn(&mut self, rules: &Rules, contents: &Contents) -> io::Result<Turn> {
        if !self.remnants.is_empty() {
            return Ok(Turn::Taken(self.remnants.remove(0)));
        }
        self.inspect()?;
        let mut wake_at = None;
        for index in 0..self.generations.len() {
            let finishes_at = self.finishes_at(index, rules);
            let finished = finishes_at.is_some_and(|time| time <= Instant::now());
            let generation = &mut self.generations[index];
            if let Some(taken) = generation.take(rules, finished, contents)? {
                self.changed = true;
                return Ok(Turn::Taken(taken));
            }
            if generation.body.is_none() {
                return Ok(Turn::Lost);
            }
            let waits = !finished && finishes_at.is_some();
            let blocks = waits && !rules.post_rollover.is_zero();
            let needs_timer = blocks || (waits && (generation.unread() > 0 || generation.is_deleted()));
            let timers = [wake_at, generation.retry_at, finishes_at.filter(|_| needs_timer)];
            wake_at = timers.into_iter().flatten().min();
            if blocks || generation.retry_at.is_some() {
                return Ok(Turn::Rest(wake_at));
            }
        }
        Ok(Turn::Rest(wake_at.into_iter().chain(self.close_finished_files()).min()))
    }

    /// When a rotated file counts as finished, unless it grows before.
    fn finishes_at(&self, index: usize, rules: &Rules) -> Option<Instant> {
        let generation = &self.generations[index];
        let succeeded = || self.generations[index + 1..].iter().any(|later| later.cursor.size > 0);
        let quiet = match generation.writer {
            _ if !generation.cursor.rotated => return None,
            _ if generation.is_gzipped() => Duration::ZERO,
            _ if !rules.post_rollover.is_zero() => rules.post_rollover,
            Writer::Closed if generation.is_deleted() => Duration::ZERO,
            Writer::Closed | Writer::Unknown if succeeded() => Duration::ZERO,
            _ => GRACE,
        };
        generation.active_at.checked_add(quiet)
    }

    /// Forgets the rotated files that are read and will get no more, and returns when to look again. The newest one
    /// stays, since a writer may take long to reopen its log.
    fn close_finished_files(&mut self) -> Option<Instant> {
        let mut wake_at = None;
        for index in (0..self.generations.len()).rev() {
            let superseded = self.generations[index + 1..].iter().any(|later| later.cursor.rotated);
            let generation = &mut self.generations[index];
            if !generation.cursor.rotated || generation.unread() > 0 || generation.writer == Writer::Open {
                continue;
            }
            let quiet = generation.active_at.elapsed();
            if generation.is_deleted() && generation.writer == Writer::Unknown && quiet < GRACE {
                wake_at = Some(generation.active_at + GRACE);
                continue;
            }
            let outlived = !generation.selected && (superseded || quiet > LINGER);
            if outlived || generation.is_deleted() || generation.is_gzipped() {
                let signature = generation.body.as_mut().and_then(|body| body.signature().ok());
                self.seen.extend(signature.filter(|signature| !self.seen.contains(signature)));
                self.generations.remove(index);
                self.changed = true;
            }
        }
        wake_at
    }
}
