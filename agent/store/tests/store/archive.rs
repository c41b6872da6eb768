//! Archives come back whole, or say why not.

use std::io::{self, Read, Write};

use weir_store::{ArchiveReader, ArchiveWriter, Disk, SimDisk};

use crate::support::*;

const SIZE: usize = 1_200_000;

fn write(disk: &SimDisk, key: Option<u64>) -> io::Result<(u32, u64)> {
    let mut writer = ArchiveWriter::create(with_key(disk, key), "out", 200_000)?;
    writer.write_all(&noise(0, SIZE))?;
    writer.finish()
}

fn written(key: Option<u64>) -> SimDisk {
    let disk = SimDisk::new(0);
    assert_eq!(write(&disk, key).unwrap().0, 3);
    disk
}

fn read(disk: &SimDisk, key: Option<u64>) -> Result<(), String> {
    let mut bytes = Vec::new();
    let read = ArchiveReader::open(with_key(disk, key), "out").and_then(|mut reader| reader.read_to_end(&mut bytes));
    read.map(|_| assert!(bytes == noise(0, SIZE))).map_err(|error| error.to_string())
}

#[test]
fn a_finished_archive_survives_a_power_cut_and_an_unfinished_one_never_reads_wrong() {
    for operations in 0..30 {
        let (disk, key) = (SimDisk::new(operations), (operations % 2 == 0).then_some(1));
        disk.cut_power_after(operations);
        let is_finished = write(&disk, key).is_ok();
        disk.power_cycle();
        assert!(read(&disk, key).is_ok() || !is_finished, "{operations}");
        assert!(is_finished || operations < 29);
    }
}

#[test]
fn each_fault_is_named() {
    type Fault = fn(&SimDisk) -> io::Result<()>;
    let faults: [(Fault, &str); 7] = [
        (|disk| disk.remove("out.3"), "out.3 is missing"),
        (|disk| disk.damage("out.2", |file| file[1000] ^= 1), "out.2 is damaged after byte 72"),
        (|disk| disk.damage("out.3", |file| file.truncate(72)), "out.3 is cut short"),
        (|disk| disk.damage("out", |file| file[20] ^= 1), "the start of out is damaged"),
        (|disk| disk.damage("out", |file| file.clear()), "out is not an export"),
        (|disk| disk.rename("out.2", "out"), "out is part 2"),
        (|disk| disk.damage("out.2", |file| *file = bytes_of(&written(None), "out.2")), "not part 2 of this export"),
    ];
    for (fault, message) in faults {
        let disk = written(None);
        fault(&disk).unwrap();
        let error = read(&disk, None).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    let disk = written(Some(1));
    assert!(read(&disk, None).unwrap_err().contains("no key file"));
    assert!(read(&disk, Some(2)).unwrap_err().contains("another key"));
}

#[test]
fn a_failed_archive_leaves_nothing_and_replaces_nothing() {
    let disk = written(None);
    assert_eq!(write(&disk, None).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
    assert_eq!(read(&disk, None), Ok(()));
    let small = SimDisk::new(0);
    small.set_capacity(900_000);
    assert_eq!(write(&small, None).unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert_eq!(files(&small, ""), [""; 0]);
}
