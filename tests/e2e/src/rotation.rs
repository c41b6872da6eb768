//! TailFile loses no line to a rotation, and says so when someone else has destroyed one.

use std::fs;

use crate::harness::{Agent, Nginx, TAIL, append, lines, post_lines};

/// An agent whose store filled up before it had read the lines `0..20_000`.
fn held_back(server: &Nginx) -> Agent {
    let mut agent = Agent::new();
    agent.settings = "agent: { quota: 2 MB }".into();
    agent.set_flow(&[TAIL, &post_lines("input", server)]);
    append(&agent.path("app.log"), &lines(0..20_000, 500));
    agent.start();
    let held = agent.wait_until("the store is full", |status| status.store.full);
    assert!(held.ledger.accepted < 20_000);
    agent
}

#[test]
fn a_file_rotated_and_deleted_while_the_agent_is_held_back_is_read_to_its_end() {
    let mut server = Nginx::down();
    let mut agent = held_back(&server);
    let (log, rotated) = (agent.path("app.log"), agent.path("app.log.1"));
    fs::rename(&log, &rotated).unwrap();
    append(&log, &lines(20_000..21_000, 100));
    fs::remove_file(&rotated).unwrap();
    server.start();
    server.arrivals.assert_exactly(21_000);
    agent.finish();
}

/// An agent that was stopped after reading lines `0..100`, of a file that has since grown to 200.
fn stopped_halfway(server: &mut Nginx) -> Agent {
    let mut agent = Agent::running(&[TAIL, &post_lines("input", server)]);
    append(&agent.path("app.log"), &lines(0..100, 100));
    server.arrivals.wait_for(0..100);
    agent.finish();
    append(&agent.path("app.log"), &lines(100..200, 100));
    agent
}

#[test]
fn a_file_rotated_while_the_agent_is_down_is_found_without_a_pattern() {
    let mut server = Nginx::up();
    let mut agent = stopped_halfway(&mut server);
    fs::rename(agent.path("app.log"), agent.path("any-other-name")).unwrap();
    append(&agent.path("app.log"), &lines(200..300, 100));
    agent.start();
    server.arrivals.assert_exactly(300);
    agent.finish();
}

#[test]
fn a_file_deleted_unread_is_reported_as_a_gap() {
    let mut server = Nginx::up();
    let mut agent = stopped_halfway(&mut server);
    fs::remove_file(agent.path("app.log")).unwrap();
    append(&agent.path("app.log"), &lines(200..300, 100));
    agent.start();
    server.arrivals.wait_for(200..300);
    agent.wait_until("the gap is reported", |status| status.has_fault("gap"));
}

#[test]
fn a_file_truncated_unread_is_reported_as_a_gap() {
    let mut server = Nginx::down();
    let mut agent = held_back(&server);
    fs::write(agent.path("app.log"), lines(20_000..20_100, 100)).unwrap();
    server.start();
    server.arrivals.wait_for(20_000..20_100);
    agent.wait_until("the gap is reported", |status| status.has_fault("gap"));
}
