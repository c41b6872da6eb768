//! The quota, a full disk, a large backlog, and the wear of flash.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use weir_rig::{Mosquitto, Publisher, allocated_bytes, wait_until};

use crate::harness::{Agent, LISTEN, Nginx, SmallDisk, TAIL, append, consume, item, lines, post, post_lines};

const MIB: u64 = 1 << 20;
/// 20 MB, which take about 10 MB in the store.
const LINES: u64 = 40_000;
const WIDTH: usize = 500;

fn installed(quota: &str, disk: Option<&SmallDisk>) -> Agent {
    let mut agent = Agent::new();
    agent.settings = format!("agent: {{ quota: {quota} }}");
    if let Some(disk) = disk {
        agent.data_dir = disk.path.join("data");
    }
    agent
}

/// An agent with more to read than it can store, and a listener whose answers show what it acknowledges.
fn overfed(server: &Nginx, quota: &str, disk: Option<&SmallDisk>) -> Agent {
    let mut agent = installed(quota, disk);
    agent.set_flow(&[TAIL, &LISTEN.replace("input:", "listen:"), &post_lines("[input, listen]", server)]);
    agent.start();
    agent
}

#[track_caller]
fn assert_held(agent: &mut Agent) {
    let ledger = agent.wait_until("the store is full", |status| status.store.full).ledger;
    assert!(ledger.accepted < LINES && ledger.dropped() == 0, "{ledger:?}");
    assert!(!agent.offer(item(LINES), Duration::from_secs(2)), "a full store acknowledged a request");
}

/// Every line arrives, and the listener takes requests again.
#[track_caller]
fn assert_recovers(agent: &mut Agent, server: &mut Nginx) {
    server.arrivals.wait_for(0..LINES);
    agent.wait_until("the store has room", |status| !status.store.full && status.ledger.queued == 0);
    agent.post(item(LINES + 1));
    server.arrivals.wait_for(LINES + 1..LINES + 2);
    agent.finish();
}

#[test]
fn a_full_store_pushes_back_and_then_drains() {
    let mut server = Nginx::down();
    let mut agent = overfed(&server, "4 MB", None);
    append(&agent.path("app.log"), &lines(0..LINES, WIDTH));
    assert_held(&mut agent);
    let used = allocated_bytes(&agent.data_dir);
    assert!((2 * MIB..6 * MIB).contains(&used), "{used} bytes are on disk");

    server.start();
    assert_recovers(&mut agent, &mut server);
}

#[test]
fn a_disk_that_we_fill_holds_sources_survives_a_restart_and_drains() {
    let Some(disk) = SmallDisk::new(8) else { return };
    let mut server = Nginx::down();
    let mut agent = overfed(&server, "1 GB", Some(&disk));
    append(&agent.path("app.log"), &lines(0..LINES, WIDTH));
    assert_held(&mut agent);
    agent.crash_and_restart();
    assert_held(&mut agent);
    agent.stop();
    agent.start();
    assert_held(&mut agent);

    server.start();
    assert_recovers(&mut agent, &mut server);
}

#[test]
fn a_disk_that_another_program_fills_still_drains_and_intake_resumes_unaided() {
    const STORED: u64 = 2000;
    let Some(disk) = SmallDisk::new(32) else { return };
    let mut server = Nginx::down();
    let mut agent = overfed(&server, "16 MB", Some(&disk));
    let log = agent.path("app.log");
    append(&log, &lines(0..STORED, WIDTH));
    agent.wait_for_accepted(STORED);
    // Its answer means a checkpoint, which holds the lines too.
    agent.post(item(0));

    disk.fill();
    fs::remove_file(&log).unwrap();
    append(&log, &lines(STORED..LINES, WIDTH));
    assert_held(&mut agent);
    agent.kill();
    disk.fill();
    agent.start();
    assert_held(&mut agent);

    server.start();
    server.arrivals.wait_for(0..STORED);
    disk.release();
    assert_recovers(&mut agent, &mut server);
}

