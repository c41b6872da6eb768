//! The kernel and the store under seeded schedules, disk faults and power cuts.
//!
//! The test plays every actor and the keeper, one step at a time and in any order, so a seed repeats a run exactly.
//! Each item carries numbered tokens. At the end every token that was acknowledged must have left the flow.

mod clock;
mod flash;
mod maps;
mod quota;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use weir_api::host::{Need, Spool, StateChanges, Step};
use weir_api::prelude::*;
use weir_store::sim::SyncKind;
use weir_store::{Options, Page, SimDisk, Store};

use super::checkpoint::Cut;
use super::{Kernel, Mark, Recalled, TaskId};
use crate::check::{Catalog, check};
use crate::clock::{Clock, Millis};
use crate::plan::Plan;
use crate::stored::{self, BlobSpool};

const STEPS: usize = 300;
const FLOW: &str = "
processors:
  broker: { type: Actor }
  split: { type: Actor, from: broker, penalty: 100 ms }
  merge: { type: Actor, from: split }
  upload: { type: Actor, from: merge, penalty: 100 ms }
  archive: { type: Actor, from: split }
  file: { type: Actor }
  forward: { type: Actor, from: file }
";
const BROKER: usize = 0;
const SPLIT: usize = 1;
const MERGE: usize = 2;
const UPLOAD: usize = 3;
const ARCHIVE: usize = 4;
const FILE: usize = 5;
const FORWARD: usize = 6;

/// Stands in the plan for whatever the simulation plays.
#[derive(Processor)]
#[processor(shape = Transform, input = optional)]
#[route(success, "Everything.", role = done)]
struct Actor {}

impl Transform for Actor {
    fn apply(&mut self, _: &mut Item) -> Result<Route> {
        Ok(Self::SUCCESS)
    }
}

static PLAN: LazyLock<Plan> = LazyLock::new(|| plan(FLOW));

fn plan(flow: &str) -> Plan {
    check(flow, Path::new("."), None, &Catalog::new([Actor::DESCRIPTOR])).plan.unwrap()
}

type Verdict<T = ()> = Result<T, String>;

/// All that survives a power cut, apart from the disk.
#[derive(Default)]
struct World {
    next_token: u32,
    acknowledged: BTreeSet<u32>,
    uploaded: BTreeSet<u32>,
    archived: BTreeSet<u32>,
    /// The lines of the file, which must arrive in order.
    written: u32,
    forwarded: u32,
}

struct Process {
    kernel: Kernel,
    store: Store,
    now: Millis,
    unacknowledged: Vec<(Mark, Vec<u32>)>,
    taken: [Vec<Item>; 7],
    bin: Vec<Held>,
    /// A checkpoint under way, and whether the store has written it.
    cut: Option<(Cut, Option<bool>)>,
    page: Option<(usize, Page)>,
    has_lost_a_blob: bool,
}

struct Run {
    rng: Rng,
    disk: SimDisk,
    world: World,
    process: Process,
}

fn task(node: usize) -> TaskId {
    TaskId { node, task: 0 }
}

fn tokens(item: &Item) -> Option<Vec<u32>> {
    postcard::from_bytes(&item.read().ok()?).ok()
}

impl Process {
    fn start(disk: &SimDisk) -> Verdict<Self> {
        Self::with_plan(disk, &PLAN)
    }

    fn with_plan(disk: &SimDisk, plan: &Plan) -> Verdict<Self> {
        let options = Options { segment_size: 16 << 10, reserve: 64 << 10 };
        let (store, recovery) = Store::open(Arc::new(disk.clone()), options).map_err(|error| error.to_string())?;
        let mut kernel = Kernel::recover(&store, &recovery).map_err(|error| error.to_string())?;
        let now = kernel.running_time();
        kernel.install(plan, &[], now);
        let (unacknowledged, taken, bin, cut, page) = Default::default();
        Ok(Self { kernel, store, now, unacknowledged, taken, bin, cut, page, has_lost_a_blob: false })
    }

    fn commit(&mut self, node: usize, mut steps: Vec<Step>, state: StateChanges) -> Mark {
        self.kernel.commit(task(node), &mut steps, state, self.now)
    }

