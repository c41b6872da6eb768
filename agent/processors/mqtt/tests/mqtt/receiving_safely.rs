//! ConsumeMQTT loses nothing, whatever happens to the agent or the broker.

use std::collections::BTreeSet;
use std::fs;

use weir_rig::Mosquitto;
use weir_testkit::Running;

use crate::broker::*;

const ACKNOWLEDGED: &str = "Received PUBACK from gateway (Mid: ";

fn wait_for_each(running: &Running, count: usize) {
    let distinct = |running: &Running| BTreeSet::from_iter(running.outputs().texts("Message"));
    running.wait_until("each message has come", |running| distinct(running).len() >= count);
    assert_eq!(distinct(running), BTreeSet::from_iter(numbers(count)));
}

#[test]
fn what_was_neither_stored_nor_delivered_is_not_acknowledged() {
    for (version, qos) in [("3.1.1", 1), ("3.1.1", 2), ("5", 1), ("5", 2)] {
        let broker = Mosquitto::new(20);
        let mut running = subscribed(&broker, &consumer(broker.port).set(VERSION, version).set("QoS", qos));
        running.block();
        running.disk().cut_power_after(0);
        mosquitto_pub(&broker, "-t plant/a -q 2 -m reading");
        running.wait_for_fault("cannot write a checkpoint");
        running.crash();
        running.unblock();
        let out = running.wait_for("Message", 1);
        assert_eq!(out.one("Message").text(), "reading");
        assert_eq!(out.one("Message").attribute("mqtt.isDuplicate"), "true");
    }
}

#[test]
fn what_was_acknowledged_in_arrival_order_survives_a_power_cut() {
    let broker = Mosquitto::with(20, VERBOSE);
    let mut running = subscribed(&broker, &consumer(broker.port).set("Client ID", "gateway"));
    running.block();
    send(&broker, "plant/a", &numbers(100));
    wait_for_log(&broker, ACKNOWLEDGED, 100);
    running.crash();
    running.unblock();
    assert_eq!(running.wait_for("Message", 100).texts("Message"), numbers(100));
    let log = broker.process().log();
    let ids = log.split(ACKNOWLEDGED).skip(1).map(|rest| rest.split(',').next().unwrap());
    assert_eq!(ids.collect::<Vec<_>>(), numbers(101)[1..]);
}

#[test]
fn power_cuts_in_a_backlog_lose_nothing() {
    let broker = Mosquitto::new(20);
    let mut running = subscribed(&broker, &consumer(broker.port));
    running.restart_after(|| send(&broker, "plant/a", &numbers(2000)));
    for round in 1..8 {
        running.wait_for("Message", round * 200);
        running.crash();
    }
    wait_for_each(&running, 2000);
}

#[test]
fn clean_stops_in_a_backlog_repeat_nothing() {
    for (version, qos) in [("3.1.1", 1), ("3.1.1", 2), ("5", 1), ("5", 2)] {
        let broker = Mosquitto::new(20);
        let mut running = subscribed(&broker, &consumer(broker.port).set(VERSION, version).set("QoS", qos));
        running.restart_after(|| {
            let lines = publisher(broker.port).set("QoS", 2).set("Message Demarcator", ",");
            lines.input(numbers(1500).join(",")).run();
        });
        for round in 1..5 {
            running.wait_for("Message", round * 200);
            running.restart();
        }
        wait_for_each(&running, 1500);
        assert!(running.stop().texts("Message") == numbers(1500), "MQTT {version}, QoS {qos}");
    }
}

#[test]
fn packet_ids_may_wrap() {
    let broker = Mosquitto::new(1000);
    let mut running = subscribed(&broker, &consumer(broker.port));
    // Mosquitto numbers messages as it queues them, so in one piece it would use an id twice at once.
    for (part, payloads) in numbers(70_000).chunks(10_000).enumerate() {
        send(&broker, "plant/a", payloads);
        running.wait_for("Message", (part + 1) * 10_000);
    }
    running.restart();
    send(&broker, "plant/a", &["70000"]);
    assert!(running.wait_for("Message", 70_001).texts("Message") == numbers(70_001));
}

#[test]
fn a_limit_of_our_own_slows_the_broker_and_drops_nothing() {
    for limit in [&[("Max Queue Size", "3")][..], &[(VERSION, "5"), ("Receive Maximum", "3")]] {
        let broker = Mosquitto::new(20);
        let running = subscribed(&broker, &consumer(broker.port).set_all(limit));
        send(&broker, "plant/a", &numbers(200));
        assert_eq!(running.wait_for("Message", 200).texts("Message"), numbers(200));
    }
}

