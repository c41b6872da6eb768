//! A backlog takes at most a quarter of the size of its input.

use fastrand::Rng;
use weir_store::{Options, Record, SimDisk};

use crate::samples::{reading, request};
use crate::support::*;

#[test]
fn a_trickle_of_one_reading_per_checkpoint_ends_up_compact() {
    let (disk, mut rng) = (SimDisk::new(0), Rng::with_seed(0));
    let mut store = open(&disk, Options { segment_size: 1 << 20, ..small() });
    let (mut input, mut committed, mut millis) = (0, 0, 1_772_439_300_000);
    for position in 0..50_000 {
        millis += rng.u64(..40);
        let body = reading(&mut rng, millis);
        let numbers = [0x0123_4567_89AB_CDEF, position, millis, millis, position * 20];
        let head = b"\x0Amqtt.topic\x10plant/7/readings\x0Bmqtt.broker\x14tcp://localhost:1883";
        let mut checkpoint = adding(position, [Record { numbers, head, body: body.as_bytes(), blob: None }]);
        checkpoint.state.push(("ledger".into(), Some(noise(position, 150))));
        let before = disk.bytes_written();
        store.commit(&checkpoint).unwrap();
        committed += disk.bytes_written() - before;
        settle(&mut store);
        input += body.len() as u64;
    }
    let (used, written) = (store.usage().used, disk.bytes_written());
    println!("{input} bytes of input take {used}; {committed} were committed and {written} written");
    assert!(used <= input / 4);
    assert!(written <= committed + committed / 8);
}

#[test]
fn merged_access_logs_are_compact_and_written_once() {
    let (disk, mut rng) = (SimDisk::new(0), Rng::with_seed(0));
    let mut store = open(&disk, Options::default());
    let mut lines = 0;
    for position in 0..80 {
        let count = rng.u64(180..1800);
        let body: String = (lines..lines + count).map(|line| request(&mut rng, line / 50) + "\n").collect();
        commit(&mut store, &adding(position, [Record { body: body.as_bytes(), ..Record::default() }]));
        lines += count;
    }
    let (used, raw) = (store.usage().used, store.queues()[0].raw_bytes);
    println!("{lines} lines of {} bytes take {} each", raw / lines, used / lines);
    assert!(used <= lines * 183 / 4);
    assert!(disk.bytes_written() <= used);
}

#[test]
fn a_slow_queue_among_many_checkpoints_ends_up_in_few_blocks() {
    let disk = SimDisk::new(0);
    let mut store = open(&disk, Options::for_quota(1 << 20));
    for position in 0..500 {
        let mut checkpoint = adding_noise(position..position + 1, 50);
        checkpoint.state.push(("cursor".into(), Some(noise(position, 9000))));
        commit(&mut store, &checkpoint);
    }
    assert!(store.read(QUEUE, 0).unwrap().positions.len() > 200);
    assert_eq!(read_noise(&mut store), all_of(0..500));
}
