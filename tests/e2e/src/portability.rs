//! What may differ between machines and C libraries. `tests/static-build` runs these on the other builds.

use std::fs::{self, File};

use crate::harness::{Agent, LISTEN, Nginx, TAIL, append, item, lines, post, post_lines};

/// One build leaves an index, a journal, large content and a place in a rotated file; the other carries on.
fn hands_over(writer_is_native: bool) {
    let (mut server, mut large) = (Nginx::down(), Nginx::down());
    let mut agent = Agent::new();
    let listen = LISTEN.replace("input:", "listen:");
    agent.set_flow(&[TAIL, &post_lines("input", &server), &listen, &post("large", "listen", &large, "")]);
    agent.is_native = writer_is_native;
    agent.start();
    let log = agent.path("app.log");
    append(&log, &lines(0..10_000, 500));
    agent.wait_for_accepted(10_000);
    agent.stop();
    agent.start();
    agent.post(lines(0..2, 1_000_000));
    agent.kill();
    assert!(!agent.files_of_kind("blob").is_empty(), "{:?}", agent.data_files());

    append(&log, &lines(10_000..10_100, 100));
    fs::rename(&log, agent.path("elsewhere")).unwrap();
    append(&log, &lines(10_100..10_200, 100));
    agent.is_native = !writer_is_native;
    server.start();
    large.start();
    agent.start();
    server.arrivals.wait_for(0..10_200);
    assert_eq!(agent.finish().accepted, 10_201);
    server.arrivals.assert_exactly(10_200);
    large.arrivals.assert_exactly(2);
}

#[test]
fn a_store_of_the_native_build_drains_here() {
    hands_over(true);
}

#[test]
fn a_store_from_here_drains_on_the_native_build() {
    hands_over(false);
}

#[test]
fn a_file_is_followed_past_4_gib_across_a_restart() {
    let mut server = Nginx::up();
    let mut agent = Agent::new();
    let log = agent.path("app.log");
    File::create(&log).unwrap().set_len(5 << 30).unwrap();
    append(&log, &format!("\n{}", lines(1000..1100, 100)));
    let tail = TAIL.replace(" }", ", initial_start_position: Current Time }");
    agent.set_flow(&[&tail, &post("send", "input", &server, "")]);
    assert!(agent.run_command().arg("--until-idle").output().unwrap().status.success());

    append(&log, &lines(0..100, 100));
    agent.start();
    server.arrivals.wait_for(0..100);
    agent.finish();
    server.arrivals.assert_exactly(100);
}

#[test]
fn a_host_name_is_resolved() {
    let mut server = Nginx::up();
    let mut agent = Agent::running(&[LISTEN, &post("send", "input", &server, "").replace("127.0.0.1", "localhost")]);
    agent.post(item(0));
    server.arrivals.assert_exactly(1);
    agent.finish();
}
