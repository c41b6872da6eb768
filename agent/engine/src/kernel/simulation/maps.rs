//! Two processors that drop duplicates by one shared map, under power cuts, disk faults and panics.

use futures_util::FutureExt;
use weir_api::{Retention, SharedMap, Transaction};

use super::*;
use crate::commons::{Agency, OpenMap};

const FLOW: &str = "
processors:
  broker: { type: Actor }
  left: { type: Actor, from: broker }
  right: { type: Actor, from: broker }
  upload: { type: Actor, from: [left, right] }
";
const FILTERS: [usize; 2] = [1, 2];

struct Filtering {
    rng: Rng,
    process: Process,
    /// The decisions of the filter that has the map's turn.
    open: Option<(usize, Vec<Step>, Box<dyn Transaction>)>,
    /// Marks keys ahead of their items, which must be noticed.
    is_hasty: bool,
    acknowledged: BTreeSet<u32>,
    uploaded: BTreeSet<u32>,
    duplicates: usize,
}

fn start(disk: &SimDisk, plan: &Plan) -> Process {
    let mut process = Process::with_plan(disk, plan).unwrap();
    process.kernel.load_maps(&mut process.store).unwrap();
    process
}

impl Filtering {
    fn map(&mut self) -> OpenMap {
        OpenMap { state: self.process.kernel.map("seen"), agency: Agency::default() }
    }

    fn filter(&mut self, node: usize) {
        if let Some((node, mut steps, seen)) = self.open.take() {
            steps.push(Step::Change(seen));
            self.process.commit(node, steps, StateChanges::new());
            return;
        }
        let retention = Retention { entries: 60, reprieves: 1 };
        let mut seen = self.map().begin(retention).now_or_never().unwrap().unwrap();
        let (mut items, mut steps) = (Vec::new(), Vec::new());
        if self.process.kernel.poll_input(node, self.process.now).is_ok() {
            self.process.kernel.take(task(node), self.rng.usize(1..8), &mut items, self.process.now);
        }
        for item in items {
            let key = item.read().unwrap().into_owned();
            if seen.get(&key).unwrap().is_some() {
                self.duplicates += 1;
                steps.push(Step::Discard(item.ticket(), "duplicate"));
            } else {
                seen.set(&key, Some(b"seen")).unwrap();
                steps.push(Step::Send(item, Actor::SUCCESS));
            }
        }
        if self.is_hasty {
            self.process.commit(node, vec![Step::Change(seen)], StateChanges::new());
            seen = self.map().begin(retention).now_or_never().unwrap().unwrap();
        }
        self.open = Some((node, steps, seen));
    }

    fn upload(&mut self) {
        let mut items = Vec::new();
        if self.process.kernel.poll_input(UPLOAD, self.process.now).is_ok() {
            self.process.kernel.take(task(UPLOAD), 4, &mut items, self.process.now);
        }
        self.uploaded.extend(items.iter().flat_map(|item| tokens(item).unwrap()));
        let steps = items.into_iter().map(|item| Step::Deliver(item, Actor::SUCCESS)).collect();
        self.process.commit(UPLOAD, steps, StateChanges::new());
    }

    fn step(&mut self, disk: &SimDisk) {
        let node = self.rng.choice(FILTERS).unwrap();
        match self.rng.u8(..100) {
            0..20 => {
                let token = vec![self.rng.u32(..150)];
                let step = Step::Send(Item::from_bytes(&postcard::to_stdvec(&token).unwrap()), Actor::SUCCESS);
                let mark = self.process.commit(BROKER, vec![step], StateChanges::new());
                self.process.unacknowledged.push((mark, token));
            }
            20..48 => self.filter(node),
            48..56 => self.upload(),
            56..58 => self.open.take().into_iter().for_each(|(node, ..)| self.process.kernel.roll_back(task(node))),
            58..82 => self.process.advance_checkpoint(),
            82..93 => self.process.advance_read(),
            93..97 => drop(self.process.store.maintain()),
            97..99 => disk.cut_power_after(self.rng.u64(..12)),
            _ => disk.fail_with_probability(self.rng.choice([0.0, 0.1]).unwrap()),
        }
        let Process { kernel, unacknowledged, .. } = &mut self.process;
        let safe = unacknowledged.extract_if(.., |(mark, _)| kernel.is_safe(*mark));
        self.acknowledged.extend(safe.flat_map(|(_, tokens)| tokens));
    }
}

/// Returns how many duplicates were dropped.
fn run(seed: u64, plan: &Plan, is_hasty: bool) -> Verdict<usize> {
    let (disk, rng) = (SimDisk::new(!seed), Rng::with_seed(seed));
    let (open, acknowledged, uploaded, duplicates) = Default::default();
    let mut run = Filtering { rng, process: start(&disk, plan), open, is_hasty, acknowledged, uploaded, duplicates };
    for left in (0..2 * STEPS).rev() {
        run.step(&disk);
        if !disk.is_powered() || left == 0 {
            drop((run.process, run.open));
            disk.power_cycle();
            disk.fail_with_probability(0.0);
            run = Filtering { process: start(&disk, plan), open: None, ..run };
        }
    }
    while run.process.kernel.ledger().queued > 0 {
        run.process.advance_read();
        FILTERS.into_iter().flat_map(|node| [node; 2]).for_each(|node| run.filter(node));
        run.upload();
    }
    let mut wanted = run.acknowledged.clone();
    run.map().for_each_key(&mut |key| wanted.extend(postcard::from_bytes::<Vec<u32>>(key).unwrap())).unwrap();
    match wanted.difference(&run.uploaded).next() {
        Some(token) => Err(format!("token {token} was acknowledged or marked as seen, and lost")),
        None => Ok(run.duplicates),
    }
}

#[test]
fn no_key_is_marked_as_seen_while_its_item_returns_to_the_queue() {
    let plan = plan(FLOW);
    let runs = (0..seeds()).map(|seed| run(seed, &plan, false).unwrap_or_else(|fault| panic!("seed {seed}: {fault}")));
    assert!(runs.sum::<usize>() as u64 > 20 * seeds(), "the runs exercise too little");
    assert!((0..50).any(|seed| run(seed, &plan, true).is_err()), "nothing noticed keys that were committed early");
}
