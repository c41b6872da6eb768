//! Boots, steps and suspensions.

use weir_api::host::{StateChanges, Step};
use weir_api::prelude::*;
use weir_store::SimDisk;

use super::{Actor, Process, plan, task};
use crate::clock::Reading;
use crate::kernel::SAFE;
use crate::kernel::queue::Slot;

const FLOW: &str = "processors:
  in: { type: Actor }
  pass: { type: Actor, from: in }
  out: { type: Actor, from: { output: pass, await_clock: 1 hour } }";
const MINUTE: u64 = 60_000;
const TRUE_BOOT: u64 = 1_900_000_000_000;

struct Device {
    disk: SimDisk,
    process: Process,
    clock: Reading,
}

impl Device {
    fn boot(disk: SimDisk, boot: u64, wall: u64) -> Self {
        let process = Process::with_plan(&disk, &plan(FLOW)).unwrap();
        let mut device = Self { disk, process, clock: Reading { boot, uptime: 0, wall } };
        device.wait(0);
        device
    }

    /// Cuts the power, or only the agent's life if `boot` is the same. Either takes a minute.
    fn restart(mut self, boot: u64, wall: u64) -> Self {
        self.process.checkpoint();
        let Self { disk, process, clock } = self;
        drop(process);
        disk.power_cycle();
        let uptime = if boot == clock.boot { clock.uptime + MINUTE } else { 0 };
        let process = Process::with_plan(&disk, &plan(FLOW)).unwrap();
        let mut device = Self { disk, process, clock: Reading { boot, uptime, wall } };
        device.wait(0);
        device
    }

    fn wait(&mut self, time: u64) {
        self.process.now += time;
        self.clock = Reading { uptime: self.clock.uptime + time, wall: self.clock.wall + time, ..self.clock };
        if self.process.kernel.dates.has_moved(self.clock.wall, self.process.now) {
            self.process.kernel.observe_clock(self.clock, self.process.now);
        }
    }

    fn set_clock(&mut self, booted: u64) {
        self.clock.wall = booted + self.clock.uptime;
        self.wait(0);
    }

    /// After a minute. A commit would date the item by the real clock.
    fn receive(&mut self) {
        self.wait(MINUTE);
        self.import(self.clock.wall);
    }

    fn import(&mut self, date: u64) {
        let (mut item, kernel) = (Item::new(), &mut self.process.kernel);
        item.stamp(date, weir_api::Dialect::Native);
        kernel.queues[kernel.nodes[1].wiring.inputs[0]].push(Slot::new(item, SAFE, self.process.now), None);
    }

    fn dates(&mut self, node: usize) -> Vec<u64> {
        let items = self.process.take_all(node);
        self.process.kernel.roll_back(task(node));
        assert!(items.iter().all(|item| item.entry_date() == item.lineage_start()));
        items.iter().map(Item::entry_date).collect()
    }
}

fn minutes<const N: usize>(minutes: [u64; N]) -> [u64; N] {
    minutes.map(|minute| TRUE_BOOT + minute * MINUTE)
}

#[test]
fn a_step_corrects_the_whole_boot_and_no_other() {
    let mut device = Device::boot(SimDisk::new(0), 1, 0);
    device.receive();
    device = device.restart(2, 0);
    device.receive();
    device = device.restart(2, 2 * MINUTE);
    device.receive();
    device.import(77);
    device.set_clock(TRUE_BOOT);
    device.receive();
    let [first, second, third] = minutes([1, 3, 4]);
    assert_eq!(device.dates(1), [MINUTE, first, second, 77, third]);
    device = device.restart(3, 0);
    device.set_clock(TRUE_BOOT + 100 * MINUTE);
    assert_eq!(device.dates(1), [MINUTE, first, second, 77, third]);
}

#[test]
fn a_step_while_the_agent_is_down_counts() {
    let mut device = Device::boot(SimDisk::new(0), 1, 0);
    device.receive();
    assert_eq!(device.restart(1, TRUE_BOOT + 2 * MINUTE).dates(1), minutes([1]));
}

#[test]
fn an_item_is_corrected_once_however_often_it_moves_and_the_clock_steps() {
    let mut device = Device::boot(SimDisk::new(0), 1, TRUE_BOOT - MINUTE);
    (0..3).for_each(|_| device.receive());
    device.set_clock(TRUE_BOOT + 60 * MINUTE);
    let steps = device.process.take_all(1).into_iter().map(|item| Step::Send(item, Actor::SUCCESS)).collect();
    device.process.commit(1, steps, StateChanges::new());
    assert_eq!(device.dates(2), minutes([61, 62, 63]));
    device.set_clock(TRUE_BOOT);
    assert_eq!(device.restart(2, 0).dates(2), minutes([1, 2, 3]));
}

#[test]
fn a_suspension_drift_or_a_fall_to_1970_spoils_no_date() {
    let mut device = Device::boot(SimDisk::new(0), 1, TRUE_BOOT);
    device.receive();
    device.clock.uptime += 10_000 * MINUTE;
    device.set_clock(TRUE_BOOT);
    device.set_clock(TRUE_BOOT + 20_000);
    device.set_clock(0);
    device.receive();
    assert_eq!(device.dates(1)[0], TRUE_BOOT + MINUTE);
    device.set_clock(TRUE_BOOT);
    assert_eq!(device.dates(1), minutes([1, 10_002]));
}

#[test]
fn the_wait_for_the_clock_ends_with_a_step_the_systems_word_or_its_limit() {
    let ends: [fn(&mut Device); 3] = [
        |device| device.set_clock(TRUE_BOOT),
        |device| _ = device.process.kernel.review_clock(|| true, 0),
        |device| _ = device.process.kernel.review_clock(|| false, 60 * MINUTE),
    ];
    for end in ends {
        let mut device = Device::boot(SimDisk::new(0), 1, 0);
        assert!(!device.process.kernel.review_clock(|| false, 59 * MINUTE), "with no items there is no timer");
        assert_eq!(device.process.kernel.held(2).as_deref(), Some("the clock is not set yet"));
        end(&mut device);
        assert_eq!(device.process.kernel.held(2), None);
    }
}
