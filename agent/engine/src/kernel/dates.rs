//! Correcting the dates that were taken before the clock was set.
//!
//! Between steps, the wall clock is running time plus a constant offset. An item has both its date and the running time
//! of its birth, so their difference tells which offset it was dated with. Correcting it twice therefore does no harm,
//! and nothing stored is rewritten.

use serde::{Deserialize, Serialize};
use weir_api::Item;
use weir_api::host::Origin;

use super::{Kernel, TaskId};
use crate::clock::{self, Millis, Reading};

const KEY: &str = "clock";
/// A smaller change of the offset is not noticed.
const STEP: u64 = 2000;
/// A crystal may drift by this part of the uptime. A step that makes up for that says little about older dates.
const DRIFT: u64 = 5000;
const MOST_SPANS: usize = 256;
const MOST_OFFSETS: usize = 16;

/// Running time without a step, a suspension or a restart.
#[derive(Serialize, Deserialize)]
struct Span {
    /// When the first span of its boot began.
    boot_from: Millis,
    from: Millis,
    to: Millis,
    /// Uptime less running time. Only a span of the present boot has it, and can still be corrected.
    lead: Option<i64>,
    /// Each that its items were ever dated with. The last is the one believed.
    offsets: Vec<i64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Dates {
    boot: u64,
    /// The date of that boot, by the latest reading.
    booted: i64,
    is_set: bool,
    spans: Vec<Span>,
    #[serde(skip)]
    offset: Option<i64>,
    #[serde(skip)]
    is_unsaved: bool,
    /// Nothing born later needs correcting.
    #[serde(skip)]
    wrong_until: Option<Millis>,
    /// How long the agent had run when the wait for the clock was last reviewed.
    #[serde(skip)]
    waited: Millis,
}

impl Dates {
    /// Whether the kernel should be given a [`Reading`].
    #[inline]
    pub fn has_moved(&self, wall: u64, now: Millis) -> bool {
        self.offset.is_none_or(|offset| offset.abs_diff(difference(wall, now)) >= STEP)
    }

    #[inline]
    pub fn corrected(&self, origin: Origin, born: Millis) -> Option<Origin> {
        self.wrong_until.filter(|until| born <= *until)?;
        let dated_with = difference(origin.entered, born);
        let spans = self.spans[self.spans.partition_point(|span| span.to < born)..].iter();
        let offsets = spans
            .take_while(|span| span.from <= born)
            .flat_map(|span| span.offsets.iter().map(move |&offset| (span, offset)));
        let (span, offset) = offsets.min_by_key(|(_, offset)| offset.abs_diff(dated_with))?;
        let shift = span.offsets.last()? - offset;
        // An imported item was dated elsewhere.
        if shift == 0 || offset.abs_diff(dated_with) > STEP {
            return None;
        }
        let entered = origin.entered.saturating_add_signed(shift);
        // An ancestor may be of an earlier boot, with another clock.
        let dated_since = span.boot_from.saturating_add_signed(offset).saturating_sub(STEP);
        let is_alike = (dated_since..=origin.entered).contains(&origin.lineage);
        let lineage = if is_alike { origin.lineage.saturating_add_signed(shift) } else { origin.lineage };
        Some(Origin { entered, lineage, ..origin })
    }

    pub fn correct(&self, item: &mut Item, born: Millis) {
        let origin = Origin { id: item.id(), entered: item.entry_date(), lineage: item.lineage_start() };
        if let Some(origin) = self.corrected(origin, born) {
            item.redate(origin);
        }
    }