    /// One third of a checkpoint: the actors run on between them.
    fn advance_checkpoint(&mut self) {
        match self.cut.take() {
            None => self.cut = Some((self.kernel.cut(self.now), None)),
            Some((cut, None)) => {
                let result = self.store.commit(&cut.checkpoint);
                self.has_lost_a_blob |= matches!(result, Err(weir_store::Error::LostBlob(_)));
                self.cut = Some((cut, Some(result.is_ok())));
            }
            Some((cut, Some(true))) => self.kernel.confirm(&cut),
            Some((cut, Some(false))) => self.kernel.undo(cut),
        }
    }

    fn publish_usage(&mut self) {
        self.kernel.set_usage(&self.store.usage(), false, self.now);
    }

    fn checkpoint(&mut self) {
        (0..3).for_each(|_| self.advance_checkpoint());
        self.publish_usage();
    }

    /// Leases all that a processor can have.
    fn take_all(&mut self, node: usize) -> Vec<Item> {
        let mut taken = Vec::new();
        while self.kernel.poll_input(node, self.now).is_ok() || !self.kernel.reads.is_empty() {
            self.kernel.take(task(node), usize::MAX, &mut taken, self.now);
            (0..2).for_each(|_| self.advance_read());
        }
        taken
    }

    fn advance_read(&mut self) {
        if let Some((queue, page)) = self.page.take() {
            self.kernel.page_read(queue, page);
        } else if let Some(&(queue, from)) = self.kernel.reads.front()
            && let Ok(page) = self.store.read(self.kernel.queue_id(queue), from)
        {
            self.kernel.reads.pop_front();
            self.page = Some((queue, page));
        }
    }

    fn recall(&mut self, held: Held) -> Option<Item> {
        match self.kernel.recall(task(MERGE), held.ticket()).expect("the item is held") {
            Recalled::InMemory(item) => Some(item),
            Recalled::OnDisk { queue, position } => {
                let page = self.store.read(self.kernel.queue_id(queue), position).ok()?;
                let record = page.records.iter().next().filter(|_| page.positions[0] == position)?;
                Some(stored::read_record(&record, &self.store.blobs()).ok()?.0)
            }
        }
    }
}

impl Run {
    /// Most items are small; some fill a memory window, and some live in a file.
    fn item(&mut self, tokens: &[u32]) -> Item {
        let mut bytes = postcard::to_stdvec(tokens).unwrap();
        let in_file = |bytes: &[u8]| {
            let mut file = BlobSpool(self.process.store.blobs()).create()?;
            file.write_all(bytes)?;
            file.finish().map(Content::Large)
        };
        match self.rng.u8(..24) {
            0 | 1 => Item::from_content(in_file(&bytes).unwrap_or(bytes.into())),
            2 => {
                bytes = [bytes, vec![0; 300_000]].concat();
                Item::from_content(bytes)
            }
            _ => Item::from_bytes(&bytes),
        }
    }

    fn receive(&mut self) {
        let first = self.world.next_token;
        self.world.next_token += 2 * self.rng.u32(1..4);
        let tokens: Vec<_> = (first..self.world.next_token).collect();
        let steps = tokens.chunks(2).map(|pair| Step::Send(self.item(pair), Actor::SUCCESS)).collect();
        let mark = self.process.commit(BROKER, steps, StateChanges::new());
        self.process.unacknowledged.push((mark, tokens));
    }

    fn tail(&mut self) {
        let cursor = self.process.kernel.state_of("file").remove("cursor");
        let cursor: u32 = cursor.map_or(0, |bytes| postcard::from_bytes(&bytes).unwrap());
        let steps = (cursor..self.world.written).map(|line| Step::Send(self.item(&[line]), Actor::SUCCESS)).collect();
        let state = [("cursor".to_owned(), Some(postcard::to_stdvec(&self.world.written).unwrap()))];
        self.process.commit(FILE, steps, state.into());
    }

    fn take(&mut self, node: usize) {
        let Process { kernel, taken, now, .. } = &mut self.process;
        if kernel.poll_input(node, *now).is_ok() {
            kernel.take(task(node), self.rng.usize(1..8), &mut taken[node], *now);
        }
    }

