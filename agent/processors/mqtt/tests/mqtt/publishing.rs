//! What PublishMQTT makes of items.

use weir_api::Dialect;
use weir_rig::Mosquitto;

use crate::broker::*;

#[test]
fn topic_qos_and_retain_come_from_each_item() {
    for version in ["auto", "3.1", "3.1.1", "5"] {
        let broker = Mosquitto::new(20);
        let tap = Tap::new(&broker, "%t %q %r %p");
        let mut rig = publisher(broker.port).set(VERSION, version);
        rig = rig.set_all(&[("Topic", "plant/${q}"), ("QoS", "${q}"), ("Retain Message", "${q:equals('1')}")]);
        for (content, qos) in [("994.44", "0"), ("é", "1"), ("", "2")] {
            rig = rig.input_with(content, &[("q", qos)]);
        }
        assert_eq!(rig.run().texts("success"), ["994.44", "é", ""]);
        assert_eq!(tap.wait_for(3), ["plant/0 0 0 994.44", "plant/1 1 1 é", "plant/2 2 0 "]);
    }
}

#[test]
fn an_item_with_a_bad_topic_or_qos_fails_alone() {
    let broker = Mosquitto::new(20);
    let tap = Tap::payloads(&broker);
    let mut rig = publisher(broker.port).set("Topic", "${topic}").set("QoS", "${qos}");
    let items = [("a/b", "1"), ("a/#", "1"), ("", "1"), ("a/\n", "1"), ("a/b", "3"), ("a/b", "1")];
    for (number, (topic, qos)) in items.into_iter().enumerate() {
        rig = rig.input_with(number.to_string(), &[("topic", topic), ("qos", qos)]);
    }
    assert_eq!(rig.run().texts("failure"), ["1", "2", "3", "4"]);
    assert_eq!(tap.wait_for(2), ["0", "5"]);
}

#[test]
fn a_demarcator_cuts_the_content() {
    let broker = Mosquitto::new(20);
    let tap = Tap::payloads(&broker);
    let rig = publisher(broker.port).dialect(Dialect::Java).set("Message Demarcator", r"\r\n");
    let out = rig.input("a\r\n\r\nb\r\n").input("").input("c").run();
    assert_eq!(out.on("success").len(), 3);
    assert_eq!(tap.wait_for(4), ["a", "", "b", "c"]);
}

#[test]
fn a_failed_piece_is_noted_and_those_before_it_are_not_sent_again() {
    let broker = Mosquitto::with(20, "max_packet_size 200");
    let tap = Tap::payloads(&broker);
    let rig = publisher(broker.port).set(VERSION, 5).set("Message Demarcator", ",");
    let out = rig.clone().input(format!("a,b,{}", "x".repeat(300))).run();
    let noted = out.one("failure").attributes.iter().find(|(name, _)| name.ends_with(".mqtt.publish.failed.index"));
    let (name, index) = noted.unwrap();
    assert_eq!(index, "2");
    assert_eq!(rig.input_with("a,b,c", &[(name, index)]).run().one("success").get(name), None);
    assert_eq!(tap.wait_for(3), ["a", "b", "c"]);
}

#[test]
fn v5_properties_are_sent() {
    let broker = Mosquitto::new(20);
    let tap = Tap::new(&broker, "%C|%E|%P");
    let rig = publisher(broker.port).dialect(Dialect::Cpp).set("MQTT Version", "5.0");
    let rig = rig.set("Content Type", "${type}").set("Message Expiry Interval", "1 h");
    rig.input_with("1", &[("type", "text/csv"), ("unit", "kPa")]).run();
    let line = tap.wait_for(1).remove(0);
    let [content_type, expiry, properties] = line.split('|').collect::<Vec<_>>()[..] else { panic!("{line}") };
    assert_eq!(content_type, "text/csv");
    assert!((3400..=3600).contains(&expiry.parse().unwrap()), "{line}");
    assert!(properties.contains("unit:kPa"), "{line}");
}

#[test]
fn large_content_arrives_whole() {
    let broker = Mosquitto::new(20);
    let tap = Tap::payloads(&broker);
    let content = numbers(500_000).join(" ");
    publisher(broker.port).input(&content).input("after").run();
    assert!(tap.wait_for(2) == [&content, "after"]);
}
