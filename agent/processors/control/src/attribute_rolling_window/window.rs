//! Statistics of a queue of values. Nothing is ever subtracted, so rounding errors do not build up.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weir_api::{Result, State};

use crate::timeline::Millis;

/// Entries are stored in pages of so many, of which a batch rewrites only the last.
const PAGE: u64 = 32;
const PAGE_PREFIX: &str = "page.1/";

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Summary {
    pub count: u64,
    pub sum: f64,
    /// The sum of the squared distances from the mean.
    pub spread: f64,
    pub min: f64,
    pub max: f64,
}

impl Summary {
    pub fn mean(self) -> f64 {
        self.sum / self.count as f64
    }

    fn and(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let (count, gap) = (self.count + other.count, self.mean() - other.mean());
        let spread = self.spread + other.spread + gap * gap * self.count as f64 * other.count as f64 / count as f64;
        Self { count, sum: self.sum + other.sum, spread, min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

/// Values that leave the window together, with the time of the first.
pub type Entry = (Millis, Summary);

/// The entries are in three runs: the old ones, the recent ones, and the last, which may still grow.
#[derive(Default)]
pub struct Window {
    entries: VecDeque<Entry>,
    /// For each old entry, the oldest last: the summary of it and the old ones after it.
    old: Vec<Summary>,
    recent: Summary,
    /// The number of the first entry, of all that there ever were.
    first: u64,
    first_stored: u64,
    first_changed: Option<u64>,
}

impl Window {
    pub fn load(state: &State) -> Result<Self> {
        let mut window = Self::default();
        for key in state.keys().iter().filter(|key| key.starts_with(PAGE_PREFIX)) {
            let (first, entries): (u64, Vec<Entry>) = state.get(key)?.unwrap_or_default();
            if window.entries.is_empty() {
                (window.first, window.first_stored) = (first, first);
            }
            entries.into_iter().for_each(|entry| window.push(entry));
        }
        Ok(window)
    }

    pub fn store(&mut self, state: &State) {
        let key = |page: u64| format!("{PAGE_PREFIX}{page:016x}");
        (self.first_stored / PAGE..self.first / PAGE).for_each(|page| state.remove(&key(page)));
        self.first_stored = self.first;
        let Some(changed) = self.first_changed.take() else { return };
        let end = self.first + self.entries.len() as u64;
        for page in changed.max(self.first) / PAGE..end.div_ceil(PAGE) {
            let (from, to) = (self.first.max(page * PAGE), end.min((page + 1) * PAGE));
            let entries: Vec<_> =
                self.entries.range((from - self.first) as usize..(to - self.first) as usize).collect();
            state.set(&key(page), &(from, entries));
        }
    }

    pub fn entries(&self) -> &VecDeque<Entry> {
        &self.entries
    }

    pub fn add(&mut self, value: f64, now: Millis, joins_last: bool) {
        let single = Summary { count: 1, sum: value, spread: 0.0, min: value, max: value };
        match self.entries.back_mut().filter(|_| joins_last) {
            Some((_, last)) => *last = last.and(single),
            None => self.push((now, single)),
        }
        self.first_changed.get_or_insert(self.first + self.entries.len() as u64 - 1);
    }

    pub fn drop_oldest(&mut self) -> Option<Summary> {
        if self.old.is_empty() {
            let mut later = Summary::default();
            for (_, summary) in self.entries.iter().rev().skip(1) {
                later = summary.and(later);
                self.old.push(later);
            }
            self.recent = Summary::default();
        }
        self.old.pop();
        let (_, oldest) = self.entries.pop_front()?;
        self.first += 1;
        Some(oldest)
    }

    pub fn summary(&self) -> Summary {
        let last = self.entries.back().map(|&(_, last)| last).unwrap_or_default();
        self.old.last().copied().unwrap_or_default().and(self.recent).and(last)
    }

    fn push(&mut self, entry: Entry) {
        if let Some(&(_, last)) = self.entries.back() {
            self.recent = self.recent.and(last);
        }
        self.entries.push_back(entry);
    }
}

#[test]
fn agrees_with_a_plain_list_and_comes_back_from_its_state() {
    let (mut random, state) = (fastrand::Rng::with_seed(1), State::default());
    let (mut window, mut model) = (Window::default(), VecDeque::<Vec<f64>>::new());
    for step in 0..3000 {
        let (value, joins_last) = (1e9 + f64::from(random.i32(-50..50)), !model.is_empty() && random.bool());
        window.add(value, step, joins_last);
        model.extend((!joins_last).then(Vec::new));
        model.back_mut().unwrap().push(value);
        let most = if random.u8(..) == 0 { 1 } else { 70 };
        while model.len() > most {
            assert_eq!(window.drop_oldest().unwrap().count, model.pop_front().unwrap().len() as u64);
        }
        let (values, summary) = (model.iter().flatten(), window.summary());
        let spread: f64 = values.clone().map(|value| (value - summary.mean()).powi(2)).sum();
        assert_eq!((summary.count, summary.sum), (values.clone().count() as u64, values.clone().sum()));
        assert_eq!(Some(summary.min), values.copied().reduce(f64::min));
        assert!((summary.spread - spread).abs() < 0.01 + spread / 1e6);
        if random.u8(..10) == 0 {
            window.store(&state);
            window = Window::load(&state).unwrap();
            while window.entries.len() > model.len() {
                window.drop_oldest();
            }
            assert!(state.keys().len() <= 4);
        }
    }
}
