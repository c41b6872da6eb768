//! What this replica knows of the devices that talk to it, ahead of the database. Only news is saved, in batches.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_c2::Health;

use crate::error::Result;
use crate::model::{Report, now, now_in_milliseconds};
use crate::server::Fleet;
use crate::store::State;

/// How long a device may be busy with an answer, or a stock agent at least between its polls.
const BUSY: Duration = Duration::from_secs(90);
/// How long a device that hung up has to call again.
const REDIAL: Duration = Duration::from_secs(5);
/// How often figures that merely change are saved, while nobody watches.
const FIGURES: Duration = Duration::from_secs(600);
/// What was sent and had no effect is sent again after this.
const REPEAT: Duration = Duration::from_secs(60);
const BATCH: usize = 1000;

#[derive(Default)]
pub struct Presence(Mutex<Sessions>);

#[derive(Default)]
struct Sessions {
    by_device: HashMap<String, Session>,
    unsaved: HashSet<String>,
}

struct Session {
    report: Report,
    /// The blob to save with it.
    snapshot: Option<Vec<u8>>,
    snapshot_at: Option<Instant>,
    holds: u32,
    offline_at: Instant,
    /// What was sent lately, on which connection, and when.
    sent: Vec<(String, u64, Instant)>,
}

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub at: u64,
    pub health: Health,
}

impl Presence {
    pub fn knows(&self, device: &str) -> bool {
        self.0.lock().by_device.contains_key(device)
    }

    /// The newer of this replica's report and the stored one.
    pub fn report(&self, state: &State, device: &str) -> Report {
        let sessions = self.0.lock();
        let local = sessions.by_device.get(device).map(|session| &session.report);
        let known = state.reports.get(device).map(|report| &**report).into_iter().chain(local);
        known.max_by_key(|report| report.heard).cloned().unwrap_or_default()
    }

    /// Notes a call by the device, which has led to `report`.
    pub fn record(&self, fleet: &Fleet, state: &State, device: &str, mut report: Report, health: Option<Health>) {
        let (stored, heard) = (state.reports.get(device), now_in_milliseconds());
        let owner = stored.and_then(|stored| stored.standing.replica.clone());
        let pause = Duration::from_millis(if owner.is_some() { heard.saturating_sub(report.heard) } else { 0 });
        let polls = state.devices.get(device).is_some_and(|device| device.token.is_none());
        if report.standing.replica.is_none() {
            report.online_since = now();
        }
        // A stock agent may reach another replica with each poll, which is no news.
        report.standing.replica = Some(owner.filter(|_| polls).unwrap_or_else(|| fleet.replica.clone()));
        report.heard = heard.max(report.heard + 1);
        let mut is_news = stored.is_none_or(|stored| stored.standing != report.standing);
        let is_watched = state.watches.get(device).is_some_and(|watch| watch.until > now());
        let is_changed = stored.is_none_or(|stored| stored.standing.condition != report.standing.condition);

        let Sessions { by_device, unsaved } = &mut *self.0.lock();
        let (offline_at, sent) =
            (Instant::now() + if polls { BUSY.max(pause.min(10 * BUSY) * 3) } else { BUSY }, Vec::new());
        let new =
            || Session { report: Report::default(), snapshot: None, snapshot_at: None, holds: 0, offline_at, sent };
        let session = by_device.entry(device.to_owned()).or_insert_with(new);
        (session.report, session.offline_at) = (report, offline_at);
        let period = if is_watched || is_changed { Duration::ZERO } else { FIGURES };
        if let Some(health) = health.filter(|_| session.snapshot_at.is_none_or(|at| at.elapsed() >= period)) {
            session.snapshot = serde_json::to_vec(&Snapshot { at: now(), health }).ok();
            (session.snapshot_at, is_news) = (Some(Instant::now()), true);
        }
        if is_news {
            unsaved.insert(device.to_owned());
        }
    }

    pub fn set_unfit(&self, device: &str, unfit: Option<(u64, String)>) {
        let Sessions { by_device, unsaved } = &mut *self.0.lock();
        if let Some(session) = by_device.get_mut(device).filter(|session| session.report.standing.unfit != unfit) {
            session.report.standing.unfit = unfit;
            session.report.heard += 1;
            unsaved.insert(device.to_owned());
        }
    }