    /// Decides on some of what a processor has taken.
    fn decide(&mut self, node: usize) -> Verdict {
        let count = self.process.taken[node].len().min(self.rng.usize(1..8));
        let mut steps = Vec::new();
        for item in self.process.taken[node].drain(..count).collect::<Vec<_>>() {
            let Some(tokens) = tokens(&item) else {
                self.process.commit(node, steps, StateChanges::new());
                self.roll_back(node);
                return Ok(());
            };
            match (node, self.rng.u8(..8)) {
                (SPLIT | UPLOAD, 0) => steps.push(Step::Penalize(item.ticket())),
                (SPLIT, 1..4) => {
                    steps.extend(tokens.iter().map(|&token| Step::Send(self.item(&[token]), Actor::SUCCESS)));
                    steps.push(Step::Consume(item.ticket()));
                }
                (SPLIT, _) => steps.push(Step::Send(item, Actor::SUCCESS)),
                (MERGE, _) => {
                    steps.push(Step::Hold(item.ticket()));
                    self.process.bin.push(item.into());
                }
                (UPLOAD, 1) => steps.push(Step::Fail(item, Error::invalid("refused for good"))),
                _ => {
                    self.deliver(node, tokens)?;
                    steps.push(Step::Deliver(item, Actor::SUCCESS));
                }
            }
        }
        self.process.commit(node, steps, StateChanges::new());
        Ok(())
    }

    fn deliver(&mut self, node: usize, tokens: Vec<u32>) -> Verdict {
        match node {
            UPLOAD => self.world.uploaded.extend(tokens),
            ARCHIVE => self.world.archived.extend(tokens),
            _ if tokens[0] > self.world.forwarded => return Err(format!("line {} was skipped", self.world.forwarded)),
            _ => self.world.forwarded = self.world.forwarded.max(tokens[0] + 1),
        }
        Ok(())
    }

    fn merge(&mut self) {
        let bin = self.process.bin.clone();
        let parts: Option<Vec<_>> = bin.iter().map(|&held| tokens(&self.process.recall(held)?)).collect();
        if let Some(parts) = parts.filter(|parts| !parts.is_empty()) {
            let mut steps: Vec<_> = self.process.bin.drain(..).map(|held| Step::Consume(held.ticket())).collect();
            steps.insert(self.rng.usize(..=steps.len()), Step::Send(self.item(&parts.concat()), Actor::SUCCESS));
            self.process.commit(MERGE, steps, StateChanges::new());
        }
    }

    fn roll_back(&mut self, node: usize) {
        self.process.kernel.roll_back(task(node));
        self.process.taken[node].clear();
        if node == MERGE {
            self.process.bin.clear();
        }
    }

    fn step(&mut self) -> Verdict {
        let node = self.rng.choice([SPLIT, MERGE, UPLOAD, ARCHIVE, FORWARD]).unwrap();
        self.process.now += self.rng.u64(..20);
        match self.rng.u8(..100) {
            0..10 => self.receive(),
            10..14 => {
                self.world.written += self.rng.u32(..4);
                self.tail();
            }
            14..36 => self.take(node),
            36..58 => self.decide(node)?,
            58..61 => self.merge(),
            61..63 => self.roll_back(node),
            63..82 => self.process.advance_checkpoint(),
            82..93 => self.process.advance_read(),
            93..96 => drop(self.process.store.maintain()),
            96..98 => self.disk.cut_power_after(self.rng.u64(..12)),
            98 => self.disk.fail_with_probability(self.rng.choice([0.0, 0.0, 0.05]).unwrap()),
            _ => {
                self.process.kernel.install(&PLAN, &[], self.process.now);
                (self.process.taken, self.process.bin) = Default::default();
            }
        }
        let Process { kernel, unacknowledged, .. } = &mut self.process;
        let safe = unacknowledged.extract_if(.., |(mark, _)| kernel.is_safe(*mark));
        self.world.acknowledged.extend(safe.flat_map(|(_, tokens)| tokens));
        let ledger = kernel.ledger();
        match ledger.adds_up() && ledger.dropped.is_empty() {
            true => Ok(()),
            false => Err(format!("the ledger shows a loss: {ledger:?}")),
        }
    }

