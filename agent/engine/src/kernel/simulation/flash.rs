//! The flash budget, over days of simulated time.

use weir_api::host::{Need, StateChanges, Step};
use weir_api::prelude::*;
use weir_store::SimDisk;

use super::{Actor, Process, plan};
use crate::clock::Clock;
use crate::status::{FlashState, FlashStatus};

const MB: u64 = 1 << 20;
const DAY: u64 = 86_400_000;

fn start(disk: &SimDisk, budget: &str) -> Process {
    let flow = "processors: { in: { type: Actor }, out: { type: Actor, from: in } }";
    Process::with_plan(disk, &plan(&format!("agent: {{ quota: 1 GB, flash_budget: {budget} }}\n{flow}"))).unwrap()
}

impl Process {
    fn reading(&mut self) -> u64 {
        self.commit(0, vec![Step::Send(Item::from_bytes(b"21.5"), Actor::SUCCESS)], StateChanges::new())
    }

    fn flash(&self) -> FlashStatus {
        self.kernel.status(self.now).store.flash
    }

    /// A reading every ten seconds while the destination is down. Returns how many the flow had no room for.
    fn trickle(&mut self, duration: u64) -> u64 {
        let mut refused = 0;
        for _ in 0..duration / 10_000 {
            self.now += 9000;
            self.publish_usage();
            if self.kernel.held(0).is_none() {
                self.reading();
            } else {
                refused += 1;
            }
            self.now += 1000;
            if self.kernel.checkpoint_due(self.now).is_some_and(|due| due <= self.now) {
                self.checkpoint();
            }
        }
        refused
    }
}

#[test]
fn rarer_checkpoints_keep_a_trickle_within_the_budget() {
    let mut free = start(&SimDisk::new(0), "1 GB");
    assert_eq!(free.trickle(DAY / 16), 0);
    assert!(free.flash().bytes_per_day.unwrap() > 8640 * 4096, "each sync costs a page");

    let mut thrifty = start(&SimDisk::new(0), "24 MB");
    assert_eq!(thrifty.trickle(2 * DAY), 0);
    let flash = thrifty.flash();
    assert!(flash.state == FlashState::Saving && flash.bytes_per_day.unwrap() < 25 * MB, "{flash:?}");
}

#[test]
fn a_spent_budget_holds_sources_for_part_of_the_time_and_a_restart_does_not_renew_it() {
    let disk = SimDisk::new(0);
    let mut process = start(&disk, "2 MB");
    assert!((1..8640 * 2 - 1000).contains(&process.trickle(2 * DAY)));
    let before = process.flash();
    assert!(before.total_bytes < 3 * 2 * MB + MB / 4, "{before:?}");
    drop(process);
    disk.power_cycle();
    let process = start(&disk, "2 MB");
    assert!(process.flash().total_bytes.abs_diff(before.total_bytes) < 64 << 10);
    assert_eq!(process.kernel.held(0).as_deref(), Some("the flash budget is spent"));
    assert_eq!(process.kernel.checkpoint_due(process.now), None, "an idle agent writes nothing");
}

#[test]
fn an_acknowledgement_waits_for_its_checkpoint_but_a_stop_does_not() {
    let mut process = start(&SimDisk::new(0), "1 MB");
    while process.flash().state != FlashState::Spent {
        process.reading();
        process.checkpoint();
    }
    let mark = process.reading();
    process.kernel.hasten(0, mark, Need::Now, Clock::resume(0));
    assert_eq!((process.kernel.is_safe(mark), process.kernel.checkpoint_due(0)), (false, Some(30_000)));
    process.kernel.need_to_stop(mark);
    assert_eq!(process.kernel.checkpoint_due(0), Some(0));
}
