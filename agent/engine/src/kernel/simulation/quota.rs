//! Queues that drop or thin out, beside one that holds.

use std::io::Write;
use std::sync::LazyLock;

use fastrand::Rng;
use weir_api::host::{Spool, StateChanges, Step};
use weir_api::prelude::*;
use weir_store::SimDisk;

use super::{Actor, Process, plan, task, tokens};
use crate::kernel::Shedding;
use crate::kernel::shedding::{DROPPED_OLDEST, THINNED_OUT};
use crate::plan::Plan;
use crate::stored::BlobSpool;

static ALL_THREE: LazyLock<Plan> = LazyLock::new(|| {
    plan(
        "agent: { quota: 96 KB }
processors:
  in: { type: Actor }
  thin: { type: Actor, from: { output: in, at_quota: thin_out }, penalty: 100 ms }
  drop: { type: Actor, from: { output: in, at_quota: drop_oldest }, penalty: 100 ms }
  hold: { type: Actor, from: in, penalty: 100 ms }",
    )
});
const THIN: usize = 1;
const DROP: usize = 2;
const HOLD: usize = 3;
const QUOTA: u64 = 512 << 10;

impl Process {
    /// Items are numbered as the ledger counts them. `noise` does not compress, and `padding` does.
    fn accept(&mut self, count: u32, noise: usize, padding: usize, in_file: bool) -> u64 {
        let first = self.kernel.ledger().accepted as u32;
        let item = |token: u32| {
            let mut bytes = postcard::to_stdvec(&[token][..]).unwrap();
            let mut rng = Rng::with_seed(token.into());
            bytes.extend((0..noise).map(|_| rng.u8(..)));
            bytes.extend(vec![0; padding]);
            let file = in_file.then(|| {
                let mut file = BlobSpool(self.store.blobs()).create().ok()?;
                file.write_all(&bytes).ok()?;
                file.finish().ok()
            });
            Step::Send(Item::from_content(file.flatten().map_or(bytes.into(), Content::Large)), Actor::SUCCESS)
        };
        let steps = (first..first + count).map(item).collect();
        self.commit(0, steps, StateChanges::new())
    }

    /// What the keeper does, up to the cut. Says whether there was anything to do.
    fn begin_shedding(&mut self) -> bool {
        self.publish_usage();
        if self.cut.is_some() || self.page.is_some() || !self.kernel.must_shed() {
            return false;
        }
        let cut = match self.kernel.shed(self.store.queues(), self.now) {
            None => None,
            Some(Shedding::Dropped) => Some(self.kernel.cut(self.now)),
            Some(Shedding::Thin(it)) => it.sample(&mut self.store).ok().map(|it| self.kernel.cut_with(it, self.now)),
        };
        self.cut = cut.map(|cut| (cut, None));
        self.cut.is_some()
    }

    /// Each queue's items end in a way of their own, so the ledger must add up for each.
    fn assert_exact_ledger(&self, seed: u64) {
        let ledger = self.kernel.ledger();
        let dropped = |cause: &str| ledger.dropped.get(cause).copied().unwrap_or(0);
        let queued = |node: usize| self.kernel.queues[self.kernel.nodes[node].wiring.inputs[0]].items;
        let ends = [
            ledger.delivered + dropped(THINNED_OUT) + queued(THIN),
            ledger.consumed + dropped(DROPPED_OLDEST) + queued(DROP),
            dropped("arrived") + queued(HOLD),
        ];
        assert_eq!(ends, [ledger.accepted; 3], "seed {seed}: {ledger:?}");
    }
}

fn numbers(items: &[Item]) -> impl Iterator<Item = u32> {
    items.iter().map(|item| tokens(item).unwrap()[0])
}

/// Returns how many items were thinned out and dropped.
fn run(seed: u64) -> [u64; 2] {
    let (disk, mut rng) = (SimDisk::new(!seed), Rng::with_seed(seed));
    let mut process = Process::with_plan(&disk, &ALL_THREE).unwrap();
    let (mut unacknowledged, mut acknowledged) = (Vec::new(), 0);
    let mut finished: [std::collections::BTreeSet<u32>; 4] = Default::default();
    for step in 1..=400 {
        let node = rng.usize(THIN..=HOLD);
        process.now += rng.u64(..20);
        match rng.u8(..100) {
            0..14 => {
                let mark = process.accept(rng.u32(1..12), 300, rng.usize(..20_000), rng.u8(..16) == 0);
                unacknowledged.push((mark, process.kernel.ledger().accepted));
            }
            14..20 if process.kernel.poll_input(node, process.now).is_ok() => {
                process.kernel.take(task(node), rng.usize(1..8), &mut process.taken[node], process.now);
            }
            20..26 if !process.taken[node].is_empty() => {
                let item = process.taken[node].swap_remove(0);
                let token = tokens(&item).filter(|_| rng.u8(..4) > 0);
                finished[node].extend(token.iter().flatten());
                let step = match node {
                    _ if token.is_none() => Step::Penalize(item.ticket()),
                    THIN => Step::Deliver(item, Actor::SUCCESS),
                    DROP => Step::Consume(item.ticket()),
                    _ => Step::Discard(item.ticket(), "arrived"),
                };
                process.commit(node, vec![step], StateChanges::new());
            }
            26..58 => process.advance_checkpoint(),
            58..76 => _ = process.begin_shedding(),
            // The keeper reads only between checkpoints.
            76..86 if process.cut.is_none() => process.advance_read(),
            86..97 => drop(process.store.maintain()),
            97 => disk.cut_power_after(rng.u64(..12)),
            98 => disk.fail_with_probability(rng.choice([0.0, 0.0, 0.05]).unwrap()),
            _ => {}
        }
        let safe = unacknowledged.extract_if(.., |(mark, _)| process.kernel.is_safe(*mark));
        acknowledged = safe.fold(acknowledged, |most, (_, accepted)| most.max(accepted));
        if !disk.is_powered() || process.has_lost_a_blob || step == 400 {
            drop(process);
            disk.power_cycle();
            disk.fail_with_probability(0.0);
            (process, unacknowledged) = (Process::with_plan(&disk, &ALL_THREE).unwrap(), Vec::new());
            // Those that were delivered from memory leave no trace, and their numbers come again.
            acknowledged = acknowledged.min(process.kernel.ledger().accepted);
        }
        process.assert_exact_ledger(seed);
    }
    for node in [THIN, DROP, HOLD] {
        let rest: Vec<_> = numbers(&process.take_all(node)).collect();
        assert!(rest.is_sorted_by(|one, next| one < next), "seed {seed}: {rest:?}");
        assert_eq!(rest.len() as u64, process.kernel.queues[process.kernel.nodes[node].wiring.inputs[0]].items);
        finished[node].extend(rest);
    }
    process.assert_exact_ledger(seed);
    assert!((0..acknowledged as u32).all(|token| finished[HOLD].contains(&token)), "seed {seed}");
    [THINNED_OUT, DROPPED_OLDEST].map(|cause| process.kernel.ledger().dropped.get(cause).copied().unwrap_or(0))
}

