//! A source acknowledges, deletes or moves past an item only when the item is safe.

use std::fs;
use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::thread::sleep;
use std::time::Duration;

use weir_rig::{Mosquitto, Publisher, wait_for_port, wait_until};

use crate::harness::{Agent, CHECKPOINT_INTERVAL, LISTEN, Nginx, consume, item, post, post_lines, rng};

#[test]
fn a_request_is_answered_only_when_its_item_is_safe_even_in_a_merge_bin() {
    let mut server = Nginx::down();
    let mut agent = Agent::running(&[LISTEN, &post_lines("input", &server)]);
    for number in 0..20 {
        agent.post(item(number));
        agent.crash_and_restart();
    }
    server.start();
    server.arrivals.assert_exactly(20);
    assert_eq!(agent.finish().accepted, 20);
}

#[test]
fn a_file_is_deleted_only_when_every_copy_is_safe() {
    let (mut healthy, mut unreachable) = (Nginx::up(), Nginx::down());
    let mut agent = Agent::new();
    fs::create_dir(agent.path("inbox")).unwrap();
    agent.set_flow(&[
        r##"input: { type: GetFile, input_directory: "#{dir}/inbox" }"##,
        &post("first", "input", &healthy, ""),
        &post("second", "input", &unreachable, ""),
    ]);
    for number in 0..5 {
        let file = agent.path("inbox/report.txt");
        fs::write(&file, item(number)).unwrap();
        agent.spawn();
        wait_until("the file is deleted", || !file.exists());
        agent.kill();
    }
    unreachable.start();
    agent.start();
    healthy.arrivals.wait_for(0..5);
    unreachable.arrivals.wait_for(0..5);
    agent.finish();
}

#[test]
fn a_kill_just_after_a_qos_1_message_leaves_it_stored_or_unacknowledged() {
    let (broker, mut server) = (Mosquitto::new(20), Nginx::down());
    let mut agent = Agent::running(&[&consume(broker.port, ""), &post("send", "input", &server, "")]);
    broker.wait_for_subscriber("plant/#");
    let (mut publisher, mut rng) = (Publisher::connect(broker.port, 1), rng());
    for number in 0..20 {
        let accepted = agent.status().ledger.accepted;
        publisher.publish("plant/7", item(number).as_bytes());
        agent.wait_for_accepted(accepted + 1);
        // Half of the kills come at once, the others around the time of the acknowledgement.
        sleep(Duration::from_millis(number % 2 * rng.u64(..400)));
        agent.crash_and_restart();
    }
    server.start();
    server.arrivals.wait_for(0..20);
    agent.finish();
}

#[test]
fn without_acknowledgements_a_crash_loses_nothing_older_than_a_checkpoint_interval() {
    let mut server = Nginx::down();
    let listen = r##"input: { type: ListenSyslog, tcp_port: "#{port}", parse_messages: false }"##;
    let mut agent = Agent::running(&[listen, &post_lines("input.success", &server)]);
    wait_for_port(agent.port);
    let mut sender = TcpStream::connect((Ipv4Addr::LOCALHOST, agent.port)).unwrap();
    let message = |number| format!("<14>1 2026-03-02T08:15:00Z gateway app - - - {}", item(number));
    (0..1000).for_each(|number| writeln!(sender, "{}", message(number)).unwrap());
    agent.wait_for_accepted(1000);
    sleep(CHECKPOINT_INTERVAL);

    agent.crash_and_restart();
    server.start();
    agent.finish();
    server.stop();
    let bodies: Vec<_> = server.requests().into_iter().map(|request| request.body).collect();
    let arrived = String::from_utf8(bodies.join(&b'\n')).unwrap();
    assert!(arrived.lines().eq((0..1000).map(message)), "{} of 1000 arrived", arrived.lines().count());
}
