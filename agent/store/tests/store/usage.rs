//! What ordinary use costs, and the real disk.

use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::sync::Arc;

use weir_store::{Error, Options, RealDisk, Record, SimDisk, Store};

use crate::support::*;

#[test]
fn opening_and_idling_write_nothing_and_a_small_checkpoint_is_one_write_and_one_sync() {
    let disk = SimDisk::new(0);
    let mut store = open(&disk, Options::default());
    assert_eq!(disk.counters().operations, 4);
    commit(&mut store, &adding_noise(0..1, 100));
    let before = disk.counters();
    commit(&mut store, &adding_noise(1..2, 100));
    commit(&mut store, &Default::default());
    store.rest();
    let after = disk.counters();
    assert_eq!(
        [after.operations - before.operations, after.writes - before.writes, after.syncs - before.syncs],
        [2, 1, 1]
    );
}

#[test]
fn start_up_reads_the_index_and_not_the_backlog_and_draining_copies_little() {
    let disk = SimDisk::new(0);
    let mut store = open(&disk, small());
    (0..200).for_each(|round| commit(&mut store, &adding_noise(round * 2..round * 2 + 2, 60_000)));
    assert!(disk.bytes_written() < 24_200_000, "{}", disk.bytes_written());
    drop(store);
    disk.power_cycle();

    let mut store = open(&disk, small());
    assert!(disk.counters().bytes_read < 1_000_000, "{:?}", disk.counters());
    assert_eq!(store.queues()[0].raw_bytes, 24_000_000);
    (0..400).for_each(|position| commit(&mut store, &removing(position..position + 1)));
    assert!(store.usage().bytes_written < 1_000_000 && store.usage().used < 100_000, "{:?}", store.usage());
}

#[test]
fn a_few_old_records_do_not_hold_their_segments() {
    let disk = SimDisk::new(0);
    let mut store = open(&disk, small());
    for round in 0..50 {
        commit(&mut store, &adding_noise(round * 100..round * 100 + 100, 1000));
        commit(&mut store, &removing(round * 100 + 1..round * 100 + 100));
    }
    assert!(store.usage().used < 200_000, "{:?}", store.usage());
    assert_eq!(read_noise(&mut store).0, (0..5000).step_by(100).collect::<Vec<_>>());
}

#[test]
fn a_position_cannot_be_used_twice() {
    let mut store = open(&SimDisk::new(0), small());
    commit(&mut store, &adding_noise(0..2, 1));
    assert!(matches!(store.commit(&adding_noise(1..3, 1)), Err(Error::Invalid(_))));
}

#[test]
fn a_blob_lives_as_long_as_a_handle_or_a_record() {
    let disk = SimDisk::new(0);
    let mut store = open(&disk, small());
    let [kept, passing] = [(); 2].map(|()| store.blobs().create().unwrap().finish().unwrap());
    drop((passing, store.blobs().create()));
    assert_eq!(files(&disk, ".blob").len(), 1);

    let record = Record { blob: Some(kept.reference()), ..Record::default() };
    commit(&mut store, &adding(0, [record; 2]));
    drop(kept);
    commit(&mut store, &removing(0..1));
    let reader = store.blobs().open(record.blob.unwrap()).reader().unwrap();
    commit(&mut store, &removing(1..2));
    assert_eq!(files(&disk, ".blob").len(), 1);
    drop(reader);
    assert_eq!(files(&disk, ".blob").len(), 0);
}

#[test]
fn a_blob_is_read_from_any_position() {
    use std::io::{Seek, SeekFrom};

    let store = open(&SimDisk::new(0), small());
    let content: Vec<u8> = (0..200_000u32).flat_map(u32::to_le_bytes).collect();
    let mut writer = store.blobs().create().unwrap();
    writer.write_all(&content).unwrap();
    let mut reader = writer.finish().unwrap().reader().unwrap();
    let jumps = [
        (SeekFrom::End(-8), 799_992),
        (SeekFrom::Start(262_100), 262_100),
        (SeekFrom::Current(-200), 262_000),
        (SeekFrom::Start(524_288), 524_288),
        (SeekFrom::Start(0), 0),
        (SeekFrom::End(5), 800_005),
    ];
    for (jump, position) in jumps {
        assert_eq!(reader.seek(jump).unwrap(), position as u64);
        let mut read = Vec::new();
        reader.by_ref().take(100).read_to_end(&mut read).unwrap();
        assert!(read.iter().eq(content.iter().skip(position).take(100)), "{jump:?}");
    }
    assert!(reader.seek(SeekFrom::End(-800_001)).is_err());
}

#[test]
fn new_files_belong_to_the_owner_of_the_directory() {
    let directory = tempfile::tempdir().unwrap();
    // Only root can give the directory away, and only root needs the rule.
    let _ = chown(&directory, Some(4321), None);
    let mut store = Store::open(Arc::new(RealDisk::open(directory.path()).unwrap()), small()).unwrap().0;
    commit(&mut store, &adding_noise(0..1, 10));
    let owner = |path: &std::path::Path| path.metadata().unwrap().uid();
    assert_eq!(owner(&directory.path().join("0000000000.log")), owner(directory.path()));
}

#[test]
fn the_real_disk_is_private_locked_and_keeps_data() {
    let parent = tempfile::tempdir().unwrap();
    let path = parent.path().join("data/store");
    let start = || Store::open(Arc::new(RealDisk::open(&path).unwrap()), small()).unwrap().0;
    let mut store = start();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(matches!(RealDisk::open(&path), Err(Error::Locked(_))));

    let content = b"a line of a large file\n".repeat(50_000);
    let mut writer = store.blobs().create().unwrap();
    writer.write_all(&content).unwrap();
    let blob = writer.finish().unwrap();
    let reference = blob.reference();
    commit(&mut store, &adding(0, [Record { blob: Some(reference), ..Record::default() }]));
    (0..10).for_each(|round| commit(&mut store, &adding_noise(round * 100 + 1..round * 100 + 101, 150)));
    assert!(store.usage().used < 400_000 && store.usage().available > 0, "{:?}", store.usage());
    drop((store, blob));

    let mut store = start();
    assert_eq!(read_noise(&mut store), all_of(0..1001));
    let mut read_back = Vec::new();
    store.blobs().open(reference).reader().unwrap().read_to_end(&mut read_back).unwrap();
    assert!(read_back == content);
}