#[test]
fn every_drop_is_in_the_ledger_whenever_the_power_is_cut() {
    let seeds = std::env::var("WEIR_SEEDS").map_or(40, |seeds| seeds.parse().expect("WEIR_SEEDS is a number"));
    let dropped = (0..seeds).map(run).fold([0, 0], |sum, run| [sum[0] + run[0], sum[1] + run[1]]);
    assert!(dropped.iter().all(|&items| items > 20 * seeds), "the runs exercise too little: {dropped:?}");
}

/// Takes in sixteen times the quota with no source ever held, and returns the numbers that are left after a restart.
fn outage(at_quota: &str, batch: u32, size: usize, in_files: bool) -> (Vec<u32>, u32) {
    let plan = plan(&format!(
        "agent: {{ quota: {QUOTA} }}
processors:
  in: {{ type: Actor }}
  out: {{ type: Actor, from: {{ output: in, at_quota: {at_quota} }} }}"
    ));
    let disk = SimDisk::new(0);
    let mut process = Process::with_plan(&disk, &plan).unwrap();
    let batches = 16 * QUOTA as u32 / size as u32 / batch;
    for round in 0..batches {
        process.accept(batch, size, 0, in_files);
        process.checkpoint();
        assert_eq!(process.kernel.held(0), None);
        while process.store.maintain().unwrap() || process.begin_shedding() {
            while process.cut.is_some() {
                process.advance_checkpoint();
            }
        }
        assert!(process.store.queues()[0].live.len() <= 8, "gaps take memory");
        if round == batches / 2 {
            drop(process);
            disk.power_cycle();
            process = Process::with_plan(&disk, &plan).unwrap();
        }
    }
    let (usage, stored) = (process.store.usage(), process.store.queues()[0].disk_bytes);
    println!("{at_quota}: {stored} bytes kept, {} written for {} taken in", usage.bytes_written, 8 * QUOTA);
    assert!(stored > QUOTA / 2, "only {stored} bytes are kept");
    assert!(usage.bytes_written < 3 * 8 * QUOTA, "{} bytes were written", usage.bytes_written);
    drop(process);
    let mut process = Process::with_plan(&disk, &plan).unwrap();
    let kept: Vec<_> = numbers(&process.take_all(1)).collect();
    let ledger = process.kernel.ledger();
    assert!(ledger.adds_up() && ledger.queued == kept.len() as u64 && ledger.dropped.len() == 1, "{ledger:?}");
    (kept, batches * batch)
}

#[test]
fn dropping_the_oldest_keeps_the_newest() {
    let (kept, all) = outage("drop_oldest", 330, 100, false);
    assert!(kept.iter().copied().eq(all - kept.len() as u32..all));
}

#[test]
fn thinning_keeps_an_even_sample_of_every_sensor() {
    let (kept, all) = outage("thin_out", 330, 100, false);
    // The head, which was in memory, and the newest items are denser.
    let middle: Vec<_> = kept.iter().copied().filter(|number| (all / 16..all / 16 * 15).contains(number)).collect();
    let mean_gap = all / 16 * 14 / middle.len() as u32;
    let gaps = kept.windows(2).map(|pair| pair[1] - pair[0]);
    assert!(kept[0] < mean_gap * 2 && gaps.max().unwrap() < mean_gap * 8, "{mean_gap}: {kept:?}");
    let shares = |parts: u32, part_of: &dyn Fn(u32) -> u32| {
        let counts = (0..parts).map(|part| middle.iter().filter(|&&number| part_of(number) == part).count());
        let counts: Vec<_> = counts.collect();
        assert!(counts.iter().min().unwrap() * 5 > counts.iter().max().unwrap() * 2, "{counts:?}");
    };
    shares(14, &|number| number / (all / 16) - 1);
    for sensors in [2, 3, 4, 8, 10, 16] {
        shares(sensors, &|number| number % sensors);
    }
}

#[test]
fn large_items_are_thinned_too() {
    let (kept, all) = outage("thin_out", 1, 8000, true);
    assert!((0..8).all(|part| kept.iter().any(|number| number * 8 / all == part)), "{kept:?}");
}
