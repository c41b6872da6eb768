//! When to checkpoint, and what a checkpoint holds: the net change since the last one, cut between two commits.

use weir_api::host::Need;
use weir_store::Checkpoint;

use super::safety::{Covered, Mark, SAFE};
use super::thinning::Sample;
use super::{DEAD_LETTER_QUEUE, Kernel, NodeState};
use crate::clock::{Clock, Millis};
use crate::status::QueueKind;
use crate::stored::META_KEY;

/// A change is checkpointed within a second. From `EARLIEST` on, a moment with nothing in flight is looked for,
/// so that on a healthy link payload stays off the flash.
const EARLIEST: Millis = 800;
const LATEST: Millis = 950;
const LOOK_AGAIN: Millis = 25;
pub const ACKNOWLEDGE_WITHIN: Millis = 250;
/// How long a sender that can send no more waits for a delivery that may be about to finish.
const DELIVERY_GRACE: Millis = 25;
/// Held items beyond this leave memory once they are on disk.
const HELD_MEMORY: usize = 1024 * 1024;

pub struct Cut {
    pub checkpoint: Checkpoint,
    /// The kernel's index of each queue in `checkpoint`, apart from those of maps.
    queues: Vec<usize>,
    covered: Covered,
    changed_since: Option<Millis>,
    pub(super) sample: Option<Sample>,
}

impl Cut {
    pub fn has_dead_letters(&self) -> bool {
        self.queues.contains(&DEAD_LETTER_QUEUE)
    }
}

impl Kernel {
    pub fn has_changed(&self) -> bool {
        self.changed_since.is_some()
    }

    /// The time of the next checkpoint, or of the next look at whether one is due.
    pub fn checkpoint_due(&self, now: Millis) -> Option<Millis> {
        let since = self.changed_since?;
        if self.needed_to_stop.is_some_and(|mark| !self.is_safe(mark)) {
            return Some(0);
        }
        let is_in_flight = || self.queues.iter().any(|queue| queue.unsynced_waiting + queue.unsynced_leased > 0);
        let periodic = match since + EARLIEST {
            earliest if now >= earliest && is_in_flight() => (now + LOOK_AGAIN).min(since + LATEST),
            earliest => earliest,
        };
        let is_in_vain = self.nodes.iter().any(|node| self.waits_in_vain(node));
        let awaited = if is_in_vain { Some(0) } else { self.safety.checkpoint_due() };
        let affordable = match self.space.wear.pause(|| awaited.is_some() || is_in_flight()) {
            0 => 0,
            pause => self.running_time() + pause,
        };
        // A full window is written whatever the budget says: it fills its pages, and the flow stands still until then.
        let spills = self.nodes.iter().filter_map(|node| node.spill_at);
        spills.chain([periodic.min(awaited.unwrap_or(periodic)).max(affordable)]).min()
    }

    /// A source waits for `mark` to be safe.
    pub fn hasten(&mut self, node: usize, mark: Mark, need: Need, clock: Clock) {
        let by = match need {
            Need::Since(commit) => clock.at(commit) + ACKNOWLEDGE_WITHIN,
            Need::Now if self.is_flowing(node) => {
                self.nodes[node].urged = Some(mark);
                clock.now() + DELIVERY_GRACE
            }
            Need::Now => 0,
        };
        self.safety.need(mark, by);
    }

    /// Asks for a checkpoint by a time, and returns a mark that only a checkpoint from now on makes safe.
    pub fn ask_for_checkpoint(&mut self, by: Millis, now: Millis) -> Mark {
        let mark = self.safety.next_mark();
        self.safety.pin(mark);
        self.safety.need(mark, by);
        self.changed(now);
        mark
    }

    pub fn need_to_stop(&mut self, mark: Mark) {
        self.needed_to_stop = self.needed_to_stop.max(Some(mark).filter(|mark| *mark != SAFE));
    }

