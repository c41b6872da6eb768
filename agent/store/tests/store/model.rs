//! Random work, faults and crashes, checked against a plain model. `WEIR_SEEDS` sets the number of runs.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::sync::Arc;

use fastrand::Rng;
use weir_store::sim::SyncKind;
use weir_store::{Blob, BlobRef, Checkpoint, Error, NUMBERS, Options, QueueChange, Record, SimDisk, Store};

use crate::support::{bytes_of, files, noise, with_key};

const QUEUES: [&str; 3] = ["a", "b", "c"];
const STEPS: usize = 120;

/// What is wrong with the store.
type Verdict<T = ()> = Result<T, String>;

#[derive(Clone, Debug, PartialEq)]
struct Item {
    numbers: [u64; NUMBERS],
    head: Vec<u8>,
    body: Arc<[u8]>,
    blob: Option<(BlobRef, Arc<[u8]>)>,
}

#[derive(Clone, Default, PartialEq)]
struct Model {
    items: BTreeMap<(String, u64), Item>,
    next_positions: BTreeMap<String, u64>,
    state: BTreeMap<String, Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encryption {
    Off,
    On,
    /// Turned on at some restart.
    Later,
}

struct Run {
    encryption: Encryption,
    rng: Rng,
    disk: SimDisk,
    options: Options,
    acknowledged: Model,
    /// What each commit that failed since the last success would have made of it.
    in_doubt: Vec<Model>,
    handles: Vec<(Blob, Arc<[u8]>)>,
}

impl Run {
    fn bytes(&mut self, most: usize) -> Vec<u8> {
        let size = self.rng.usize(..=most);
        if self.rng.bool() { noise(self.rng.u64(..), size) } else { vec![self.rng.u8(..); size] }
    }

    fn item(&mut self) -> Item {
        let most = if self.rng.u8(..40) == 0 { 60_000 } else { 300 };
        let blob = self.rng.choice(&self.handles).map(|(blob, bytes)| (blob.reference(), bytes.clone()));
        Item {
            numbers: std::array::from_fn(|_| self.rng.u64(..) >> self.rng.u32(..64)),
            head: self.bytes(20),
            body: self.bytes(most).into(),
            blob: blob.filter(|_| self.rng.u8(..6) == 0),
        }
    }

    fn change(&mut self, queue: &str, after: &mut Model) -> QueueChange {
        let next = after.next_positions.get(queue).copied().unwrap_or(0);
        let mut change = QueueChange { queue: queue.into(), first: next + self.rng.u64(..3), ..QueueChange::default() };
        for _ in 0..self.rng.u8(..3) {
            let start = self.rng.u64(..=next);
            let range = if self.rng.u8(..8) == 0 { 0..start } else { start..next.min(start + self.rng.u64(..6)) };
            after.items.retain(|(name, position), _| name != queue || !range.contains(position));
            change.removed.push(range);
        }
        for position in change.first..change.first + self.rng.u64(..6) {
            let item = self.item();
            let blob = item.blob.as_ref().map(|(reference, _)| *reference);
            change.added.push(Record { numbers: item.numbers, head: &item.head, body: &item.body, blob });
            after.items.insert((queue.into(), position), item);
            after.next_positions.insert(queue.into(), position + 1);
        }
        change
    }

    fn commit(&mut self, store: &mut Store) -> Verdict {
        let (mut checkpoint, mut after) = (Checkpoint::default(), self.acknowledged.clone());
        for queue in QUEUES {
            if self.rng.bool() {
                checkpoint.queues.push(self.change(queue, &mut after));
            }
        }
        for _ in 0..self.rng.u8(..3) {
            let (key, value) = (format!("key {}", self.rng.u8(..5)), self.rng.bool().then(|| self.bytes(200)));
            after.state.remove(&key);
            after.state.extend(value.clone().map(|value| (key.clone(), value)));
            checkpoint.state.push((key, value));
        }
        match store.commit(&checkpoint) {
            Ok(()) => (self.acknowledged, self.in_doubt) = (after, Vec::new()),
            Err(Error::Io(_)) => self.in_doubt.push(after),
            Err(Error::LostBlob(lost)) => self.handles.retain(|(blob, _)| blob.reference() != lost),
            Err(error) => return Err(error.to_string()),
        }
        Ok(())
    }

