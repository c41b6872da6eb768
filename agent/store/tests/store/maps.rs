//! Maps, against a model and at size.

use std::collections::BTreeMap;

use weir_store::{Checkpoint, Draft, Map, Options, SimDisk, Store};

use crate::support::*;

fn write(map: &mut Map, store: &mut Store) {
    commit(store, &Checkpoint { queues: map.cut().into_iter().collect(), ..Checkpoint::default() });
}

fn set(map: &mut Map, key: &[u8], value: Option<&[u8]>) {
    let mut draft = Draft::default();
    map.set(&mut draft, key, value).unwrap();
    map.apply(&draft);
}

fn get(map: &mut Map, key: &[u8]) -> Option<Vec<u8>> {
    map.get(&Draft::default(), key).unwrap()
}

#[test]
fn a_map_comes_back_as_of_its_last_checkpoint() {
    for seed in 0..6 {
        let (disk, mut rng) = (SimDisk::new(seed), fastrand::Rng::with_seed(seed));
        let open = || Store::open(with_key(&disk, (seed % 2 == 0).then_some(1)), small()).unwrap().0;
        let (mut store, mut stored) = (open(), BTreeMap::new());
        for _ in 0..4 {
            let (mut map, mut model) = (Map::load("m", &mut store).unwrap().0, stored.clone());
            for _ in 0..150 {
                let (mut draft, mut drafted) = (Draft::default(), BTreeMap::new());
                for _ in 0..rng.u8(..12) {
                    let key = rng.u16(..500).to_le_bytes();
                    assert_eq!(
                        map.get(&draft, &key).unwrap(),
                        drafted.get(&key).or(model.get(&key)).cloned().flatten()
                    );
                    let value = (rng.u8(..5) > 0).then(|| vec![rng.u8(..); rng.usize(..9000)]);
                    map.set(&mut draft, &key, value.as_deref()).unwrap();
                    drafted.insert(key, value);
                }
                if rng.u8(..8) > 0 {
                    map.apply(&draft);
                    model.extend(drafted);
                }
                if !map.tidy(usize::MAX, 1).unwrap() || rng.u8(..8) == 0 {
                    write(&mut map, &mut store);
                    stored = model.clone();
                } else if let Some(change) = rng.bool().then(|| map.cut()).flatten() {
                    map.undo(change);
                }
            }
            let mut keys = 0;
            map.for_each_key(&mut |_| keys += 1).unwrap();
            assert_eq!(keys, model.values().flatten().count());
            drop((map, store));
            disk.power_cycle();
            store = open();
        }
    }
}

#[test]
fn the_oldest_entry_goes_first_unless_it_was_read() {
    for (reprieves, evicted) in [(0, b"a"), (1, b"b")] {
        let mut map = Map::new("m", open(&SimDisk::new(0), small()).blobs());
        map.tidy(2, reprieves).unwrap();
        [b"a", b"b", b"c"].into_iter().for_each(|key| set(&mut map, key, Some(b"")));
        get(&mut map, b"a");
        map.tidy(2, reprieves).unwrap();
        let gone: Vec<_> = [b"a", b"b", b"c"].into_iter().filter(|key| get(&mut map, *key).is_none()).collect();
        assert_eq!(gone, [evicted]);
    }
}

#[test]
fn a_checkpoint_of_a_large_map_writes_only_what_changed() {
    let mut store = open(&SimDisk::new(0), Options::default());
    let mut map = Map::new("m", store.blobs());
    set(&mut map, b"large", Some(&noise(1, 3 << 20)));
    for key in 0..100_000u32 {
        set(&mut map, &key.to_le_bytes(), Some(b"seen"));
        if map.is_behind() {
            write(&mut map, &mut store);
        }
    }
    write(&mut map, &mut store);
    let before = store.usage().bytes_written;
    set(&mut map, &7u32.to_le_bytes(), None);
    map.tidy(usize::MAX, 0).unwrap();
    write(&mut map, &mut store);
    assert!(store.usage().bytes_written - before < 200);
    let (mut map, lost) = Map::load("m", &mut store).unwrap();
    let missing: Vec<_> = (0..100_000u32).filter(|key| get(&mut map, &key.to_le_bytes()).is_none()).collect();
    assert_eq!((missing, lost), (vec![7], 0));
    assert!(get(&mut map, b"large") == Some(noise(1, 3 << 20)));
}
