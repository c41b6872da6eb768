//! A full disk refuses new data honestly, still drains, and recovers unaided.

use weir_store::{SimDisk, Store};

use crate::support::*;

/// Commits as a source would, until the store says that the disk is full. Returns the next position.
fn take_in(store: &mut Store, mut next: u64, batch: u64) -> u64 {
    while !store.usage().disk_full {
        commit(store, &adding_noise(next..next + batch, 500));
        next += batch;
    }
    next
}

#[test]
fn a_disk_that_we_filled_drains_after_a_restart_and_takes_data_again() {
    for batch in [1, 100] {
        let disk = SimDisk::new(batch);
        disk.set_capacity(2 << 20);
        let end = take_in(&mut open(&disk, small()), 0, batch);
        assert!(end > 2500, "only {end} records fit");
        disk.power_cycle();

        let mut store = open(&disk, small());
        assert_eq!(read_noise(&mut store), all_of(0..end));
        (0..end).step_by(7).for_each(|first| commit(&mut store, &removing(first..first + 7)));
        assert!(!store.usage().disk_full);
        assert!(take_in(&mut store, end, batch) - end > 2500);
    }
}

#[test]
fn draining_goes_on_while_another_program_takes_every_free_byte() {
    let disk = SimDisk::new(0);
    let mut store = open(&disk, small());
    (0..20).for_each(|round| commit(&mut store, &adding_noise(round * 100..round * 100 + 100, 500)));
    drop(store);
    disk.fill();
    disk.power_cycle();

    let mut store = open(&disk, small());
    assert!(store.commit(&adding_noise(2000..3000, 500)).unwrap_err().is_disk_full());
    assert!(store.usage().disk_full);
    for first in (0..1990).step_by(10) {
        disk.fill();
        commit(&mut store, &removing(first..first + 10));
    }
    assert_eq!(read_noise(&mut store), all_of(1990..2000));

    disk.unfill();
    settle(&mut store);
    assert!(!store.usage().disk_full);
    commit(&mut store, &adding_noise(2000..3000, 500));
    assert_eq!(disk.used() - store.usage().used, small().reserve);
}

#[test]
fn a_first_start_on_a_full_disk_says_so() {
    let disk = SimDisk::new(0);
    disk.fill();
    let mut store = open(&disk, small());
    assert!(store.usage().disk_full);
    assert!(store.commit(&adding_noise(0..1, 10)).unwrap_err().is_disk_full());
    disk.unfill();
    commit(&mut store, &adding_noise(0..1, 10));
    assert!(!store.usage().disk_full);
}
