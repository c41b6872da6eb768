//! Keeps track of all logs of one processor, and reads them in turn.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io, mem};

use weir_api::Contents;

use super::body::{Body, Key};
use super::cut::Rules;
use super::generation::{Generation, Taken};
use super::log::{GRACE, Log, Saved, Turn};
use super::names::RollingPattern;
use super::selection::{Selection, watch_for};
use super::survey::Survey;
use crate::vigil::Observer;
use crate::watch::{Change, WRITES, Watch, Watcher, Writer, directory_of};

const POLL: Duration = Duration::from_secs(1);
/// Reads per trip to the blocking thread. More would only sit in memory.
const READS_AHEAD: usize = 8;
const TURNS_AHEAD: usize = 256;
/// A directory that never rests must not keep its logs from being read.
const MOST_LOOKS: usize = 8;

/// Where to begin in the files that exist at the first start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, weir_api::Choice)]
pub enum Start {
    /// The rotated files, oldest first, and then the file itself.
    #[choice(name = "Beginning of Time")]
    BeginningOfTime,
    /// The whole file, but none that was rotated before.
    #[choice(name = "Beginning of File")]
    BeginningOfFile,
    /// Only what is written from now on.
    #[choice(name = "Current Time")]
    CurrentTime,
}

pub struct Settings {
    pub selection: Selection,
    pub rules: Rules,
    pub pattern: Option<RollingPattern>,
    pub start: Start,
    /// When these files were first tailed, unless that is now.
    pub since: Option<SystemTime>,
}

/// What is to be committed together for one log.
pub struct Delivery {
    pub path: Arc<Path>,
    pub taken: Option<Taken>,
    /// `None` forgets the log.
    pub saved: Option<Saved>,
}

#[derive(Default)]
pub struct Harvest {
    pub deliveries: VecDeque<Delivery>,
    pub faults: Vec<String>,
    pub caught_up: bool,
}

pub struct Tailer {
    settings: Settings,
    contents: Contents,
    watcher: Watcher,
    logs: BTreeMap<Arc<Path>, Log>,
    owners: HashMap<Watch, Arc<Path>>,
    ready: VecDeque<Arc<Path>>,
    timers: HashMap<Arc<Path>, Instant>,
    /// Whether names may have changed.
    unsettled: bool,
    poll_at: Option<Instant>,
    listed_at: Instant,
    harvest: Harvest,
}

impl Tailer {
    pub fn new(settings: Settings, contents: Contents, saved: Vec<Saved>) -> Self {
        Self {
            settings,
            contents,
            watcher: Watcher::new(),
            logs: saved.into_iter().map(Log::restored).map(|log| (Arc::clone(&log.path), log)).collect(),
            owners: HashMap::new(),
            ready: VecDeque::new(),
            timers: HashMap::new(),
            unsettled: true,
            poll_at: None,
            listed_at: Instant::now(),
            harvest: Harvest::default(),
        }
    }

    /// When the tailing began, and where each log stands before anything is read.
    pub fn starting_points(&mut self) -> (SystemTime, Vec<Saved>) {
        let since = self.settings.since.unwrap_or(SystemTime::UNIX_EPOCH).max(SystemTime::UNIX_EPOCH);
        (since, self.logs.values().map(Log::saved).collect())
    }

    /// Gives the logs that have something one read each, in turn, up to a few batches.
    pub fn harvest(&mut self) -> Harvest {
        let Rules { chunk, most_records, .. } = self.settings.rules;
        let mut held_bytes = 0;
        for _ in 0..TURNS_AHEAD {
            let Some(path) = self.ready.pop_front() else { break };
            let Some(log) = self.logs.get_mut(&path) else { continue };
            let mut taken = None;
            match log.turn(&self.settings.rules, &self.contents) {
                Ok(Turn::Taken(records)) => {
                    held_bytes += match &records {
                        Taken::Records { bytes, ends, .. } if ends.len() < most_records => bytes.len(),
                        Taken::Records { .. } => chunk,
                        Taken::Whole { .. } => chunk * READS_AHEAD,
                    };
                    taken = Some(records);
                    self.ready.insert(if log.keeps_turn() { 0 } else { self.ready.len() }, Arc::clone(&path));
                }
                Ok(Turn::Lost) => {
                    self.ready.push_front(path);
                    self.unsettled = true;
                    self.look();
                    continue;
                }
                Ok(Turn::Rest(wake_at)) => {
                    log.queued = false;
                    if log.live().is_some_and(|live| live.unread() > 0 && live.active_at.elapsed() > GRACE)
                        && wake_at.is_none()
                        && !self.watcher.is_blind()
                    {
                        log::info!("the end of {} waits for the rest of its line or message", path.display());
                    }
                    self.timers.extend(wake_at.map(|time| (Arc::clone(&path), time)));
                }
                Err(error) => {
                    log.queued = false;
                    self.harvest.faults.push(format!("cannot tail {}: {error}", path.display()));
                    self.timers.insert(Arc::clone(&path), Instant::now() + POLL);
                }
            }
            if log.changed || taken.is_some() {
                log.changed = false;
                self.harvest.deliveries.push_back(Delivery { path, taken, saved: Some(log.saved()) });
            }
            if held_bytes >= chunk * READS_AHEAD {
                break;
            }
        }
        Harvest { caught_up: self.ready.is_empty(), ..mem::take(&mut self.harvest) }
    }

