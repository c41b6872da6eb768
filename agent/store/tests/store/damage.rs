//! Damage costs only what it touches, and is named.

use std::io::{ErrorKind, Read, Write};
use std::sync::Arc;

use weir_store::{Disk, Error, Record, SimDisk, Store};

use crate::support::*;

/// Ten checkpoints of ten records in one journal segment that no snapshot covers.
fn journal_of_ten() -> (SimDisk, String) {
    let disk = SimDisk::new(1);
    let mut store = open(&disk, small());
    (0..10).for_each(|round| store.commit(&adding_noise(round * 10..round * 10 + 10, 50)).unwrap());
    let journal = files(&disk, ".log").remove(0);
    (disk, journal)
}

/// 3,000 records, some repacked and some in well-filled journal segments, after a clean stop.
fn backlog() -> SimDisk {
    let disk = SimDisk::new(2);
    let mut store = open(&disk, small());
    (0..1000).for_each(|position| commit(&mut store, &adding_noise(position..position + 1, 200)));
    (10..30).for_each(|round| commit(&mut store, &adding_noise(round * 100..round * 100 + 100, 700)));
    store.close().unwrap();
    assert!(!files(&disk, ".pack").is_empty());
    disk
}

fn offset_of(file: &[u8], position: u64) -> usize {
    let body = noise(position, 50);
    file.windows(body.len()).position(|window| window == body).unwrap()
}

#[test]
fn a_last_checkpoint_that_is_cut_short_or_ends_in_zeros_is_dropped_whole() {
    for keeps_length in [false, true] {
        let (disk, journal) = journal_of_ten();
        disk.damage(&journal, |file| {
            let length = file.len();
            file.truncate(offset_of(file, 95));
            file.resize(if keeps_length { length } else { file.len() }, 0);
        })
        .unwrap();
        let mut store = open(&disk, small());
        assert_eq!(read_noise(&mut store), all_of(0..90));
        commit(&mut store, &adding_noise(90..93, 20));
        drop(store);
        assert_eq!(read_noise(&mut open(&disk, small())), all_of(0..93));
    }
}

#[test]
fn a_bad_block_loses_only_its_own_records_even_after_repacking() {
    let (disk, journal) = journal_of_ten();
    disk.damage(&journal, |file| {
        let offset = offset_of(file, 44);
        file[offset] ^= 1;
    })
    .unwrap();
    let mut store = open(&disk, small());
    let expected = ((0..40).chain(50..100).collect(), (40..50).collect());
    assert_eq!(read_noise(&mut store), expected);
    settle(&mut store);
    assert_eq!(files(&disk, ".log"), [""; 0]);
    assert_eq!(read_noise(&mut store), expected);
}

#[test]
fn a_bad_checkpoint_is_counted_once_and_later_ones_survive() {
    let (disk, journal) = journal_of_ten();
    disk.damage(&journal, |file| {
        let lost = offset_of(file, 39) + 50..offset_of(file, 41);
        file[lost].fill(0);
    })
    .unwrap();
    let (mut store, damage) = open_damaged(&disk, small());
    assert!(matches!(&damage[..], [text] if text.contains(&journal) && text.contains("10 records")), "{damage:?}");
    settle(&mut store);
    drop(store);
    assert_eq!(read_noise(&mut open(&disk, small())).0, (0..40).chain(50..100).collect::<Vec<_>>());
}

#[test]
fn a_journal_of_zeros_is_named() {
    let (disk, journal) = journal_of_ten();
    disk.damage(&journal, |file| file.fill(0)).unwrap();
    let (mut store, damage) = open_damaged(&disk, small());
    assert!(damage[0].contains(&journal), "{damage:?}");
    commit(&mut store, &adding_noise(0..5, 50));
    assert_eq!(read_noise(&mut store), all_of(0..5));
}

#[test]
fn whichever_file_is_zeroed_halved_or_removed_every_record_is_read_or_counted() {
    for name in backlog().list().unwrap() {
        for fault in ["zeroed", "halved", "removed"] {
            let disk = backlog();
            match fault {
                "zeroed" => disk.damage(&name, |file| file.fill(0)),
                "halved" => disk.damage(&name, |file| file.truncate(file.len() / 2)),
                _ => disk.remove(&name),
            }
            .unwrap();
            let (mut store, damage) = open_damaged(&disk, small());
            settle(&mut store);
            let (found, lost) = read_noise(&mut store);
            assert_eq!(found.len() + lost.len(), 3000, "{name} {fault}");
            let holds_records = name.ends_with(".log") || name.ends_with(".pack");
            assert!(lost.len() <= if holds_records { 1500 } else { 0 }, "{name} {fault}");
            if holds_records && fault == "removed" {
                assert!(damage[0].contains(&format!("{} records", lost.len())), "{damage:?}");
            }
            assert_eq!(files(&disk, ".index").len(), 2);
        }
    }
}

#[test]
fn without_either_copy_of_the_index_the_segments_give_back_every_record() {
    let disk = backlog();
    files(&disk, ".index").iter().for_each(|name| disk.damage(name, |file| file.fill(0)).unwrap());
    let (mut store, damage) = open_damaged(&disk, small());
    assert!(damage[2].contains("rebuilt"), "{damage:?}");
    settle(&mut store);
    drop(store);
    assert_eq!(read_noise(&mut open(&disk, small())), all_of(0..3000));
}

#[test]
fn missing_and_short_blobs_are_lost_and_an_altered_one_fails_to_read() {
    let disk = SimDisk::new(3);
    let mut store = open(&disk, small());
    let blobs = [0, 1, 2].map(|seed| {
        let mut writer = store.blobs().create().unwrap();
        writer.write_all(&noise(seed, 300_000)).unwrap();
        writer.finish().unwrap()
    });
    commit(
        &mut store,
        &adding(0, blobs.iter().map(|blob| Record { blob: Some(blob.reference()), ..Record::default() })),
    );
    let names = files(&disk, ".blob");
    disk.remove(&names[0]).unwrap();
    disk.damage(&names[1], |file| file.truncate(299_000)).unwrap();
    disk.damage(&names[2], |file| file[290_000] ^= 1).unwrap();
    assert_eq!(read_noise(&mut store), (vec![2], vec![0, 1]));
    assert!(!blobs[2].is_damaged());
    assert_eq!(blobs[2].reader().unwrap().read_to_end(&mut Vec::new()).unwrap_err().kind(), ErrorKind::InvalidData);
    assert!(blobs[2].is_damaged());
}

#[test]
fn a_newer_format_is_refused_by_name() {
    for (disk, name) in [journal_of_ten(), (backlog(), "b.index".into())] {
        disk.damage(&name, |file| {
            file[4] = 9;
            let checksum = crc32fast::hash(&file[..8]);
            file[8..12].copy_from_slice(&checksum.to_le_bytes());
        })
        .unwrap();
        let refusal = Store::open(Arc::new(disk), small()).err();
        assert!(matches!(refusal, Some(Error::NewerFormat { file, found: 9 }) if file == name));
    }
}