    /// Whether to send `what` now. A device calls again at once, so without this it would be sent in a tight loop.
    pub fn is_due(&self, device: &str, connection: u64, what: String) -> bool {
        let mut sessions = self.0.lock();
        let Some(Session { sent, .. }) = sessions.by_device.get_mut(device) else { return true };
        sent.retain(|(known, on, at)| at.elapsed() < REPEAT && (*known != what || *on == connection));
        let is_due = sent.iter().all(|(known, ..)| *known != what);
        sent.extend(is_due.then(|| (what, connection, Instant::now())));
        is_due
    }

    /// Keeps the device online for as long as the result lives. There is none if it holds too many heartbeats.
    pub fn hold<'a>(&'a self, device: &'a str) -> Option<Hold<'a>> {
        const MOST: u32 = 16;
        self.0.lock().by_device.get_mut(device).filter(|session| session.holds < MOST)?.holds += 1;
        Some(Hold { presence: self, device, is_answered: false })
    }

    /// Marks as offline who has not called, and as online whom another replica wrongly gave up.
    pub fn sweep(&self, state: &State, replica: &str) {
        let (Sessions { by_device, unsaved }, now) = (&mut *self.0.lock(), Instant::now());
        by_device.retain(|device, session| {
            let Some(stored) = state.reports.get(device) else { return state.devices.contains_key(device) };
            let is_gone = session.holds == 0 && session.offline_at < now;
            if is_gone && session.report.standing.replica.is_none() {
                return unsaved.contains(device);
            }
            if is_gone {
                session.report.standing.replica = None;
                unsaved.insert(device.clone());
            } else if session.holds > 0 && stored.standing.replica.is_none() {
                // The device's own word may be newer, and merely not saved yet.
                if stored.heard > session.report.heard {
                    session.report = Report { heard: stored.heard + 1, ..Report::clone(stored) };
                }
                session.report.standing.replica = Some(replica.to_owned());
                unsaved.insert(device.clone());
            }
            true
        });
    }
}

pub struct Hold<'a> {
    presence: &'a Presence,
    device: &'a str,
    pub is_answered: bool,
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        if let Some(session) = self.presence.0.lock().by_device.get_mut(self.device) {
            session.holds = session.holds.saturating_sub(1);
            session.offline_at = Instant::now() + if self.is_answered { BUSY } else { REDIAL };
        }
    }
}

/// Saves the news. A report never replaces a newer one, and only the replica that has a device declares it gone.
pub async fn save(fleet: &Fleet) -> Result<()> {
    let unsaved: Vec<_> = fleet.presence.0.lock().unsaved.drain().collect();
    for (index, devices) in unsaved.chunks(BATCH).enumerate() {
        let batch: Vec<_> = {
            let mut sessions = fleet.presence.0.lock();
            let take = |id: &String| {
                sessions.by_device.get_mut(id).map(|it| (id.clone(), it.report.clone(), it.snapshot.take()))
            };
            devices.iter().filter_map(take).collect()
        };
        let replica = fleet.replica.clone();
        let write = fleet.store.write(move |state, change| {
            for (id, report, snapshot) in batch.into_iter().filter(|(id, ..)| state.devices.contains_key(id)) {
                let stored = state.reports.get(&id);
                let is_own = stored.is_none_or(|it| it.standing.replica.as_ref().is_none_or(|owner| *owner == replica));
                let newer = stored.filter(|stored| stored.heard > report.heard);
                match (newer, &report.standing.replica) {
                    (_, None) if !is_own => {}
                    (None, _) => change.put(&id, &report),
                    (Some(newer), None) => {
                        let mut report = Report::clone(newer);
                        report.standing.replica = None;
                        change.put(&id, &report);
                    }
                    (Some(_), Some(_)) => {}
                }
                if let Some(snapshot) = snapshot {
                    change.put_blob(format!("health/{id}"), snapshot);
                }
            }
            Ok(())
        });
        write
            .await
            .inspect_err(|_| fleet.presence.0.lock().unsaved.extend(unsaved[index * BATCH..].iter().cloned()))?;
    }
    Ok(())
}
