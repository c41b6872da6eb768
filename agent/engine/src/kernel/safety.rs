//! Which of the sources' commits are safe to acknowledge.
//!
//! Each commit gets the next mark. An item that is not yet in a synced checkpoint holds the mark of the commit
//! that it came from; a child or a merge holds the oldest mark among its parents. A commit is safe when no item
//! holds its mark or an older one, or when a checkpoint taken after it is synced.

use std::collections::VecDeque;

use crate::clock::Millis;

pub type Mark = u64;

/// Held by an item that would survive a crash, itself or through its parents.
pub const SAFE: Mark = Mark::MAX;

pub struct Safety {
    /// The oldest mark that is held, or the next to be given out.
    oldest: Mark,
    holders: VecDeque<u32>,
    /// Marks below this were committed before the last synced checkpoint.
    synced: Mark,
    /// Marks that a change of state holds until the next checkpoint.
    pinned: Vec<Mark>,
    /// Acknowledgements that wait, and when each forces a checkpoint. Marks and times both ascend, since a mark
    /// that is due no sooner than a later one is covered by it.
    waiting: VecDeque<(Mark, Millis)>,
}

/// What a checkpoint makes safe.
pub struct Covered {
    next: Mark,
    pins: usize,
}

impl Safety {
    pub fn new() -> Self {
        Self { oldest: 0, holders: VecDeque::new(), synced: 0, pinned: Vec::new(), waiting: VecDeque::new() }
    }

    pub fn next_mark(&mut self) -> Mark {
        self.holders.push_back(0);
        self.oldest + self.holders.len() as Mark - 1
    }

    #[inline]
    pub fn hold(&mut self, mark: Mark) {
        if mark != SAFE {
            self.holders[(mark - self.oldest) as usize] += 1;
        }
    }

    #[inline]
    pub fn release(&mut self, mark: Mark) {
        if mark != SAFE {
            self.holders[(mark - self.oldest) as usize] -= 1;
        }
    }

    pub fn pin(&mut self, mark: Mark) {
        self.hold(mark);
        self.pinned.push(mark);
    }

    /// Forgets the marks that nothing holds, and says whether there were any. Call it only between commits,
    /// since within one an item lets go of its mark before its successor takes it.
    pub fn advance(&mut self) -> bool {
        let free = self.holders.iter().take_while(|&&holders| holders == 0).count();
        self.holders.drain(..free);
        self.oldest += free as Mark;
        free > 0
    }

    pub fn is_safe(&self, mark: Mark) -> bool {
        mark < self.oldest.max(self.synced)
    }

    pub fn cut(&self) -> Covered {
        Covered { next: self.oldest + self.holders.len() as Mark, pins: self.pinned.len() }
    }

    pub fn synced(&mut self, covered: &Covered) {
        self.synced = covered.next;
        for mark in self.pinned.drain(..covered.pins).collect::<Vec<_>>() {
            self.release(mark);
        }
        self.advance();
    }

    pub fn need(&mut self, mark: Mark, by: Millis) {
        self.waiting.drain(..self.safe_waiters());
        let later = self.waiting.partition_point(|&(other, _)| other < mark);
        if mark != SAFE && self.waiting.get(later).is_none_or(|&(_, due)| due > by) {
            let covered = self.waiting.partition_point(|&(_, due)| due < by);
            self.waiting.drain(covered..self.waiting.partition_point(|&(other, _)| other <= mark));
            self.waiting.insert(covered, (mark, by));
        }
    }

    pub fn checkpoint_due(&self) -> Option<Millis> {
        self.waiting.get(self.safe_waiters()).map(|&(_, due)| due)
    }

    fn safe_waiters(&self) -> usize {
        self.waiting.partition_point(|&(mark, _)| self.is_safe(mark))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_is_due_at_the_earliest_time_that_an_unsafe_mark_asked_for() {
        for seed in 0..200 {
            let (mut rng, mut safety, mut needs) = (fastrand::Rng::with_seed(seed), Safety::new(), Vec::new());
            for now in 0..100 {
                if rng.u8(..8) == 0 {
                    safety.synced = rng.u64(safety.synced..=now);
                }
                let (mark, by) = (rng.u64(now.saturating_sub(9)..=now), now + rng.u64(..20));
                safety.need(mark, by);
                needs.push((mark, by));
                let earliest = needs.iter().filter(|&&(mark, _)| !safety.is_safe(mark)).map(|&(_, by)| by).min();
                assert_eq!(safety.checkpoint_due(), earliest, "seed {seed}");
            }
        }
    }
}
