//! The part of a queue that is only on disk, which thinning may renumber.

use std::ops::Range;

use rangemap::RangeSet;

use super::{Queue, Reading};

impl Queue {
    /// The positions of which nothing in memory knows: no slot, lease, penalty or page.
    pub fn resting(&self) -> RangeSet<u64> {
        let mut resting = self.on_disk.clone();
        if let Reading::Done(page) = &self.reading {
            let first = page.positions.first().into_iter().chain(page.lost.first().map(|lost| &lost.start)).min();
            first.zip(page.end()).into_iter().for_each(|(&first, end)| resting.remove(first..end));
        }
        resting
    }

    pub fn has_removals(&self) -> bool {
        !self.removed.is_empty()
    }

    /// The store has replaced the resting items of `span` with `kept` of them, at its start.
    pub fn thinned(&mut self, span: Range<u64>, kept: u64, dropped: u64) {
        self.on_disk.remove(span.clone());
        self.on_disk.extend((kept > 0).then_some(span.start..span.start + kept));
        self.bytes -= self.bytes / self.items * dropped;
        self.items -= dropped;
        self.items_out += dropped;
    }
}