#[test]
fn a_full_disk_leaves_messages_of_any_size_with_the_broker() {
    for (count, width) in [(5000, 4000), (12, 2_000_000)] {
        let Some(disk) = SmallDisk::new(8) else { return };
        let (broker, mut server) = (Mosquitto::new(20), Nginx::down());
        let mut agent = installed("1 GB", Some(&disk));
        agent.set_flow(&[&consume(broker.port, ""), &post("send", "input", &server, "")]);
        agent.start();
        broker.wait_for_subscriber("plant/#");
        let mut publisher = Publisher::connect(broker.port, 100);
        (0..count).for_each(|number| publisher.publish("plant/7", lines(number..number + 1, width).as_bytes()));
        publisher.flush();
        // What a large message leaves free may be enough for the store itself.
        agent.wait_until("the disk is full", |status| {
            status.store.full || status.faults.iter().any(|fault| fault.message.contains("No space left"))
        });

        agent.crash_and_restart();
        server.start();
        server.arrivals.wait_for(0..count);
        agent.finish();
    }
}

#[test]
fn a_large_backlog_is_not_read_at_start_and_drains_in_the_usual_memory() {
    let peak_rss = |count: u64| {
        let mut server = Nginx::down();
        let mut agent = Agent::running(&[TAIL, &post_lines("input", &server)]);
        append(&agent.path("app.log"), &lines(0..count, WIDTH));
        agent.wait_for_accepted(count);
        agent.stop();
        fs::remove_file(agent.path("app.log")).unwrap();

        agent.start();
        let read = agent.process().usage().read;
        assert!(read < 16 * MIB, "{read} bytes were read to start on {count} lines");
        server.start();
        server.arrivals.wait_for(0..count);
        let peak = agent.process().usage().peak_rss;
        agent.finish();
        peak
    };
    let (usual, large) = (peak_rss(LINES), peak_rss(10 * LINES));
    assert!(large < usual + 4 * MIB, "{usual} bytes of memory for a backlog of 20 MB, but {large} for 200 MB");
}

/// Sends steady traffic until a stretch of several checkpoints has written less than a twentieth of its payload.
/// One stretch may well write more, since a busy machine makes any link slow for a moment.
fn payload_stays_off_the_disk(mut agent: Agent, server: &mut Nginx, mut send: impl FnMut(&Agent, &str)) {
    // The kernel counts nothing on a tmpfs, so the agent's own count is checked too.
    let written = |agent: &Agent| agent.process().usage().written.max(agent.status().store.written_bytes);
    let mut number = 0;
    wait_until("the payload stays off the disk", || {
        let (before, first, mut payload) = (written(&agent), agent.status().store.checkpoints, 0);
        while agent.status().store.checkpoints < first + 3 {
            for _ in 0..10 {
                let line = lines(number..number + 1, 20_000);
                send(&agent, &line);
                server.arrivals.wait_for(number..number + 1);
                (number, payload) = (number + 1, payload + line.len() as u64);
                sleep(Duration::from_millis(10));
            }
        }
        written(&agent) - before < payload / 20
    });
    assert_eq!(agent.finish().delivered, number);
}

#[test]
fn lines_of_a_file_do_not_reach_the_disk_on_a_healthy_link() {
    let mut server = Nginx::up();
    let agent = Agent::running(&[TAIL, &post("send", "input", &server, "")]);
    payload_stays_off_the_disk(agent, &mut server, |agent, line| append(&agent.path("app.log"), line));
}

#[test]
fn acknowledged_messages_do_not_reach_the_disk_on_a_healthy_link() {
    let (broker, mut server) = (Mosquitto::new(20), Nginx::up());
    let agent = Agent::running(&[&consume(broker.port, ""), &post("send", "input", &server, "")]);
    broker.wait_for_subscriber("plant/#");
    let mut publisher = Publisher::connect(broker.port, 1);
    payload_stays_off_the_disk(agent, &mut server, |_, line| publisher.publish("plant/7", line.as_bytes()));
}