    pub fn cut(&mut self, now: Millis) -> Cut {
        let mut leased: Vec<_> = self.queues.iter().map(|_| Vec::new()).collect();
        for lease in self.nodes.iter_mut().flat_map(|node| &mut node.tasks).flat_map(|leases| leases.iter_mut()) {
            leased[lease.queue].push(&mut lease.slot);
        }
        let changes = self.queues.iter_mut().zip(leased).map(|(queue, leased)| queue.cut(leased));
        let (queues, mut changes): (_, Vec<_>) =
            changes.enumerate().filter_map(|(index, change)| Some((index, change?))).unzip();
        changes.extend(self.cut_maps());
        self.meta.running_time = now;
        self.save_dates(now);
        self.save_wear(now);
        let keys = std::mem::take(&mut self.changed_state).into_iter();
        let mut state: Vec<_> = keys.map(|key| (key.clone(), self.state.get(&key).cloned())).collect();
        state.push((META_KEY.to_owned(), Some(self.meta.encode())));
        let checkpoint = Checkpoint { queues: changes, state };
        Cut { checkpoint, queues, covered: self.safety.cut(), changed_since: self.changed_since.take(), sample: None }
    }

    /// The cut is on disk and synced.
    pub fn confirm(&mut self, cut: &Cut) {
        let mut held_memory = 0;
        for node in &mut self.nodes {
            node.spill_at = None;
            for lease in node.tasks.iter_mut().flat_map(|leases| leases.iter_mut()) {
                let (queue, slot) = (&mut self.queues[lease.queue], &mut lease.slot);
                let is_written = queue.being_written().contains(&slot.position);
                if is_written {
                    slot.make_safe(&mut self.safety);
                    queue.unsynced_leased -= slot.footprint;
                }
                if lease.is_held && slot.item.is_some() && (is_written || queue.is_synced(slot)) {
                    held_memory += slot.footprint;
                    // A hunt may have to dead-letter the one item that is held.
                    slot.item.take_if(|_| held_memory > HELD_MEMORY && node.hunt.is_none());
                }
            }
        }
        self.queues.iter_mut().for_each(|queue| queue.confirm_cut(&mut self.safety));
        cut.sample.iter().for_each(|sample| self.confirm_sample(sample));
        self.safety.synced(&cut.covered);
        self.checkpoints += 1;
        self.signals.safe.notify_waiters();
        self.signal_room();
    }

    /// The cut could not be written. The next one takes its place, less whatever is delivered meanwhile.
    pub fn undo(&mut self, mut cut: Cut) {
        self.undo_maps(&mut cut.checkpoint.queues);
        for (queue, change) in cut.queues.into_iter().zip(cut.checkpoint.queues) {
            self.queues[queue].undo_cut(change.removed);
        }
        self.changed_state.extend(cut.checkpoint.state.into_iter().map(|(key, _)| key).filter(|key| key != META_KEY));
        self.changed_since = cut.changed_since.or(self.changed_since);
    }

    /// Whether what a source has just committed is likely to be delivered in a moment.
    fn is_flowing(&self, node: usize) -> bool {
        let downstream = &self.nodes[node].wiring.downstream;
        !downstream.iter().any(|&queue| self.is_stalled(queue) || self.queues[queue].has_backlog())
    }

    /// Whether a sender waits for a delivery although all of its items rest with workers, as in a merge bin.
    fn waits_in_vain(&self, source: &NodeState) -> bool {
        let rests = |&queue: &usize| {
            let queue = &self.queues[queue];
            let tasks = &self.nodes[queue.spec.destination].tasks;
            queue.unsynced_waiting == 0 && tasks.iter().all(|leases| leases.len() == leases.held())
        };
        source.urged.is_some_and(|mark| !self.is_safe(mark)) && source.wiring.downstream.iter().all(rests)
    }

    /// Whether nothing is taking items from a queue.
    pub(super) fn is_stalled(&self, queue: usize) -> bool {
        let queue = &self.queues[queue];
        queue.kind != QueueKind::Connection || queue.is_shut || self.nodes[queue.spec.destination].fault.is_some()
    }
}
