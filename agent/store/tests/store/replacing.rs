//! Records that take the place of others.

use weir_store::{Error, SimDisk};

use crate::support::{adding_noise, commit, open, read_noise, removing, settle, small};

#[test]
fn a_replacement_inside_a_block_outlasts_replay_and_repacking() {
    let disk = SimDisk::new(0);
    let mut store = open(&disk, small());
    commit(&mut store, &adding_noise(0..100, 1000));
    let mut replacement = adding_noise(20..30, 10);
    assert!(matches!(store.commit(&replacement), Err(Error::Invalid(_))), "only what is removed can be replaced");
    replacement.queues[0].removed = removing(20..60).queues.remove(0).removed;
    store.commit(&replacement).unwrap();
    for _ in 0..2 {
        drop(store);
        disk.power_cycle();
        store = open(&disk, small());
        assert_eq!(read_noise(&mut store), ((0..30).chain(60..100).collect(), Vec::new()));
        assert_eq!(store.queues()[0].raw_bytes, 60 * 1000 + 10 * 10);
        settle(&mut store);
    }
}
