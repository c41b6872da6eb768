//! What a key hides and refuses. The model test cuts the power.

use std::io::{Read, Write};

use weir_store::{Checkpoint, Disk, Error, Key, Record, SimDisk, Store};

use crate::support::*;

fn open_with(disk: &SimDisk, key: Option<u64>) -> Result<Store, Error> {
    Ok(Store::open(with_key(disk, key), small())?.0)
}

/// Records, state and a blob, each of which holds the noise of seed 7.
fn filled(key: Option<u64>) -> (SimDisk, Store) {
    let disk = SimDisk::new(0);
    let mut store = open_with(&disk, key).unwrap();
    let mut writer = store.blobs().create().unwrap();
    writer.write_all(&noise(7, 600_000)).unwrap();
    let blob = writer.finish().unwrap();
    commit(&mut store, &adding(0, [Record { blob: Some(blob.reference()), ..Record::default() }]));
    (0..5).for_each(|round| commit(&mut store, &adding_noise(round * 100 + 1..round * 100 + 101, 1000)));
    commit(&mut store, &Checkpoint { state: vec![("cursor".into(), Some(noise(7, 100)))], ..Checkpoint::default() });
    (disk, store)
}

fn assert_whole(store: &mut Store) {
    assert_eq!(read_noise(store), all_of(0..501));
    assert!(store.state().eq([("cursor", &noise(7, 100)[..])]));
    assert!(large_content(store).unwrap() == noise(7, 600_000));
}

fn large_content(store: &mut Store) -> std::io::Result<Vec<u8>> {
    let blob = store.read(QUEUE, 0).unwrap().records.iter().next().unwrap().blob.unwrap();
    let mut content = Vec::new();
    store.blobs().open(blob).reader()?.read_to_end(&mut content).map(|_| content)
}

fn telling_files(disk: &SimDisk) -> Vec<String> {
    let secrets = [&noise(7, 16)[..6], b"cursor"].map(<[u8]>::to_vec);
    let tells = |name: &String| bytes_of(disk, name).windows(6).any(|bytes| secrets.iter().any(|it| it == bytes));
    files(disk, "").into_iter().filter(tells).collect()
}

#[test]
fn no_file_shows_records_state_or_large_content() {
    assert!(telling_files(&filled(None).0).len() >= 3);
    let (disk, store) = filled(Some(1));
    store.close().unwrap();
    assert_eq!(telling_files(&disk), [""; 0]);
    assert_whole(&mut open_with(&disk, Some(1)).unwrap());
}

#[test]
fn the_same_work_never_gives_the_same_bytes() {
    let [one, other] = [(); 2].map(|()| bytes_of(&filled(Some(1)).0, "0000000001.blob"));
    assert!(one.iter().zip(&other).filter(|(one, other)| one == other).count() < one.len() / 100);
}

#[test]
fn a_wrong_or_missing_key_is_not_damage_and_changes_nothing() {
    for lost_indexes in [&[][..], &["a.index"], &["a.index", "b.index"]] {
        let (disk, _) = filled(Some(1));
        lost_indexes.iter().for_each(|name| disk.damage(name, |file| file.fill(0)).unwrap());
        let written = disk.bytes_written();
        assert!(matches!(open_with(&disk, None), Err(Error::KeyNeeded)));
        assert!(matches!(open_with(&disk, Some(2)), Err(Error::WrongKey)));
        assert_eq!(disk.bytes_written(), written);
        assert_eq!(read_noise(&mut open_with(&disk, Some(1)).unwrap()), all_of(0..501));
    }
}

#[test]
fn a_plain_store_is_encrypted_whole_by_maintenance() {
    let (disk, _) = filled(None);
    let mut store = open_with(&disk, Some(1)).unwrap();
    assert!(!store.is_encrypted() && store.plain_files() > 2);
    assert_whole(&mut store);
    while store.maintain().unwrap() {
        assert!(matches!(open_with(&disk, None), Err(Error::KeyNeeded)));
    }
    assert_eq!((store.plain_files(), telling_files(&disk)), (0, Vec::new()));
    drop(store);
    disk.power_cycle();
    assert_whole(&mut open_with(&disk, Some(1)).unwrap());
}

#[test]
fn a_file_of_a_plain_store_does_not_pass_in_an_encrypted_one() {
    let ((plain, _), (disk, _)) = (filled(None), filled(Some(1)));
    let name = "0000000001.blob";
    disk.damage(name, |file| file[..600_000].copy_from_slice(&bytes_of(&plain, name)[..600_000])).unwrap();
    assert!(large_content(&mut open_with(&disk, Some(1)).unwrap()).is_err());
}

#[test]
fn a_key_is_long_enough_and_survives_an_editor() {
    let text = "0123456789abcdef".repeat(4);
    let id = |text: &str| Key::new(text.as_bytes()).map(|key| key.id()).ok();
    assert!(id(&text).is_some() && id(&text) == id(&format!("\u{feff}{text}\r\n")));
    assert_eq!([id(""), id("secret"), id(&text.repeat(100))], [None; 3]);
}

#[test]
fn files_that_only_look_like_segments_are_left_alone() {
    let disk = SimDisk::new(0);
    disk.create("2024.log").unwrap().write_at(0, b"someone's own log").unwrap();
    commit(&mut open(&disk, small()), &adding_noise(0..1, 10));
    assert_eq!(bytes_of(&disk, "2024.log"), b"someone's own log");
}
