//! Follows a log through rotations: finds the files that moved, opens their successor, and takes up those between.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};
use std::{fs, iter};

use super::body::{self, Body, Identity, Key, SAMPLE, Signature};
use super::generation::{Cursor, Generation};
use super::log::{GRACE, Log};
use super::names;
use super::survey::Survey;
use crate::watch::{current_path, directory_of};

/// Signatures are kept for this many files beyond those that exist, since a listing can miss a file that is renamed.
const SPARE_SIGNATURES: usize = 16;
/// A shorter start could be a header that other logs in the directory have too.
const TELLING_HEAD: usize = 256;
const MOST_SEARCHES: usize = 16;

/// A rotated file that no log has open.
struct Sibling {
    path: PathBuf,
    body: Body,
    signature: Signature,
}

/// Orders rotated files, oldest first.
fn seniority(body: &Body, path: &Path) -> (SystemTime, i128) {
    (body.modified(), names::age_order(path.file_name().unwrap_or_default()))
}

impl Log {
    /// Looks for the content of each generation that has no file, and returns a report for each gap.
    pub fn find_lost_files(&mut self, survey: &mut Survey) -> Vec<String> {
        let mut gaps = Vec::new();
        while let Some(index) = self.generations.iter().position(|generation| generation.body.is_none()) {
            let cursor = self.generations[index].cursor.clone();
            let found = self.search_until_settled(&cursor, survey);
            let unmoved = found.as_ref().is_some_and(|(path, _)| *path == cursor.place);
            if !unmoved {
                self.note_rotation();
            }
            let mut readable = 0;
            if let Some((path, body)) = found {
                if !unmoved && !cursor.rotated {
                    let unreadable = survey.unreadable_files(&self.real, directory_of(&path), body.modified());
                    let log = self.path.display();
                    gaps.extend(
                        unreadable.iter().map(|file| format!("gap in {log}: cannot unpack {}", file.display())),
                    );
                }
                self.note_place(&path, survey);
                survey.held.insert(body.key());
                self.generations[index].attach(body, &path);
                readable = self.generations[index].cursor.size;
            } else {
                let mut lost = self.generations.remove(index);
                self.remnants.extend(lost.abandon());
                readable = readable.max(lost.cursor.offset);
                let was_watched = lost.watch.is_some();
                let has_copy = self.skip_early_copy(&cursor, survey) || self.may_have_been_packed(&cursor, survey);
                if !has_copy && !was_watched && !cursor.rotated && cursor.size <= readable {
                    gaps.push(format!(
                        "gap in {}: the file was deleted or truncated while it was not watched, so anything written \
                         after byte {readable} is lost",
                        self.path.display()
                    ));
                }
            }
            if cursor.size > readable {
                gaps.push(format!(
                    "gap in {}: the file was deleted or truncated with at least {} bytes unread after byte {readable}",
                    self.path.display(),
                    cursor.size - readable
                ));
            }
        }
        gaps
    }

    /// Makes the file that has the log's name now the live one, if `accepts` agrees to a new one. Returns its key.
    pub fn open_live(
        &mut self,
        survey: &mut Survey,
        accepts: impl FnOnce(&mut Body, &mut Survey) -> bool,
    ) -> io::Result<Option<Key>> {
        let key = match fs::metadata(&self.path) {
            Ok(metadata) => Some(body::key(&metadata)),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
            Err(error) => return Err(error),
        };
        self.mark_rotated_except(key, survey);
        if key.is_none_or(|key| survey.held.contains(&key)) {
            return Ok(key);
        }
        let mut body = match Body::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        if Some(body.key()) != key {
            survey.again = true;
            return Ok(None);
        }
        body.size()?;
        if accepts(&mut body, survey) {
            let real = fs::canonicalize(&self.path)?;
            if real != self.real && self.generations.iter().any(|earlier| earlier.body.is_some()) {
                // What lies beside the new target of a link came before this log did.
                let strangers = self.siblings(survey.rotated_files(&real, true), survey);
                let moved =
                    real.file_name() != self.path.file_name() || directory_of(&real) != directory_of(&self.real);
                self.seen.extend(strangers.iter().filter(|_| moved).map(|sibling| sibling.signature));
            }
            survey.held.insert(body.key());
            let mut live = Generation::new(body, &real, false);
            live.cursor.hollow = self.rotating_until.is_some();
            self.generations.push(live);
            (self.real, self.changed) = (real, true);
        }
        Ok(key)
    }

