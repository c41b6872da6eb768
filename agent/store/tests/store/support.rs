use std::ops::Range;
use std::sync::Arc;

use weir_store::{Checkpoint, Disk, Key, Options, QueueChange, Record, SimDisk, Store};

pub const QUEUE: &str = "queue";

pub fn small() -> Options {
    Options { segment_size: 256 << 10, reserve: 256 << 10 }
}

/// Opens a store, and returns it with what it says of damage.
pub fn open_damaged(disk: &SimDisk, options: Options) -> (Store, Vec<String>) {
    let (store, recovery) = Store::open(Arc::new(disk.clone()), options).unwrap();
    (store, recovery.damage)
}

pub fn open(disk: &SimDisk, options: Options) -> Store {
    let (store, damage) = open_damaged(disk, options);
    assert_eq!(damage, [""; 0]);
    store
}

pub fn key(seed: u64) -> Key {
    Key::new(&noise(seed, 32)).unwrap()
}

/// The disk with the key of this seed, if any.
pub fn with_key(disk: &SimDisk, seed: Option<u64>) -> Arc<dyn Disk> {
    let disk = Arc::new(disk.clone());
    seed.map_or(disk.clone(), |seed| key(seed).unlock(disk))
}

pub fn bytes_of(disk: &SimDisk, name: &str) -> Vec<u8> {
    let file = disk.open(name).unwrap();
    let mut bytes = vec![0; file.size().unwrap() as usize];
    file.read_at(0, &mut bytes).unwrap();
    bytes
}

pub fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub fn adding<'a>(first: u64, records: impl IntoIterator<Item = Record<'a>>) -> Checkpoint {
    let change = QueueChange { queue: QUEUE.into(), first, added: records.into_iter().collect(), removed: Vec::new() };
    Checkpoint { queues: vec![change], state: Vec::new() }
}

/// Adds records whose bodies do not compress and follow from their positions.
pub fn adding_noise(positions: Range<u64>, size: usize) -> Checkpoint {
    let bodies: Vec<_> = positions.clone().map(|position| noise(position, size)).collect();
    adding(positions.start, bodies.iter().map(|body| Record { body, ..Record::default() }))
}

pub fn removing(positions: Range<u64>) -> Checkpoint {
    let change = QueueChange { queue: QUEUE.into(), removed: vec![positions], ..QueueChange::default() };
    Checkpoint { queues: vec![change], state: Vec::new() }
}

pub fn settle(store: &mut Store) {
    assert!((0..100_000).any(|_| !store.maintain().unwrap()), "maintenance never ends");
}

pub fn commit(store: &mut Store, checkpoint: &Checkpoint) {
    store.commit(checkpoint).unwrap();
    settle(store);
}

/// Checks the records of [`adding_noise`], and returns the positions that are readable and those that are lost.
pub fn read_noise(store: &mut Store) -> (Vec<u64>, Vec<u64>) {
    let (mut found, mut lost) = (Vec::new(), Vec::new());
    loop {
        let from = found.last().max(lost.last()).map_or(0, |last| last + 1);
        let page = store.read(QUEUE, from).unwrap();
        if page.positions.is_empty() && page.lost.is_empty() {
            return (found, lost);
        }
        for (position, record) in page.positions.iter().zip(page.records.iter()) {
            assert!(record.body == noise(*position, record.body.len()), "record {position} changed");
        }
        found.extend(page.positions);
        lost.extend(page.lost.into_iter().flatten());
    }
}

pub fn all_of(positions: Range<u64>) -> (Vec<u64>, Vec<u64>) {
    (positions.collect(), Vec::new())
}

pub fn files(disk: &SimDisk, suffix: &str) -> Vec<String> {
    disk.list().unwrap().into_iter().filter(|name| name.ends_with(suffix)).collect()
}
