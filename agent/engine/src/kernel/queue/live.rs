//! Live items before the backlog.
//!
//! One position divides a queue: from `live_from` on its items are live, and stay in memory. It only moves forward, so
//! what stops being live joins the end of the backlog, and each part leaves in order.

use super::{Queue, Slot};
use crate::plan::Order;

/// The `live_from` of a queue in order of arrival.
pub const NEVER: u64 = u64::MAX;
/// If more live items than this wait, the oldest join the backlog.
const LIVE_MEMORY: usize = 512 * 1024;
/// Besides all the room that live items leave, the backlog gets one turn in this many.
const BACKLOG_TURN: usize = 8;
/// On a link too slow for even the live items, each that leaves makes a gap in the backlog, and gaps take memory.
const MOST_GAPS: usize = 4096;

impl Queue {
    /// All that is queued now is backlog.
    pub fn fall_behind(&mut self) {
        self.live_from = if self.spec.order == Order::LiveFirst { self.next } else { NEVER };
    }

    #[inline]
    pub(super) fn has_live(&self) -> bool {
        self.waiting.back().is_some_and(|slot| slot.position >= self.live_from)
    }

    /// Where in the window the live items start, if it is their turn.
    #[inline]
    pub(super) fn live_turn(&mut self) -> Option<usize> {
        if !self.has_live() {
            return None;
        }
        self.live_turns = (self.live_turns + 1) % BACKLOG_TURN;
        let yields = self.live_turns == 0 && self.has_head();
        (!yields).then(|| self.waiting.partition_point(|slot| slot.position < self.live_from))
    }

    pub(super) fn limit_gaps(&mut self) {
        if self.live_from != NEVER && self.on_disk.len() > MOST_GAPS {
            self.fall_behind();
        }
    }

    /// Call it with the window in order.
    pub(super) fn limit_live_memory(&mut self) {
        let (live, mut memory) = (self.waiting.iter().rev().take_while(|slot| slot.position >= self.live_from), 0);
        let mut excess = live.skip_while(|slot| {
            let fits = memory < LIVE_MEMORY;
            memory += slot.footprint;
            fits
        });
        if let Some(newest) = excess.next() {
            self.live_from = newest.position + 1;
        }
    }
}

/// What `live_from` becomes when a cut numbers `added` from `first` on.
pub fn renumbered(live_from: u64, first: u64, added: &[&mut Slot]) -> u64 {
    match live_from {
        NEVER => NEVER,
        _ => live_from.min(first + added.partition_point(|slot| slot.position < live_from) as u64),
    }
}
