//! What the store has written to the flash lately, and how that compares with the flow's budget.
//!
//! Writing runs up a debt, and running time pays it off at the budget's rate. The account is saved only with checkpoints
//! that come anyway.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Kernel;
use crate::clock::Millis;
use crate::status::{FlashState, FlashStatus};

const ACCOUNT_KEY: &str = "flash";
const HISTORY_KEY: &str = "flash/hours";
const HOUR: Millis = 3_600_000;
const DAY: Millis = 24 * HOUR;
/// No checkpoint can count itself or the snapshot of a stop, so the next start does.
const LAST_WRITES: u64 = 60 * 1024;
/// The pause between checkpoints grows to this as the debt goes from a quarter of the budget to three quarters.
const LONGEST_PAUSE: Millis = 30_000;
/// With the budget spent and nothing at risk, a checkpoint only records deliveries.
const DRAINING_PAUSE: Millis = 300_000;
/// Held sources go on when this much of the debt is paid off, so that they do not stop again at once.
const RESPITE: Millis = 300_000;

#[derive(Default, Serialize, Deserialize)]
struct Account {
    total: u64,
    debt: u64,
    debt_at: Millis,
}

#[derive(Default, Serialize, Deserialize)]
struct History {
    since: Millis,
    /// For each recent hour with writes, the total before them.
    hours: VecDeque<(u64, u64)>,
}

#[derive(Default)]
pub struct Wear {
    account: Account,
    history: History,
    budget: Option<u64>,
    /// The store's count when it was last seen.
    seen: u64,
    pause: Millis,
    is_spent: bool,
}

impl Wear {
    pub(super) fn configure(&mut self, budget: Option<u64>) {
        self.budget = budget;
        self.account.debt = self.account.debt.min(budget.unwrap_or(0).saturating_mul(2));
        self.review(self.account.debt_at);
    }

    /// `written` is the store's count since it was opened.
    pub(super) fn record(&mut self, written: u64, now: Millis) {
        let bytes = written.saturating_sub(std::mem::replace(&mut self.seen, written));
        if bytes > 0 {
            self.add(bytes, now);
        }
        self.review(now);
    }

    pub(super) fn is_spent(&self) -> bool {
        self.is_spent
    }

    pub(super) fn is_saving(&self) -> bool {
        self.pause > 0
    }

    /// The least time from one checkpoint to the next.
    pub(super) fn pause(&self, is_anything_at_risk: impl FnOnce() -> bool) -> Millis {
        if self.is_spent && !is_anything_at_risk() { DRAINING_PAUSE } else { self.pause }
    }

    /// When held sources may go on, if nothing more is written.
    pub fn relief_at(&self) -> Option<Millis> {
        let budget = self.budget.filter(|_| self.is_spent)?;
        let excess = self.account.debt.saturating_sub(budget - scale(budget, RESPITE, DAY));
        Some(self.account.debt_at + scale(excess, DAY, budget) + 1)
    }

    pub(super) fn status(&self, now: Millis) -> FlashStatus {
        let first_hour = (now / HOUR).saturating_sub(24);
        let before = self.history.hours.iter().find(|(hour, _)| *hour >= first_hour);
        let recent_bytes = before.map_or(0, |(_, total)| self.account.total - total);
        let recent_millis = now.saturating_sub(self.history.since.max(first_hour * HOUR));
        FlashStatus {
            total_bytes: self.account.total,
            recent_bytes,
            recent_millis,
            bytes_per_day: (recent_millis >= HOUR).then(|| scale(recent_bytes, DAY, recent_millis)),
            budget_bytes: self.budget,
            state: match self.is_spent {
                true => FlashState::Spent,
                false if self.pause_at(now) > 0 => FlashState::Saving,
                false => FlashState::Normal,
            },
        }
    }

    fn add(&mut self, bytes: u64, now: Millis) {
        let (hours, hour) = (&mut self.history.hours, now / HOUR);
        if hours.back().is_none_or(|(last, _)| *last < hour) {
            hours.retain(|(other, _)| other + 24 >= hour);
            hours.push_back((hour, self.account.total));
        }
        self.account.total += bytes;
        if let Some(budget) = self.budget {
            // One huge item must not hold the sources for days.
            (self.account.debt, self.account.debt_at) = ((self.debt(now) + bytes).min(budget.saturating_mul(2)), now);
        }
    }

    fn debt(&self, now: Millis) -> u64 {
        let paid = scale(self.budget.unwrap_or(0), now.saturating_sub(self.account.debt_at), DAY);
        self.account.debt.saturating_sub(paid)
    }

    fn pause_at(&self, now: Millis) -> Millis {
        let pause = |budget: u64| scale(self.debt(now).saturating_sub(budget / 4), LONGEST_PAUSE, budget.div_ceil(2));
        self.budget.map_or(0, pause).min(LONGEST_PAUSE)
    }

    fn review(&mut self, now: Millis) {
        self.pause = self.pause_at(now);
        self.is_spent = self.budget.is_some_and(|budget| self.debt(now) >= budget)
            || self.relief_at().is_some_and(|relief| now < relief && self.account.debt > 0);
    }
}

impl Kernel {
    pub(super) fn recover_wear(&mut self) {
        let (now, account) = (self.running_time(), self.get_state::<Account>(ACCOUNT_KEY));
        let history = self.get_state(HISTORY_KEY).unwrap_or(History { since: now, hours: VecDeque::new() });
        let wear = &mut self.space.wear;
        wear.history = history;
        if let Some(account) = account {
            wear.account = Account { debt: account.debt + LAST_WRITES, ..account };
            wear.add(LAST_WRITES, now);
        }
    }

    pub(super) fn save_wear(&mut self, now: Millis) {
        let wear = std::mem::take(&mut self.space.wear);
        self.put_state(ACCOUNT_KEY, &wear.account, now);
        self.put_state(HISTORY_KEY, &wear.history, now);
        self.space.wear = wear;
    }
}

fn scale(value: u64, times: u64, over: u64) -> u64 {
    (u128::from(value) * u128::from(times) / u128::from(over)).try_into().unwrap_or(u64::MAX)
}
