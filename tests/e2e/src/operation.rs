//! A second agent, and reloads.

use weir_rig::{Process, Signal, wait_until};

use crate::harness::{Agent, LISTEN, Nginx, TAIL, append, item, lines, post};

/// Returns once the processor `new_name` runs.
fn reload(agent: &mut Agent, processors: &[&str], new_name: &str) {
    agent.set_flow(processors);
    agent.process().signal(Signal::SIGHUP);
    agent
        .wait_until("the new flow runs", |status| status.processors.iter().any(|processor| processor.name == new_name));
}

#[test]
fn a_second_agent_on_the_same_data_directory_is_refused() {
    let mut server = Nginx::up();
    let mut agent = Agent::running(&[TAIL, &post("send", "input", &server, "")]);

    let mut second = Process::spawn(&mut agent.run_command(), &agent.path("second.log"));
    wait_until("the second agent gives up", || !second.is_running());
    assert!(second.log().contains("another agent"), "{}", second.log());
    assert!(!second.wait().success());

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