    fn write_blob(&mut self, store: &Store) -> io::Result<()> {
        let most = if self.rng.u8(..50) == 0 { 600_000 } else { 3000 };
        let bytes = self.bytes(most);
        let mut writer = store.blobs().create()?;
        writer.write_all(&bytes)?;
        self.handles.push((writer.finish()?, bytes.into()));
        Ok(())
    }

    /// Reads one page, with faults going on, and takes handles on its blobs as an engine would.
    fn read(&mut self, store: &mut Store) -> Verdict {
        let (queue, from) = (QUEUES[self.rng.usize(..QUEUES.len())], self.rng.u64(..60));
        let Ok(page) = store.read(queue, from) else { return Ok(()) };
        let mut expected = self.acknowledged.items.range((queue.into(), from)..(queue.into(), u64::MAX)).peekable();
        if !page.lost.is_empty() || page.positions.is_empty() != expected.peek().is_none() {
            return Err(format!("a read of {queue} from {from} lost records: {:?}", page.lost));
        }
        for (position, record) in page.positions.iter().zip(page.records.iter()) {
            match expected.next() {
                Some(((_, at), item))
                    if at == position && item.numbers == record.numbers && *item.body == *record.body =>
                {
                    self.handles.extend(item.blob.clone().map(|(blob, bytes)| (store.blobs().open(blob), bytes)));
                }
                _ => return Err(format!("a read of {queue} gave a wrong record at {position}")),
            }
        }
        Ok(())
    }

    fn step(&mut self, store: &mut Store) -> Verdict {
        match self.rng.u8(..100) {
            0..45 => self.commit(store)?,
            45..65 => drop((0..self.rng.u8(1..12)).all(|_| store.maintain().unwrap_or(false))),
            65..72 => self.read(store)?,
            72..80 => drop(self.write_blob(store)),
            80..87 => self.handles.retain(|_| self.rng.bool()),
            87..92 => self.disk.cut_power_after(self.rng.u64(..40)),
            92..96 => self.disk.fail_with_probability([0.0, 0.0, 0.03, 0.25][self.rng.usize(..4)]),
            96 => self.disk.fill(),
            97 | 98 => self.disk.unfill(),
            _ => store.rest(),
        }
        Ok(())
    }

    fn restart(&mut self, store: Store) -> Verdict<Store> {
        if self.rng.u8(..4) == 0 {
            let _ = store.close();
        } else {
            drop(store);
        }
        self.handles.clear();
        if self.encryption == Encryption::Later && self.rng.bool() {
            self.encryption = Encryption::On;
        }
        loop {
            if self.rng.u8(..4) == 0 {
                self.disk.restart_process()
            } else {
                self.disk.power_cycle()
            }
            let troubled = self.rng.u8(..3) == 0;
            self.disk.fail_with_probability(if troubled { 0.02 } else { 0.0 });
            if troubled {
                self.disk.cut_power_after(self.rng.u64(..40));
            }
            match Store::open(
                with_key(&self.disk, (self.encryption == Encryption::On).then_some(1)),
                self.options.clone(),
            ) {
                Ok((_, recovery)) if !recovery.damage.is_empty() => return Err(recovery.damage.join("; ")),
                Ok((mut store, _)) if troubled => while store.maintain().unwrap_or(false) {},
                Ok((mut store, _)) => return self.compare(&mut store).map(|()| store),
                Err(_) if troubled => {}
                Err(error) => return Err(format!("the store does not open: {error}")),
            }
        }
    }

    fn compare(&mut self, store: &mut Store) -> Verdict {
        let found = contents(store).map_err(|error| format!("unreadable: {error}"))?;
        if found != self.acknowledged && !self.in_doubt.contains(&found) {
            return Err("the store holds neither the last acknowledged checkpoint nor a later one".into());
        }
        (self.acknowledged, self.in_doubt) = (found, Vec::new());
        Ok(())
    }