    /// Returns whether anything new was learned of a log.
    fn look_once(&mut self) -> bool {
        let now = Instant::now();
        let mut all_stale = self.poll_at.is_some_and(|time| time <= now);
        let polled = all_stale;
        let mut touched = HashSet::new();
        self.watcher.drain(|watch, change, _| {
            all_stale |= change.contains(Change::QUEUE_OVERFLOW);
            let log = self.owners.get(&watch).and_then(|path| self.logs.get_mut(path));
            self.unsettled |= log.is_none() || change.intersects(Change::MOVE_SELF | Change::ATTRIB);
            let Some(log) = log else { return };
            for generation in log.generations.iter_mut().filter(|generation| generation.watch == Some(watch)) {
                generation.stale = true;
                generation.writer = Writer::after(change).unwrap_or(generation.writer);
            }
            touched.insert(Arc::clone(&log.path));
        });
        touched.extend(self.timers.extract_if(|_, time| *time <= now).map(|(path, _)| path));
        if all_stale {
            for generation in self.logs.values_mut().flat_map(|log| &mut log.generations) {
                (generation.stale, generation.writer) = (true, Writer::Unknown);
            }
            touched.extend(self.logs.keys().cloned());
        }
        let mut learned = false;
        for path in &touched {
            let Some(log) = self.logs.get_mut(path) else { continue };
            self.unsettled |= log.inspect().is_ok() && log.has_lost_a_file();
            learned |= log.changed;
            log.enqueue(&mut self.ready);
        }
        if self.unsettled || polled {
            let search_is_due = match &self.settings.selection {
                Selection::One(_) => true,
                Selection::Many(search) => self.listed_at.elapsed() >= search.period,
            };
            self.survey(self.unsettled || search_is_due);
            learned |= self.unsettled || self.logs.values().any(|log| log.changed);
        }
        self.poll_at = self.watcher.is_blind().then(|| self.poll_at.filter(|_| !polled).unwrap_or(now + POLL));
        learned
    }

    /// Matches the logs to the names in the file system. Without `list`, no new names are looked for.
    fn survey(&mut self, list: bool) {
        let mut faults = Vec::new();
        let mut names = Vec::new();
        if list {
            self.watcher.begin();
            self.listed_at = Instant::now();
            names = self.settings.selection.list(&mut self.watcher, |fault| faults.push(fault));
        }
        for path in &names {
            if !self.logs.contains_key(&**path) {
                let mut log = Log::new(path);
                log.note_rotation();
                self.logs.insert(Arc::clone(&log.path), log);
            }
        }
        let paths: Vec<_> = self.logs.keys().cloned().collect();
        let mut logs = mem::take(&mut self.logs);
        for log in logs.values_mut() {
            // A failure comes back at the log's turn, which reports it.
            let _ = log.inspect();
        }
        let held = logs.values().flat_map(|log| &log.generations).filter_map(Generation::key).collect();
        let pattern = self.settings.pattern.clone();
        let mut survey = Survey::new(pattern.as_ref(), held, paths.iter().map(|path| &**path).collect());
        logs.values_mut().for_each(|log| faults.extend(log.find_lost_files(&mut survey)));
        let tailed = self.open_files(&mut logs, &mut survey, &mut faults);

        let listed: HashSet<&Path> = names.iter().map(PathBuf::as_path).collect();
        self.owners.clear();
        logs.retain(|path, log| {
            let is_spent = || log.generations.is_empty() && log.remnants.is_empty();
            if list && !listed.contains(&**path) && is_spent() && log.rotated_files(&mut survey, true).is_empty() {
                self.harvest.deliveries.push_back(Delivery { path: Arc::clone(path), taken: None, saved: None });
                return false;
            }
            self.attend(log, &tailed);
            true
        });
        if list {
            self.watcher.sweep();
        }
        self.logs = logs;
        self.unsettled = survey.again;
        // Files are dated by a clock that lags by up to a tick.
        self.settings.since.get_or_insert_with(|| SystemTime::now() - Duration::from_millis(20));
        faults.retain(|fault| !self.harvest.faults.contains(fault));
        self.harvest.faults.append(&mut faults);
    }

