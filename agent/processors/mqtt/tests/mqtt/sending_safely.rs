//! PublishMQTT counts as delivered only what the broker has confirmed, and no item blocks the rest.

use std::collections::BTreeSet;

use weir_rig::{Mosquitto, Signal, wait_until};

use crate::broker::*;

fn wait_for_each(tap: &Tap, count: usize) {
    let expected = BTreeSet::from_iter(numbers(count));
    wait_until("each message has arrived", || BTreeSet::from_iter(tap.lines()) == expected);
}

#[test]
fn what_was_in_flight_when_the_broker_died_is_sent_again() {
    for qos in 0..3 {
        let mut broker = Mosquitto::with(20, VERBOSE);
        let running = publisher(broker.port).set("QoS", qos).set("Client ID", "gateway").input("first").start();
        running.wait_for("success", 1);
        broker.process().signal(Signal::SIGSTOP);
        numbers(50).iter().for_each(|number| running.feed(number));
        running.wait_until_safe();
        assert_eq!(running.outputs().on("success").len(), 1, "QoS {qos}");
        broker.process().signal(Signal::SIGKILL);
        broker.stop();
        broker.start();
        assert_eq!(running.wait_for("success", 51).texts("success")[1..], numbers(50));
        assert_eq!(logged(&broker, "Received PUBLISH from gateway"), 51);
    }
}

#[test]
fn after_a_power_cut_the_session_is_clean_and_nothing_is_swallowed() {
    let broker = Mosquitto::with(20, "log_type notice");
    let tap = Tap::payloads(&broker);
    let mut running = publisher(broker.port).set("QoS", 2).set("Client ID", "gateway").start();
    numbers(1000).iter().for_each(|number| running.feed(number));
    running.wait_until_safe();
    for round in 1..5 {
        running.wait_for("success", round * 150);
        running.crash();
    }
    wait_for_each(&tap, 1000);
    assert_eq!(logged(&broker, " as gateway (p2, c1"), logged(&broker, " as gateway "));
}

#[test]
fn clean_stops_repeat_nothing() {
    for qos in 0..3 {
        let broker = Mosquitto::new(20);
        let tap = Tap::payloads(&broker);
        let mut running = publisher(broker.port).set("QoS", qos).start();
        numbers(1500).iter().for_each(|number| running.feed(number));
        for round in 1..4 {
            running.wait_for("success", round * 200);
            running.restart();
        }
        wait_for_each(&tap, 1500);
        assert!(tap.lines() == numbers(1500), "QoS {qos}");
    }
}

#[test]
fn a_refusal_is_credited_to_its_message_when_packet_ids_wrap() {
    let broker = Mosquitto::with(1000, "message_size_limit 10");
    let mut running = publisher(broker.port).set(VERSION, 5).start();
    let is_large = |number: &usize| number % 5000 == 535;
    let content = |number| if is_large(&number) { format!("{number:20}") } else { number.to_string() };
    (0..70_000).for_each(|number| running.feed(content(number)));
    let out = running.settle();
    assert_eq!(out.texts("failure"), (0..70_000).filter(is_large).map(content).collect::<Vec<_>>());
    assert_eq!(out.on("success").len(), 70_000 - 14);
}

#[test]
fn a_backlog_passes_a_broker_that_takes_one_at_a_time() {
    for (version, qos) in [("5", 1), ("5", 2), ("3.1.1", 1), ("3.1.1", 2)] {
        let broker = Mosquitto::with(1, "set_tcp_nodelay true");
        let tap = Tap::payloads(&broker);
        let rig = publisher(broker.port).set(VERSION, version).set("QoS", qos);
        let out = numbers(150).iter().fold(rig, |rig, number| rig.input(number)).run();
        assert_eq!(out.texts("success"), numbers(150), "MQTT {version}, QoS {qos}");
        wait_for_each(&tap, 150);
    }
}

#[test]
fn a_message_that_is_too_large_is_dead_lettered_alone() {
    for (version, qos, limit) in [("3.1.1", 0, 5000), ("3.1.1", 1, 5000), ("3.1.1", 1, 200), ("5", 1, 5000)] {
        let broker = Mosquitto::with(20, &format!("max_packet_size {limit}"));
        let tap = Tap::payloads(&broker);
        let rig = publisher(broker.port).set(VERSION, version).set("QoS", qos).unwired("failure");
        let (over, far_over) = ("x".repeat(limit + 100), "y".repeat(3 << 20));
        let out = rig.input("0").input(&over).input("1").input(&far_over).input("2").run();
        assert_eq!(out.texts("success"), numbers(3));
        assert_eq!(out.dead_letters().len(), 2);
        assert!(out.dead_letters().iter().all(|letter| letter.attribute("dead.letter.reason").contains("too large")));
        wait_for_each(&tap, 3);
    }
}

#[test]
fn a_refused_message_is_kept_while_the_rest_flow_and_goes_once_it_is_allowed() {
    for qos in [1, 2] {
        let rules = file("topic readwrite plant/open\n");
        let broker = Mosquitto::with(20, &format!("acl_file {}", rules.path().display()));
        let rig = publisher(broker.port).set(VERSION, 5).set("QoS", qos).set("Topic", "plant/${door}");
        let rig = rig.set("yield", "1 ms").set("penalty", "10 ms").input_with("refused", &[("door", "shut")]);
        let running = rig.start();
        running.wait_for_fault("not authorized");
        running.feed_with("allowed", &[("door", "open")]);
        assert_eq!(running.wait_for("success", 1).texts("success"), ["allowed"]);
        std::fs::write(&rules, "topic readwrite plant/#\n").unwrap();
        broker.process().signal(Signal::SIGHUP);
        assert_eq!(running.wait_for("success", 2).routes(), ["success"]);
    }
}

#[test]
fn what_the_broker_does_not_support_is_named_and_kept() {
    for (setting, property, value, fault) in
        [("max_qos 1", "QoS", "2", "no QoS above 1"), ("retain_available false", "Retain", "true", "retained")]
    {
        let broker = Mosquitto::with(20, setting);
        let running = publisher(broker.port).set(VERSION, 5).set(property, value).input("1").start();
        running.wait_for_fault(fault);
        assert!(running.stop().routes().is_empty());
    }
}
