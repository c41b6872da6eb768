//! The items that wait, by signal, and which signals are to be looked at.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Instant;

use weir_api::prelude::*;

use super::Wait;
use crate::signal::{Signal, Terms};

/// The most signals, items and bytes of one round.
const ROUND: usize = 256;
const ROUND_BYTES: usize = 1 << 20;

pub struct Waiter {
    pub held: Held,
    pub terms: Terms,
    /// The memory that its content needs.
    pub size: usize,
    pub start: u64,
    pub expires: Instant,
    /// When it goes to `wait`.
    pub moves_on: Option<Instant>,
}

pub struct Leaver {
    pub held: Held,
    pub route: Result<Route>,
    pub start: u64,
    /// As it was before the round.
    pub signal: Option<Rc<Signal>>,
}

#[derive(Default)]
pub struct Round {
    pub leavers: Vec<Leaver>,
    pub debts: Vec<(String, Vec<Terms>)>,
    bytes: usize,
}

impl Round {
    fn is_full(&self) -> bool {
        self.leavers.len() >= ROUND || self.bytes >= ROUND_BYTES
    }
}

struct Line {
    waiters: Vec<Waiter>,
    /// When to look again. `None` while it is in `due`.
    rests_until: Option<Instant>,
}

#[derive(Default)]
pub struct Lines {
    by_id: BTreeMap<String, Line>,
    due: VecDeque<String>,
    /// No line rests for less.
    deadline: Option<Instant>,
}

impl Lines {
    pub fn join(&mut self, id: String, waiter: Waiter) {
        let new = || Line { waiters: Vec::with_capacity(1), rests_until: Some(waiter.expires) };
        let line = self.by_id.entry(id.clone()).or_insert_with(new);
        line.waiters.push(waiter);
        self.due.extend(line.rests_until.take().map(|_| id));
    }

    /// Makes the lines due that have rested enough, or all.
    pub fn wake(&mut self, all: bool) {
        let now = Instant::now();
        if all || self.deadline.is_some_and(|deadline| deadline <= now) {
            for (id, line) in &mut self.by_id {
                self.due.extend(line.rests_until.take_if(|until| all || *until <= now).map(|_| id.clone()));
            }
            self.deadline = self.by_id.values().filter_map(|line| line.rests_until).min();
        }
    }

    pub fn has_work(&self) -> bool {
        !self.due.is_empty()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline.filter(|_| !self.by_id.is_empty())
    }

    pub fn next_ids(&self) -> Vec<String> {
        self.due.iter().take(ROUND).cloned().collect()
    }

    /// Decides by the entries of [`next_ids`](Self::next_ids). `poll` is when to look again without a reason.
    pub fn look(&mut self, entries: Vec<Option<Vec<u8>>>, poll: Option<Duration>) -> Round {
        let (mut round, now) = (Round::default(), Instant::now());
        for entry in entries {
            let Some(id) = self.due.pop_front_if(|_| !round.is_full()) else { break };
            let line = self.by_id.get_mut(&id).expect("a line that is due exists");
            let releases = line.look(entry.as_deref(), now, &mut round);
            round.debts.extend((!releases.is_empty()).then(|| (id.clone(), releases)));
            let times = line.waiters.iter().flat_map(|waiter| [Some(waiter.expires), waiter.moves_on]);
            if line.waiters.is_empty() {
                self.by_id.remove(&id);
            } else if round.is_full() {
                self.due.push_back(id);
            } else {
                line.rests_until = times.chain([poll.map(|period| now + period)]).flatten().min();
                self.deadline = self.deadline.into_iter().chain(line.rests_until).min();
            }
        }
        round
    }
}

impl Line {
    /// Returns the releases that use up the signal.
    fn look(&mut self, entry: Option<&[u8]>, now: Instant, round: &mut Round) -> Vec<Terms> {
        let parsed = entry.map(Signal::parse).transpose();
        let mut signal = parsed.clone().ok().flatten();
        let (before, mut releases) = (signal.clone().map(Rc::new), Vec::new());
        self.waiters.retain(|waiter| {
            let route = match &parsed {
                _ if round.is_full() => return true,
                Err(error) => Err(error.clone()),
                // A signal that came during an outage or a stop still counts.
                _ if signal.as_mut().is_some_and(|signal| signal.release(&waiter.terms)) => {
                    releases.extend((waiter.terms.releases > 0).then(|| waiter.terms.clone()));
                    Ok(Wait::SUCCESS)
                }
                _ if waiter.expires <= now => Ok(Wait::EXPIRED),
                _ if waiter.moves_on.is_some_and(|time| time <= now) => Ok(Wait::WAIT),
                _ => return true,
            };
            round.bytes += waiter.size;
            round.leavers.push(Leaver { held: waiter.held, route, start: waiter.start, signal: before.clone() });
            false
        });
        releases
    }
}
