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
    /// Acknowledgements that wait, and when each forces a checkpoint.
    waiting: Vec<(Mark, Millis)>,
}

/// What a checkpoint makes safe.
pub struct Covered {
    next: Mark,
    pins: usize,
}

impl Safety {
    pub fn new() -> Self {
        Self { oldest: 0, holders: VecDeque::new(), synced: 0, pinned: Vec::new(), waiting: Vec::new() }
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
        let unsafe_from = self.oldest.max(self.synced);
        self.waiting.retain(|&(other, _)| other >= unsafe_from);
        if mark != SAFE && !self.waiting.iter().any(|&(other, due)| other >= mark && due <= by) {
            self.waiting.push((mark, by));
        }
    }

    pub fn checkpoint_due(&self) -> Option<Millis> {
        self.waiting.iter().filter(|&&(mark, _)| !self.is_safe(mark)).map(|&(_, due)| due).min()
    }
}