    fn restart(mut self) -> Verdict<Self> {
        drop(self.process);
        if self.rng.u8(..4) == 0 {
            self.disk.restart_process()
        } else {
            self.disk.power_cycle()
        }
        self.disk.fail_with_probability(0.0);
        Ok(Self { process: Process::start(&self.disk)?, ..self })
    }

    fn drain(&mut self) -> Verdict {
        self.tail();
        for _ in 0..10_000 {
            if self.process.kernel.ledger().queued == 0 {
                (0..3).for_each(|_| self.process.advance_checkpoint());
                return Ok(());
            }
            self.process.now += 50;
            self.process.advance_read();
            for node in [SPLIT, MERGE, UPLOAD, ARCHIVE, FORWARD] {
                self.take(node);
                self.decide(node)?;
            }
            self.merge();
        }
        Err("the queues never drain".to_owned())
    }
}

/// Returns how many tokens were acknowledged, and how often the power was cut.
fn run(seed: u64, ignored_syncs: &[SyncKind]) -> Verdict<(usize, usize)> {
    let disk = SimDisk::new(!seed);
    disk.ignore_syncs(ignored_syncs);
    let mut run = Run { rng: Rng::with_seed(seed), process: Process::start(&disk)?, disk, world: World::default() };
    let mut cuts = 1;
    for _ in 0..STEPS {
        run.step()?;
        if !run.disk.is_powered() || run.process.has_lost_a_blob {
            (run, cuts) = (run.restart()?, cuts + 1);
        }
    }
    run = run.restart()?;
    run.drain()?;
    let Run { disk, mut world, process, .. } = run;
    drop(process);
    let keep = |letter| world.uploaded.extend(tokens(&letter).unwrap_or_default());
    crate::stored_items(Arc::new(disk), crate::DEAD_LETTERS, keep).map_err(|error| error.to_string())?;
    let is_lost = |token: &&u32| !world.uploaded.contains(token) || !world.archived.contains(token);
    match world.acknowledged.iter().find(is_lost) {
        Some(token) => Err(format!("token {token} was acknowledged and lost")),
        None if world.forwarded < world.written => Err(format!("line {} was lost", world.forwarded)),
        None => Ok((world.acknowledged.len(), cuts)),
    }
}

fn seeds() -> u64 {
    std::env::var("WEIR_SEEDS").map_or(200, |seeds| seeds.parse().expect("WEIR_SEEDS is a number"))
}

#[test]
fn power_cuts_lose_nothing_that_was_acknowledged() {
    let seeds = seeds();
    let runs = (0..seeds).map(|seed| run(seed, &[]).unwrap_or_else(|fault| panic!("seed {seed}: {fault}")));
    let (tokens, cuts) = runs.fold((0, 0), |sum, run| (sum.0 + run.0, sum.1 + run.1));
    println!("{seeds} runs, {cuts} power cuts, {tokens} tokens acknowledged");
    assert!(tokens as u64 > 20 * seeds && cuts as u64 > 2 * seeds, "the runs exercise too little");
}

#[test]
fn the_same_power_cuts_lose_data_when_a_sync_is_removed() {
    for kind in [SyncKind::Segment, SyncKind::Blob, SyncKind::Directory] {
        assert!((0..50).any(|seed| run(seed, &[kind]).is_err()), "nothing noticed the missing {kind:?} syncs");
    }
}

#[test]
fn a_waiting_sender_gets_its_checkpoint_once_its_items_rest_in_a_bin() {
    let mut process = Process::start(&SimDisk::new(0)).unwrap();
    let mark = process.commit(FILE, vec![Step::Send(Item::new(), Actor::SUCCESS)], StateChanges::new());
    process.kernel.hasten(FILE, mark, Need::Now, Clock::resume(0));
    assert!(process.kernel.checkpoint_due(0) > Some(0));
    let mut taken = Vec::new();
    process.kernel.take(task(FORWARD), 1, &mut taken, 0);
    assert!(process.kernel.checkpoint_due(0) > Some(0));
    process.commit(FORWARD, vec![Step::Hold(taken[0].ticket())], StateChanges::new());
    assert_eq!(process.kernel.checkpoint_due(0), Some(0));
}
