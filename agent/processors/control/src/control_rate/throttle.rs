//! What has passed within the last period.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::timeline::Millis;

/// Items that pass within this part of the period are counted together, until the last of them expires.
const SLICES: u64 = 32;

/// Bytes, and items or the sum of their attributes.
pub type Amounts = [u64; 2];

#[derive(Clone, Copy)]
pub struct Limit {
    pub most: Amounts,
    pub period: Millis,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Throttle {
    slices: VecDeque<Slice>,
    sum: Amounts,
}

#[derive(Serialize, Deserialize)]
struct Slice {
    opened: Millis,
    /// It counts for a period from then. That is later than its last item if that one overshot.
    counts_from: Millis,
    amounts: Amounts,
}

impl Throttle {
    /// When it may be open again, or `None` if it is open.
    pub fn closed_until(&mut self, limit: Limit, now: Millis) -> Option<Millis> {
        while let Some(old) = self.slices.pop_front_if(|slice| slice.counts_from + limit.period <= now) {
            self.sum = [0, 1].map(|at| self.sum[at].saturating_sub(old.amounts[at]));
        }
        let is_spent = self.sum[0] >= limit.most[0] || self.sum[1] >= limit.most[1];
        self.slices.front().filter(|_| is_spent).map(|oldest| oldest.counts_from + limit.period)
    }

    pub fn add(&mut self, amounts: Amounts, limit: Limit, now: Millis) {
        self.sum = [0, 1].map(|at| self.sum[at].saturating_add(amounts[at]));
        // What an item has beyond the limit is paid for with time.
        let debt = |at: usize| match self.sum[at].saturating_sub(limit.most[at]) {
            0 => 0,
            over => ((limit.period as f64 * over as f64 / limit.most[at] as f64).ceil() as u64).min(1 << 50),
        };
        let counts_from = now + debt(0).max(debt(1));
        match self.slices.back_mut().filter(|last| now <= last.opened + limit.period / SLICES) {
            Some(last) => {
                last.counts_from = last.counts_from.max(counts_from);
                last.amounts = [0, 1].map(|at| last.amounts[at].saturating_add(amounts[at]));
            }
            None => self.slices.push_back(Slice { opened: now, counts_from, amounts }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.slices.is_empty()
    }

    pub fn latest(&self) -> Millis {
        self.slices.back().map_or(0, |last| last.opened)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times at which a sender that never runs dry gets its items through.
    fn passes(limit: Limit, mut next: impl FnMut() -> Amounts, count: usize) -> Vec<Millis> {
        let (mut throttle, mut now) = (Throttle::default(), 0);
        let pass = |_| {
            while let Some(until) = throttle.closed_until(limit, now) {
                now = until;
            }
            throttle.add(next(), limit, now);
            now
        };
        (0..count).map(pass).collect()
    }

    #[test]
    fn no_period_has_more_items_than_the_limit() {
        let (mut random, limit) = (fastrand::Rng::with_seed(7), Limit { most: [u64::MAX, 20], period: 1000 });
        let (mut throttle, mut now, mut passed) = (Throttle::default(), 0, Vec::new());
        for _ in 0..20_000 {
            now += random.u64(..20);
            if throttle.closed_until(limit, now).is_none() {
                throttle.add([0, 1], limit, now);
                passed.push(now);
            }
        }
        assert!(passed.windows(21).all(|run| run[20] - run[0] >= 1000));
        assert!(passed.len() as u64 > now / 1000 * 19);
    }

    #[test]
    fn large_items_keep_the_average() {
        let limit = Limit { most: [1000, u64::MAX], period: 1000 };
        assert_eq!(passes(limit, || [10_000, 1], 3), [0, 10_000, 20_000]);
        assert_eq!(passes(limit, || [600, 1], 101)[100], 60_000);
    }
}