#[test]
fn the_connection_stays_alive_while_intake_is_held() {
    let broker = Mosquitto::with(1000, VERBOSE);
    let running = subscribed(&broker, &consumer(broker.port).set("Client ID", "gateway").set("Keep Alive", 2));
    running.hold();
    // More than is read ahead, so that the answers to pings are stuck behind messages.
    let payloads: Vec<_> = (0..300).map(|number| format!("{number:1000}")).collect();
    send(&broker, "plant/a", &payloads);
    wait_for_log(&broker, "Received PINGREQ from gateway", 3);
    assert_eq!(running.outputs().on("Message").len(), 0);
    running.release();
    assert!(running.wait_for("Message", 300).texts("Message") == payloads);
    assert_eq!(logged(&broker, " as gateway "), 1);
}

#[test]
fn it_waits_for_a_broker_and_outlives_its_restart() {
    for version in VERSIONS {
        let mut broker = Mosquitto::new(20);
        broker.stop();
        let running = consumer(broker.port).set(VERSION, version).start();
        running.wait_for_fault("refused");
        broker.start();
        broker.wait_for_subscriber("plant/#");
        send(&broker, "plant/a", &numbers(500)[..250]);
        running.wait_for("Message", 1);
        broker.stop();
        broker.start();
        send(&broker, "plant/a", &numbers(500)[250..]);
        wait_for_each(&running, 500);
    }
}

/// Only Mosquitto's security plugin can refuse a subscription.
struct Guarded {
    broker: Mosquitto,
    rules: tempfile::NamedTempFile,
}

impl Guarded {
    fn new() -> Self {
        let mut places =
            fs::read_dir("/usr/lib").unwrap().flatten().map(|entry| entry.path()).chain(["/usr/lib".into()]);
        let plugin = places.find_map(|place| place.join("mosquitto_dynamic_security.so").canonicalize().ok()).unwrap();
        let rules = file(Self::rules(true, true));
        let settings =
            format!("{VERBOSE}\nplugin {}\nplugin_opt_config_file {}", plugin.display(), rules.path().display());
        Self { broker: Mosquitto::with(20, &settings), rules }
    }

    fn rules(subscribe: bool, unsubscribe: bool) -> String {
        format!(
            r#"{{"defaultACLAccess": {{"publishClientSend": true, "publishClientReceive": true,
            "subscribe": {subscribe}, "unsubscribe": {unsubscribe}}}, "clients": [], "groups": [], "roles": []}}"#
        )
    }

    fn allow(&mut self, subscribe: bool, unsubscribe: bool) {
        self.broker.stop();
        fs::write(&self.rules, Self::rules(subscribe, unsubscribe)).unwrap();
        self.broker.start();
    }
}

#[test]
fn a_refused_subscription_is_a_fault_and_its_retries_repeat_nothing() {
    for version in VERSIONS {
        let mut guarded = Guarded::new();
        let mut running = subscribed(&guarded.broker, &consumer(guarded.broker.port).set(VERSION, version));
        running.block();
        running.restart_after(|| {
            guarded.allow(false, true);
            send(&guarded.broker, "plant/a", &["0"]);
        });
        running.wait_for_fault("refused the subscription");
        wait_for_log(&guarded.broker, "Sending SUBACK", 4);
        guarded.allow(true, true);
        running.unblock();
        send(&guarded.broker, "plant/a", &["1"]);
        wait_for_each(&running, 2);
        assert_eq!(running.stop().texts("Message"), numbers(2));
    }
}

#[test]
fn a_former_filter_that_cannot_be_ended_does_not_stop_the_new_one() {
    let mut guarded = Guarded::new();
    guarded.allow(true, false);
    let (broker, rig) = (&guarded.broker, consumer(guarded.broker.port).set(VERSION, 5));
    let mut running = subscribed(broker, &rig);
    running.reload(&rig.set("Topic Filter", "yard/#").flow());
    running.wait_for_fault("former");
    send(broker, "yard/a", &["new"]);
    assert_eq!(running.wait_for("Message", 1).texts("Message"), ["new"]);
    assert_eq!(logged(broker, "Sending SUBACK"), 2);
}