    /// Opens the live and the rotated files that are new, and returns the files that have a tailed name.
    fn open_files(
        &mut self,
        logs: &mut BTreeMap<Arc<Path>, Log>,
        survey: &mut Survey,
        faults: &mut Vec<String>,
    ) -> HashSet<Key> {
        // A tailed name can also be a rotated name of another log, which then has the first claim to its file.
        let mut elders = BTreeMap::new();
        for log in logs.values().filter(|_| logs.len() > 1 && self.settings.since.is_some()) {
            let younger = log.rotated_files(survey, false).into_iter().filter(|path| logs.contains_key(&**path));
            elders.extend(younger.map(|path| (path, Arc::clone(&log.path))));
        }
        let mut tailed = HashSet::new();
        let mut note = |path: &Path, result: io::Result<Option<Key>>| match result {
            Ok(key) => tailed.extend(key),
            Err(error) => faults.push(format!("cannot tail {}: {error}", path.display())),
        };
        for (path, log) in logs.iter_mut().filter(|(path, _)| !elders.contains_key(&***path)) {
            note(path, self.open_live(log, None, survey));
        }
        // Listed after the live files were opened, so that every file in between shows.
        survey.forget_listings();
        let since = if self.settings.start == Start::BeginningOfTime {
            Some(SystemTime::UNIX_EPOCH)
        } else {
            self.settings.since
        };
        for (path, log) in logs.iter_mut().filter(|(path, _)| !elders.contains_key(&***path)) {
            note(path, log.adopt_rotated_files(survey, since).map(|()| None));
        }
        for (path, elder) in &elders {
            let Some(mut log) = logs.remove(&**path) else { continue };
            note(path, self.open_live(&mut log, logs.get_mut(elder), survey));
            logs.insert(Arc::clone(&log.path), log);
        }
        tailed
    }

    fn open_live(&mut self, log: &mut Log, elder: Option<&mut Log>, survey: &mut Survey) -> io::Result<Option<Key>> {
        let path = Arc::clone(&log.path);
        let mut maximum_age = None;
        if let Selection::Many(search) = &self.settings.selection {
            maximum_age = search.maximum_age.filter(|_| log.generations.is_empty());
        }
        let skips_past = self.settings.since.is_none() && self.settings.start == Start::CurrentTime;
        let key = log.open_live(survey, |body: &mut Body, survey: &mut Survey| {
            let too_old = maximum_age.is_some_and(|most| body.modified().elapsed().is_ok_and(|age| age > most));
            let waits = (too_old && !skips_past) || elder.is_some_and(|elder| elder.accounts_for(body, survey));
            if waits {
                self.watcher.add(&path, WRITES);
                survey.again |= fs::metadata(&path).is_ok_and(|now| now.len() != body.metadata.len());
            }
            !waits
        })?;
        if let Some(live) = log.live().filter(|_| skips_past) {
            live.inspect()?;
            live.skip_to_end()?;
        }
        Ok(key)
    }

    /// Watches a log's files, and gives it a turn if anything about it has changed.
    fn attend(&mut self, log: &mut Log, tailed: &HashSet<Key>) {
        if log.path.is_symlink() {
            let target = fs::read_link(&log.path).map(|target| directory_of(&log.path).join(target));
            target.iter().chain([&log.real]).for_each(|path| watch_for(path, &mut self.watcher));
        }
        for generation in &mut log.generations {
            let Some(body) = &generation.body else { continue };
            generation.selected = tailed.contains(&body.key());
            // What was written before the watch began gives no notice.
            generation.stale |= generation.watch.is_none();
            generation.watch = self.watcher.add_file(&body.file, generation.watch);
            self.owners.extend(generation.watch.map(|watch| (watch, Arc::clone(&log.path))));
        }
        // The head is taken now, so that a truncation is noticed even if the turn is long in coming.
        let stale = log.generations.iter().any(|generation| generation.stale);
        if log.inspect().is_err() || stale || log.changed {
            log.enqueue(&mut self.ready);
        }
    }
}

impl Observer for Tailer {
    fn watcher(&self) -> &Watcher {
        &self.watcher
    }

    /// A rotation may go on while it is looked at, so what was learned counts only once no name has changed since.
    fn look(&mut self) {
        for _ in 0..MOST_LOOKS {
            if !self.look_once() {
                break;
            }
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.timers.values().copied().chain(self.poll_at).chain(self.unsettled.then(Instant::now)).min()
    }
}
