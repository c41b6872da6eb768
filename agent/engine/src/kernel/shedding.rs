//! Making room near the quota, in the queues whose flow allows it.
//!
//! Only stored items are dropped, and the checkpoint that removes them has the ledger that counts them.

use std::cmp::Reverse;
use std::ops::Range;

use rangemap::RangeSet;
use weir_store::QueueInfo;

use super::Kernel;
use super::checkpoint::Cut;
use super::thinning::{Density, Sample, Thinning};
use crate::clock::Millis;
use crate::plan::AtQuota;
use crate::status::QueueKind;

pub const DROPPED_OLDEST: &str = "oldest at quota";
pub const THINNED_OUT: &str = "thinned at quota";

pub enum Shedding {
    /// The next checkpoint frees their room.
    Dropped,
    /// Take its sample and [cut](Kernel::cut_with) with that, with no read for the queue in between.
    Thin(Thinning),
}

impl Kernel {
    pub fn must_shed(&self) -> bool {
        self.space.is_filled_to(90) && (0..self.queues.len()).any(|queue| self.at_quota(queue) != AtQuota::Hold)
    }

    /// One step, in the largest queue that has something to give.
    pub fn shed(&mut self, mut stored: Vec<QueueInfo>, now: Millis) -> Option<Shedding> {
        let step = (self.space.quota / 32).clamp(1, 4 << 20);
        stored.sort_by_key(|info| Reverse(info.disk_bytes));
        // A smaller queue is not what fills the store, and may be flowing well.
        stored.iter().take_while(|info| info.disk_bytes >= step).find_map(|info| {
            let queue = self.queues.iter().position(|queue| queue.spec.id == info.name)?;
            let items = u128::from(count(info.live.iter().cloned())) * u128::from(step) / u128::from(info.disk_bytes);
            let items = (items as u64).max(1);
            match self.at_quota(queue) {
                AtQuota::Hold => None,
                AtQuota::DropOldest => self.drop_oldest(queue, info, items, now),
                // The tools remember positions from one call to the next.
                AtQuota::ThinOut if self.operators > 0 => None,
                AtQuota::ThinOut => {
                    let density = self.get_state(&density_key(&info.name)).unwrap_or_default();
                    Thinning::plan(queue, info, self.queues[queue].resting(), density, items).map(Shedding::Thin)
                }
            }
        })
    }

    /// A cut that also thins a queue. Memory learns of that only once it is confirmed.
    pub fn cut_with(&mut self, mut sample: Sample, now: Millis) -> Cut {
        self.changed(now);
        let ledger = self.meta.ledger.clone();
        self.count_sample(&sample);
        let mut cut = self.cut(now);
        self.meta.ledger = ledger;
        cut.checkpoint.state.push((density_key(&sample.change.queue), Some(encode(sample.density))));
        cut.checkpoint.queues.push(std::mem::take(&mut sample.change));
        cut.sample = Some(sample);
        cut
    }

    pub(super) fn confirm_sample(&mut self, sample: &Sample) {
        self.count_sample(sample);
        let queue = &mut self.queues[sample.queue];
        queue.thinned(sample.span.clone(), sample.kept, sample.dropped + sample.damaged);
        self.state.insert(density_key(&queue.spec.id), encode(sample.density));
        self.report_shedding(sample.queue, "is thinned out", self.running_time());
    }

    fn count_sample(&mut self, sample: &Sample) {
        let causes = [(THINNED_OUT, sample.dropped), ("damaged", sample.damaged)];
        causes.into_iter().filter(|(_, items)| *items > 0).for_each(|(cause, items)| self.count_dropped(cause, items));
    }

    fn drop_oldest(&mut self, queue: usize, info: &QueueInfo, items: u64, now: Millis) -> Option<Shedding> {
        let (mut oldest, mut wanted) = (RangeSet::new(), items);
        // Those that a processor has do not go, so that many more are named.
        wanted += self.queues[queue].leased_items;
        for range in &info.live {
            let taken = wanted.min(range.end - range.start);
            oldest.extend((taken > 0).then_some(range.start..range.start + taken));
            wanted -= taken;
        }
        if self.discard(&info.name, &oldest, DROPPED_OLDEST, now).items > 0 {
            self.report_shedding(queue, "drops its oldest items", now);
        }
        // If they were all delivered already, a checkpoint frees their room just as well.
        self.queues[queue].has_removals().then_some(Shedding::Dropped)
    }

    fn at_quota(&self, queue: usize) -> AtQuota {
        let queue = &self.queues[queue];
        if queue.kind == QueueKind::Connection { queue.spec.keeping.at_quota } else { AtQuota::Hold }
    }

    fn report_shedding(&mut self, queue: usize, deed: &str, now: Millis) {
        let message = format!("the store is near its quota, so `{}` {deed}", self.queues[queue].spec.name);
        self.faults.report("store", &message, now);
    }
}

pub fn count(ranges: impl Iterator<Item = Range<u64>>) -> u64 {
    ranges.map(|range| range.end - range.start).sum()
}

fn density_key(queue: &str) -> String {
    format!("thinned/{queue}")
}

fn encode(density: Density) -> Vec<u8> {
    postcard::to_stdvec(&density).expect("writing to memory succeeds")
}