    /// Takes up the rotated files that are new to this log and were written after `since`, before the live file.
    pub fn adopt_rotated_files(&mut self, survey: &mut Survey, since: Option<SystemTime>) -> io::Result<()> {
        let rotating = self.rotating_until.take().filter(|until| *until > Instant::now());
        self.rotating_until = rotating;
        // Where little was seen of the live file, its fingerprint cannot show that it was copied and truncated.
        if rotating.is_none() && self.is_fingerprinted {
            return Ok(());
        }
        let is_fingerprinted = self.live().is_some_and(|live| live.cursor.head.length >= SAMPLE);
        let paths = self.rotated_files(survey, rotating.is_some());
        let since = if self.knows_its_past { Some(SystemTime::UNIX_EPOCH) } else { since };
        let (mut present, mut new) = (Vec::new(), Vec::new());
        for generation in self.generations.iter_mut().filter(|_| !paths.is_empty()) {
            generation.inspect()?;
            let body = generation.body.as_mut().filter(|_| generation.cursor.rotated);
            present.extend(body.and_then(|body| body.signature().ok()));
        }
        let siblings = self.siblings(paths.clone(), survey);
        // A file may have been renamed or packed since the listing.
        let is_gone = |path: &PathBuf| path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound);
        if paths.iter().any(is_gone) {
            survey.again = true;
            return Ok(());
        }
        for mut sibling in siblings {
            let packed_twin = sibling.body.gzipped && present.iter().any(|held| sibling.signature.continues(held));
            if packed_twin
                || self.has_seen(&sibling.signature)
                || since.is_none_or(|time| sibling.body.modified() < time)
            {
                present.push(sibling.signature);
            } else if sibling.body.size().is_ok() && !self.is_being_copied_to(&mut sibling.body) {
                sibling.body.rest();
                new.push(sibling);
            }
        }
        if !new.is_empty() {
            // A whole rotation since the listing leaves every name in place, and the oldest file under one more.
            survey.forget_listings();
            if !self.is_intact() || self.rotated_files(survey, rotating.is_some()) != paths {
                survey.again = true;
                return Ok(());
            }
        }
        self.is_fingerprinted = is_fingerprinted;
        for sibling in new {
            survey.held.insert(sibling.body.key());
            self.insert_by_age(sibling);
        }
        // Otherwise the files of the pattern were not listed.
        if rotating.is_some() {
            self.knows_its_past |= self.live().is_some();
            self.remember(present);
        }
        Ok(())
    }

    /// A listing can miss a file that is being renamed, so younger ones may be there already.
    fn insert_by_age(&mut self, Sibling { path, body, .. }: Sibling) {
        // The last name of a deleted file says nothing of its age.
        let age = |body: &Body| match current_path(&body.file).filter(|path| path.exists()) {
            Some(path) => seniority(body, &path),
            None => (body.modified(), i128::MIN),
        };
        let is_younger = |other: &Generation| {
            let written_later = other.body.as_ref().is_some_and(|other| age(other) > seniority(&body, &path));
            !other.cursor.rotated || (other.cursor.offset == 0 && written_later)
        };
        let position = self.generations.iter().position(is_younger).unwrap_or(self.generations.len());
        self.generations.insert(position, Generation::new(body, &path, true));
        self.changed = true;
    }

    /// Whether `body`, which has a rotated name of this log, repeats what this log reads or has read.
    pub fn accounts_for(&mut self, body: &mut Body, survey: &mut Survey) -> bool {
        if self.is_being_copied_to(body) || body.signature().is_ok_and(|signature| self.has_seen(&signature)) {
            return true;
        }
        let truncated = !self.is_intact();
        survey.again |= truncated;
        truncated
    }

    pub fn note_rotation(&mut self) {
        (self.rotating_until, self.changed) = (Some(Instant::now() + GRACE), true);
    }

    pub fn rotated_files(&self, survey: &mut Survey, by_pattern: bool) -> Vec<PathBuf> {
        let mut paths = survey.rotated_files(&self.path, by_pattern);
        if *self.real != *self.path {
            paths.extend(survey.rotated_files(&self.real, by_pattern));
        }
        if let Some((archive, name)) = self.archive.as_ref().zip(self.real.file_name()) {
            paths.extend(survey.rotated_files(&archive.join(name), by_pattern));
        }
        paths
    }

    /// Learns of the directory to which rotation moves files, as logrotate's `olddir` does.
    fn note_place(&mut self, file: &Path, survey: &Survey) {
        let directory = directory_of(file);
        let namesake = directory.join(self.real.file_name().unwrap_or_default());
        let is_known = self.directories().contains(&directory) || survey.selected.contains(&*namesake);
        if !is_known {
            (self.archive, self.knows_its_past) = (Some(directory.to_owned()), false);
            self.note_rotation();
        }
    }

    fn directories(&self) -> Vec<&Path> {
        [directory_of(&self.real), directory_of(&self.path)].into_iter().chain(self.archive.as_deref()).collect()
    }

    fn mark_rotated_except(&mut self, live: Option<Key>, survey: &Survey) {
        for index in 0..self.generations.len() {
            let generation = &mut self.generations[index];
            let rotated = generation.key() != live;
            let place = generation.body.as_ref().filter(|_| rotated).and_then(|body| current_path(&body.file));
            let moved = place.filter(|place| *place != generation.cursor.place);
            let left = moved.clone().filter(|place| place.parent() != Path::new(&generation.cursor.place).parent());
            if let Some(place) = moved.filter(|place| place.exists()) {
                (generation.cursor.place, self.changed) = (place.into(), true);
            }
            if generation.cursor.rotated != rotated {
                (generation.cursor.rotated, generation.stale) = (rotated, true);
                if generation.watch.is_some() {
                    generation.active_at = Instant::now();
                }
                self.note_rotation();
            }
            left.inspect(|place| self.note_place(place, survey));
        }
    }

    fn has_seen(&self, signature: &Signature) -> bool {
        self.seen.iter().any(|earlier| signature.continues(earlier))
    }

    /// Keeps the signatures that are `present`, and the latest of the others.
    fn remember(&mut self, present: Vec<Signature>) {
        let before = self.seen.clone();
        self.seen.retain(|signature| !present.contains(signature));
        self.seen.drain(..self.seen.len().saturating_sub(SPARE_SIGNATURES));
        self.seen.extend(present);
        self.changed |= self.seen != before;
    }

    fn is_being_copied_to(&mut self, copy: &mut Body) -> bool {
        let original = self.live().and_then(|live| live.body.as_mut());
        original.is_some_and(|original| copy.is_copy_of(original).unwrap_or(false))
    }

    /// A comparison with the live file counts only if that file was not truncated meanwhile.
    fn is_intact(&mut self) -> bool {
        self.live().is_none_or(|live| live.inspect().is_ok()) && !self.has_lost_a_file()
    }

    /// Opens those of `paths` that no log holds, oldest first.
    fn siblings(&self, paths: Vec<PathBuf>, survey: &Survey) -> Vec<Sibling> {
        let mut keys = Vec::new();
        let open = |path: PathBuf| {
            let mut body = Body::open(&path).ok()?;
            let key = body.key();
            let signature = (!survey.held.contains(&key) && !keys.contains(&key)).then(|| body.signature().ok())??;
            keys.push(key);
            Some(Sibling { path, body, signature })
        };
        let mut siblings: Vec<_> = paths.into_iter().filter_map(open).collect();
        siblings.sort_by_cached_key(|sibling| seniority(&sibling.body, &sibling.path));
        siblings
    }

    /// Lines that were read between a copy and the truncation leave the copy shorter than the cursor.
    fn skip_early_copy(&mut self, cursor: &Cursor, survey: &mut Survey) -> bool {
        let truncated = Body::open(Path::new(&cursor.place)).is_ok_and(|now| Identity::of(&now) == cursor.identity);
        let siblings = self.siblings(self.rotated_files(survey, true), survey);
        let oldest = siblings.into_iter().find(|sibling| !self.has_seen(&sibling.signature));
        let Some(mut copy) = oldest.filter(|_| truncated && cursor.head.length > 0) else { return false };
        let is_early =
            copy.body.holds(0, cursor.head).unwrap_or(false) && copy.body.size().is_ok_and(|size| size < cursor.offset);
        self.seen.extend(is_early.then_some(copy.signature));
        is_early
    }

    /// A file that was empty cannot be recognised once it is packed, and is read as one of those in between.
    fn may_have_been_packed(&self, cursor: &Cursor, survey: &mut Survey) -> bool {
        let fits = |Sibling { body, signature, .. }: &Sibling| {
            body.gzipped && (signature.is_empty() || !self.has_seen(signature))
        };
        !cursor.has_fingerprint() && self.siblings(self.rotated_files(survey, true), survey).iter().any(fits)
    }

    /// A search that fails counts only if no file was renamed or packed meanwhile.
    fn search_until_settled(&self, cursor: &Cursor, survey: &mut Survey) -> Option<(PathBuf, Body)> {
        let list = |survey: &mut Survey| self.directories().iter().map(|it| survey.list(it)).collect::<Vec<_>>();
        for attempt in 0..MOST_SEARCHES {
            let before = (attempt > 0).then(|| list(survey));
            if let Some(found) = self.search(cursor, survey) {
                return Some(found);
            }
            survey.forget_listings();
            if before == Some(list(survey)) {
                break;
            }
        }
        None
    }

    /// Finds the file of `cursor`: the same one under any name nearby, or else a copy of it.
    fn search(&self, cursor: &Cursor, survey: &mut Survey) -> Option<(PathBuf, Body)> {
        let place = Path::new(&cursor.place);
        let same_file = |path: &Path, survey: &Survey| {
            let mut body = Body::open(path).ok()?;
            let same = Identity::of(&body) == cursor.identity && !survey.held.contains(&body.key());
            (same && cursor.fits(&mut body).ok()?).then(|| (path.to_owned(), body))
        };
        if let Some(found) = same_file(place, survey) {
            return Some(found);
        }
        let mut directories = self.directories();
        directories.insert(0, directory_of(place));
        directories.dedup();
        let beside: Vec<_> = directories.iter().map(|directory| survey.list(directory)).collect();
        let beside = || beside.iter().flat_map(|entries| entries.iter());
        let below: Vec<_> = beside().filter(|entry| entry.is_directory).map(|entry| survey.list(&entry.path)).collect();
        let nearby = || beside().chain(below.iter().flat_map(|entries| entries.iter()));
        let mut renamed = nearby().filter(|entry| entry.inode == cursor.identity.inode);
        if let Some(found) = renamed.find_map(|entry| same_file(&entry.path, survey)) {
            return Some(found);
        }
        if !cursor.has_fingerprint() {
            return None;
        }

        // Under the log's own name, only more than a header shows that inodes have changed and the file has not.
        let name = self.real.file_name().unwrap_or_default().to_string_lossy();
        let others = nearby().filter(|entry| entry.name.starts_with(&*name) || cursor.head.length >= TELLING_HEAD);
        let others = others.map(|entry| &entry.path);
        let others =
            others.filter(|path| **path != self.real && !survey.selected.contains(&***path)).cloned().collect();
        let own = iter::once(self.path.to_path_buf()).filter(|_| cursor.offset >= SAMPLE as u64).collect();
        let groups: [Vec<PathBuf>; 3] = [self.rotated_files(survey, true), others, own];
        groups.into_iter().find_map(|mut paths| {
            // Sifted one at a time, since a directory may have more files than can be open at once.
            paths.retain(|path| Body::open(path).and_then(|mut body| cursor.fits(&mut body)).unwrap_or(false));
            self.siblings(paths, survey).into_iter().find_map(|mut copy| {
                // Asked again, since a rotation may have given the name to another file by now.
                cursor.fits(&mut copy.body).ok()?.then_some(())?;
                let size = copy.body.size().ok()?;
                // An older file with the same header fits too.
                (size == cursor.size || !self.has_seen(&copy.signature)).then_some((copy.path, copy.body))
            })
        })
    }
}