    /// With the faults over, maintenance comes to an end and leaves only what is needed.
    fn check_tidy(&mut self, store: &mut Store) -> Verdict {
        self.disk.unfill();
        if !(0..1000).any(|_| matches!(store.maintain(), Ok(false))) {
            return Err("maintenance never ends".into());
        }
        self.compare(store)?;
        let named: BTreeSet<_> =
            self.acknowledged.items.values().filter_map(|item| Some(item.blob.as_ref()?.0.id)).collect();
        let usage = store.usage();
        if files(&self.disk, ".blob").len() != named.len() || usage.disk_full {
            return Err(format!("blobs were left behind, or the disk still counts as full: {usage:?}"));
        }
        let version = if self.encryption == Encryption::On { 2 } else { 1 };
        let mut kept = files(&self.disk, "").into_iter().filter(|name| weir_store::is_store_file(name));
        if let Some(name) =
            kept.find(|name| bytes_of(&self.disk, name).get(4).is_some_and(|it| ![0, version].contains(it)))
        {
            return Err(format!("{name} does not have format {version}"));
        }
        Ok(())
    }
}

fn contents(store: &mut Store) -> Result<Model, Error> {
    let state = store.state().map(|(key, value)| (key.into(), value.into())).collect();
    let mut model = Model { state, ..Model::default() };
    for queue in store.queues() {
        model.next_positions.extend((queue.next_position > 0).then(|| (queue.name.clone(), queue.next_position)));
        let mut live = queue.live.into_iter().flatten().peekable();
        while let Some(&from) = live.peek() {
            let page = store.read(&queue.name, from)?;
            if page.positions.is_empty() || !page.positions.iter().all(|position| live.next() == Some(*position)) {
                return Err(io::Error::other(format!("positions {:?} are lost", page.lost)).into());
            }
            for (position, Record { numbers, head, body, blob }) in page.positions.iter().zip(page.records.iter()) {
                let mut bytes = Vec::new();
                if let Some(blob) = blob {
                    store.blobs().open(blob).reader()?.read_to_end(&mut bytes)?;
                }
                let item =
                    Item { numbers, head: head.into(), body: body.into(), blob: blob.map(|blob| (blob, bytes.into())) };
                model.items.insert((queue.name.clone(), *position), item);
            }
        }
    }
    Ok(model)
}

fn run(seed: u64, encryption: Encryption, ignored_syncs: &[SyncKind]) -> Verdict {
    let (mut rng, disk) = (Rng::with_seed(seed), SimDisk::new(!seed));
    disk.ignore_syncs(ignored_syncs);
    let options = Options { segment_size: 1 << rng.u8(10..18), reserve: 64 << 10 };
    let key = (encryption == Encryption::On).then_some(1);
    let mut store = Store::open(with_key(&disk, key), options.clone()).unwrap().0;
    let mut run = Run {
        encryption,
        rng,
        disk,
        options,
        acknowledged: Model::default(),
        in_doubt: Vec::new(),
        handles: Vec::new(),
    };
    for _ in 0..STEPS {
        run.step(&mut store)?;
        if !run.disk.is_powered() {
            store = run.restart(store)?;
        }
    }
    store = run.restart(store)?;
    run.check_tidy(&mut store)
}

fn run_all_seeds(encryption: Encryption) {
    let seeds = std::env::var("WEIR_SEEDS").map_or(300, |seeds| seeds.parse().expect("WEIR_SEEDS is a number"));
    for seed in 0..seeds {
        assert_eq!(run(seed, encryption, &[]), Ok(()), "seed {seed}");
    }
}

#[test]
fn power_cuts_and_faults_lose_nothing_acknowledged_and_bring_nothing_back() {
    run_all_seeds(Encryption::Off);
}

#[test]
fn nor_do_they_in_an_encrypted_store() {
    run_all_seeds(Encryption::On);
}

#[test]
fn nor_do_they_while_a_store_is_being_encrypted() {
    run_all_seeds(Encryption::Later);
}

#[test]
fn the_same_runs_fail_without_any_one_kind_of_sync() {
    for kind in SyncKind::ALL {
        assert!(
            (0..30).any(|seed| run(seed, Encryption::Off, &[kind]).is_err()),
            "nothing noticed the missing {kind:?} syncs"
        );
    }
}