    /// Returns the step, if the clock was set.
    fn observe(&mut self, reading: Reading, now: Millis) -> Option<i64> {
        let booted = difference(reading.wall, reading.uptime);
        let step = booted - std::mem::replace(&mut self.booted, booted);
        let is_same_boot = std::mem::replace(&mut self.boot, reading.boot) == reading.boot;
        let is_step = is_same_boot
            && step.unsigned_abs() >= STEP.max(reading.uptime / DRIFT)
            && reading.wall >= clock::EARLIEST_PLAUSIBLE;
        self.is_set = is_step || (self.is_set && is_same_boot);
        for span in &mut self.spans {
            span.to = span.to.min(now);
            span.lead = span.lead.filter(|_| is_same_boot);
            let offset = span.lead.filter(|_| is_step).map(|lead| booted + lead);
            span.offsets.extend(offset.filter(|it| span.offsets.last().is_some_and(|last| last.abs_diff(*it) >= STEP)));
            if span.offsets.len() > MOST_OFFSETS {
                span.offsets.remove(1);
            }
        }
        self.spans.retain(|span| span.lead.is_some() || span.offsets.len() > 1);
        self.spans.drain(..self.spans.len().saturating_sub(MOST_SPANS));
        let (offset, lead) = (difference(reading.wall, now), Some(difference(reading.uptime, now)));
        let boot_from = self.spans.last().filter(|span| span.lead.is_some()).map_or(now, |span| span.boot_from);
        self.spans.push(Span { boot_from, from: now, to: Millis::MAX, lead, offsets: vec![offset] });
        (self.offset, self.is_unsaved) = (Some(offset), true);
        self.find_last_correction();
        is_step.then_some(step)
    }

    fn find_last_correction(&mut self) {
        self.wrong_until = self.spans.iter().rfind(|span| span.offsets.len() > 1).map(|span| span.to);
    }
}

impl Kernel {
    /// Call it at the start, and whenever the clock [has moved](Dates::has_moved).
    pub fn observe_clock(&mut self, reading: Reading, now: Millis) {
        let has_items = self.queues.iter().any(|queue| queue.items > 0);
        if !has_items {
            self.dates.spans.clear();
        }
        let Some(step) = self.dates.observe(reading, now) else { return };
        self.signal_room();
        if has_items {
            log::info!(target: "agent", "the clock was set by {:+} s, and so are the dates of queued items", step / 1000);
            self.changed(now);
        }
    }

    /// Whether a processor waits for the clock to be set.
    pub(super) fn awaits_clock(&self, inputs: &[usize]) -> bool {
        let patience = |&queue: &usize| self.queues[queue].spec.keeping.await_clock.map(clock::millis);
        !self.dates.is_set && inputs.iter().filter_map(patience).any(|patience| self.dates.waited < patience)
    }

    /// Ends the waits that are over, and says whether items still wait.
    pub fn review_clock(&mut self, is_synchronised: impl FnOnce() -> bool, now: Millis) -> bool {
        if !self.nodes.iter().any(|node| self.awaits_clock(&node.wiring.inputs)) {
            return false;
        }
        (self.dates.is_set, self.dates.waited) = (is_synchronised(), now.saturating_sub(self.started));
        self.signal_room();
        let has_items = |inputs: &[usize]| inputs.iter().any(|&queue| self.queues[queue].items > 0);
        self.nodes.iter().any(|node| self.awaits_clock(&node.wiring.inputs) && has_items(&node.wiring.inputs))
    }

    /// For items that a task has leased.
    #[inline]
    pub fn correct_dates(&self, id: TaskId, items: &mut [Item]) {
        if self.dates.wrong_until.is_some() {
            for item in items {
                if let Some(lease) = self.nodes[id.node].tasks[id.task].get(item.ticket()) {
                    self.dates.correct(item, lease.slot.born);
                }
            }
        }
    }

    pub(super) fn recover_dates(&mut self) {
        self.dates = self.get_state(KEY).unwrap_or_default();
        self.dates.find_last_correction();
    }

    pub(super) fn save_dates(&mut self, now: Millis) {
        if std::mem::take(&mut self.dates.is_unsaved) {
            let dates = std::mem::take(&mut self.dates);
            self.put_state(KEY, &dates, now);
            self.dates = dates;
        }
    }
}

fn difference(one: u64, other: u64) -> i64 {
    one.wrapping_sub(other).cast_signed()
}
