use weir_testkit::Delivery;

use crate::*;

fn impatient(rig: Rig, port: u16) -> Rig {
    rig.set("Kafka Brokers", format!("127.0.0.1:{port}")).set("Communications Timeout", "1 sec")
}

/// One after the other, since they share the relay's port.
#[test]
fn the_publisher_passes_the_suite_without_and_with_transactions() {
    let (port, relay) = KAFKA.relayed[0];
    for (name, has_transactions) in [("delivered", false), ("delivered-whole", true)] {
        topic(name, "1");
        let rig = |port| impatient(publisher(name), port).set("Transactions Enabled", has_transactions);
        Delivery::sink(port, rig, || KAFKA.run(&["read", name])).through(relay).run();
    }
}

#[test]
fn the_consumer_passes_the_suite() {
    let (port, relay) = KAFKA.relayed[1];
    topic("fetched", "1");
    let timers = [("session.timeout.ms", "1000"), ("max.poll.interval.ms", "1000"), ("fetch.max.wait.ms", "500")];
    let rig = |port| impatient(consumer("fetched"), port).dynamic_all(&timers);
    Delivery::source(port, rig, |message| send("fetched", 0, "none", &[&format!("~|{message}|")])).through(relay).run();
}
