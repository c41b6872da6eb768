//! A second agent, reloads, idling, and who may read the data.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use weir_rig::{Mosquitto, Process, Publisher, Signal, wait_until};

use crate::harness::{Agent, LISTEN, Nginx, TAIL, append, consume, item, lines, post, post_lines};

/// Returns once the processor `new_name` runs.
fn reload(agent: &mut Agent, processors: &[&str], new_name: &str) {
    agent.set_flow(processors);
    agent.process().signal(Signal::SIGHUP);
    agent
        .wait_until("the new flow runs", |status| status.processors.iter().any(|processor| processor.name == new_name));
}

/// The message of a `weir run` that must fail.
fn refusal(agent: &Agent) -> String {
    let log = agent.path("refused.log");
    assert!(!Process::spawn(&mut agent.run_command(), &log).wait().success());
    fs::read_to_string(log).unwrap()
}

#[test]
fn a_second_agent_on_the_same_data_directory_is_refused() {
    let mut server = Nginx::up();
    let mut agent = Agent::running(&[TAIL, &post("send", "input", &server, "")]);

    let message = refusal(&agent);
    assert!(message.contains("another agent"), "{message}");

    assert!(agent.status().running, "the first agent still answers");
    append(&agent.path("app.log"), &lines(0..10, 100));
    server.arrivals.assert_exactly(10);
    agent.finish();
}

#[test]
fn a_reload_keeps_the_queues() {
    let (wrong, mut right) = (Nginx::down(), Nginx::up());
    let mut agent = Agent::running(&[LISTEN, &post("send", "input", &wrong, "")]);
    (0..10).for_each(|number| agent.post(item(number)));

    let added = r#"log: { type: LogAttribute, from: send.failure, drop: [success] }"#;
    reload(&mut agent, &[LISTEN, &post("send", "input", &right, ""), added], "log");
    agent.post(item(10));
    right.arrivals.assert_exactly(11);
    assert_eq!(agent.finish().delivered, 11);
}

#[test]
fn reloads_under_load_lose_and_repeat_nothing() {
    let mut server = Nginx::up();
    let mut agent = Agent::running(&[TAIL, &post_lines("input", &server)]);
    for first in (0..20_000).step_by(2000) {
        append(&agent.path("app.log"), &lines(first..first + 2000, 100));
        server.arrivals.wait_for(first..first + 1);
        let name = format!("log{first}");
        let added = format!("{name}: {{ type: LogAttribute, from: send.failure, drop: [success] }}");
        reload(&mut agent, &[TAIL, &post_lines("input", &server), &added], &name);
    }
    server.arrivals.wait_for(0..20_000);
    assert_eq!(agent.finish().accepted, 20_000);
    server.arrivals.assert_exactly(20_000);
}

#[test]
fn a_reload_parks_a_removed_connection_until_it_returns() {
    let (mut old, mut new) = (Nginx::down(), Nginx::up());
    let to_old = post("old", "input", &old, "");
    let mut agent = Agent::running(&[LISTEN, &to_old]);
    (0..10).for_each(|number| agent.post(item(number)));

    reload(&mut agent, &[LISTEN, &post("new", "input", &new, "")], "new");
    agent.post(item(10));
    new.arrivals.wait_for(10..11);
    assert_eq!(agent.status().parked(), 10);
    agent.stop();
    agent.start();
    assert_eq!(agent.status().parked(), 10);

    old.start();
    reload(&mut agent, &[LISTEN, &to_old], "old");
    old.arrivals.assert_exactly(10);
    assert_eq!(new.arrivals.numbers(), [10]);
    agent.finish();
}

#[test]
fn a_reload_of_an_invalid_flow_leaves_the_old_one_running() {
    let mut server = Nginx::up();
    let mut agent = Agent::running(&[LISTEN, &post("send", "input", &server, "")]);
    let invalid_flows = [
        (post("send", "input", &server, "request_usernam: me"), "request_usernam"),
        (post("send", "nowhere", &server, ""), "nowhere"),
        ("send: { type: InvokeHTTQ, from: input }".to_owned(), "InvokeHTTQ"),
    ];
    for (number, (send, culprit)) in (0..).zip(invalid_flows) {
        agent.set_flow(&[LISTEN, &send]);
        agent.process().signal(Signal::SIGHUP);
        wait_until("the fault is logged", || agent.process().log().contains(culprit));
        agent.post(item(number));
        server.arrivals.assert_exactly(number + 1);
    }
    agent.finish();
}

#[test]
fn an_invalid_flow_starts_nothing() {
    let server = Nginx::up();
    let agent = Agent::new();
    agent.set_flow(&[TAIL, &post("send", "input", &server, ""), "other: { type: InvokeHTTQ, from: input }"]);
    append(&agent.path("app.log"), &lines(0..10, 100));
    assert!(refusal(&agent).contains("InvokeHTTQ"));
    assert!(server.requests().is_empty() && !agent.data_dir.exists());
}

#[test]
fn an_idle_agent_writes_nothing_and_wakes_less_than_once_a_second() {
    const WINDOW: Duration = Duration::from_secs(6);
    let (broker, mut server) = (Mosquitto::new(20), Nginx::up());
    let mut agent = Agent::running(&[
        LISTEN,
        &TAIL.replace("input:", "tail:"),
        &consume(broker.port, "").replace("input:", "consume:"),
        &post_lines("[input, tail, consume]", &server),
    ]);
    broker.wait_for_subscriber("plant/#");
    let mut publisher = Publisher::connect(broker.port, 1);
    agent.post(item(0));
    append(&agent.path("app.log"), &lines(1..2, 100));
    publisher.publish("plant/7", item(2).as_bytes());
    server.arrivals.wait_for(0..3);

    let changes = || {
        let modified = |file| fs::metadata(file).and_then(|metadata| metadata.modified()).ok();
        agent.data_files().into_iter().chain([agent.path("agent.log")]).map(modified).collect::<Vec<_>>()
    };
    let is_silent = || {
        let (files, wake_ups) = (changes(), agent.process().usage().wake_ups);
        sleep(WINDOW);
        changes() == files && agent.process().usage().wake_ups < wake_ups + WINDOW.as_secs()
    };
    // The last checkpoint and the upkeep after it come first.
    wait_until("the agent falls silent", is_silent);
    assert!(is_silent(), "the agent did not stay silent");
    agent.finish();
}

#[test]
fn the_data_directory_and_all_in_it_are_private() {
    let server = Nginx::down();
    let mut agent = Agent::running(&[LISTEN, &post("send", "input", &server, "")]);
    let assert_private = |path: &Path| {
        // Upkeep may have deleted a file since it was listed.
        let mode = fs::metadata(path).map_or(0, |metadata| metadata.permissions().mode());
        assert_eq!(mode & 0o077, 0, "{} has the mode {mode:o}", path.display());
    };
    // Large content gets a file of its own, and a clean stop writes the index.
    agent.post(lines(0..10_000, 500));
    agent.stop();
    agent.start();
    assert_private(&agent.data_dir);
    assert!(agent.data_files().len() >= 5, "{:?}", agent.data_files());
    agent.data_files().iter().for_each(|file| assert_private(file));
}
