//! What ConsumeMQTT makes of messages.

use weir_api::Dialect;
use weir_rig::Mosquitto;

use crate::broker::*;

#[test]
fn a_message_keeps_its_bytes_and_is_described() {
    for version in ["auto", "3.1", "3.1.1", "5"] {
        let broker = Mosquitto::new(20);
        let running = subscribed(&broker, &consumer(broker.port).set(VERSION, version).set("QoS", 2));
        for qos in 0..3 {
            mosquitto_pub(&broker, &format!("-t plant//温度 -q {qos} -m 994.44"));
            running.wait_for("Message", qos + 1);
        }
        send(&broker, "plant", &[&[0xFF, 0][..], &[]]);
        running.wait_for("Message", 5);
        let out = running.stop();
        let messages = out.on("Message");
        for (qos, message) in messages[..3].iter().enumerate() {
            assert_eq!(message.text(), "994.44");
            let described = message
                .attributes
                .iter()
                .filter_map(|(name, value)| Some(format!("{}={value}", name.strip_prefix("mqtt.")?)));
            let expected = format!(
                "broker={} isDuplicate=false isRetained=false qos={qos} topic=plant//温度 \
                 topic.segment.0=plant topic.segment.1= topic.segment.2=温度",
                uri(broker.port)
            );
            assert_eq!(described.collect::<Vec<_>>().join(" "), expected);
        }
        assert_eq!((&messages[3].content[..], &messages[4].content[..]), (&[0xFF, 0][..], &[][..]));
        assert_eq!((messages[4].attribute("mqtt.topic"), messages[4].get("mqtt.topic.segment.1")), ("plant", None));
    }
}

#[test]
fn a_retained_message_is_marked_and_a_resumed_v5_session_gets_it_once() {
    let broker = Mosquitto::new(20);
    mosquitto_pub(&broker, "-t plant/a -q 1 -r -m kept");
    let mut running = consumer(broker.port).set(VERSION, 5).start();
    running.wait_for("Message", 1);
    running.restart();
    wait_for_log(&broker, "plant/#", 2);
    send(&broker, "plant/a", &["live"]);
    let out = running.wait_for("Message", 2);
    assert_eq!(out.texts("Message"), ["kept", "live"]);
    let flags: Vec<_> = out.on("Message").iter().map(|message| message.attribute("mqtt.isRetained")).collect();
    assert_eq!(flags, ["true", "false"]);
}

#[test]
fn a_group_shares_the_messages() {
    for version in VERSIONS {
        let broker = Mosquitto::new(20);
        let rig = consumer(broker.port).set(VERSION, version).set("Group ID", "gateways");
        let members = ["a", "b"].map(|id| subscribed(&broker, &rig.clone().set("Client ID", id)));
        send(&broker, "plant/a", &numbers(10));
        let mut all = members.map(|member| member.wait_for("Message", 5).texts("Message")).concat();
        all.sort();
        assert_eq!(all, numbers(10));
    }
}

#[test]
fn a_demarcator_joins_what_arrives_together() {
    let broker = Mosquitto::new(1000);
    let mut running = subscribed(&broker, &consumer(broker.port).set("Message Demarcator", ";"));
    running.restart_after(|| send(&broker, "plant/a", &numbers(500)));
    running.wait_until("all have come", |running| running.outputs().texts("Message").join(";").ends_with("499"));
    let out = running.stop();
    assert_eq!(out.texts("Message").join(";"), numbers(500).join(";"));
    let first = &out.on("Message")[0];
    assert_eq!((first.attribute("mqtt.broker"), first.get("mqtt.topic")), (uri(broker.port).as_str(), None));
}

#[test]
fn an_empty_demarcator_joins_nothing() {
    let broker = Mosquitto::new(20);
    let rig = consumer(broker.port).dialect(Dialect::Java).set("Message Demarcator", "${literal('')}");
    let running = subscribed(&broker, &rig);
    send(&broker, "plant/a", &["one"]);
    assert_eq!(running.wait_for("Message", 1).one("Message").attribute("mqtt.topic"), "plant/a");
}

#[test]
fn v5_properties_become_attributes_but_never_replace_ours() {
    let broker = Mosquitto::new(20);
    let rig = consumer(broker.port).dialect(Dialect::Cpp).set("MQTT Version", "5.0");
    let running = subscribed(&broker, &rig.set("Attribute From Content Type", "mime.type"));
    let properties = "-D publish user-property unit kPa -D publish user-property mqtt.topic other";
    mosquitto_pub(&broker, &format!("-t plant/a -q 1 -m 1 -D publish content-type text/csv {properties}"));
    mosquitto_pub(&broker, "-t plant/a -q 1 -m 2");
    let out = running.wait_for("Message", 2);
    let values = |index: usize| ["unit", "mime.type", "mqtt.topic"].map(|name| out.on("Message")[index].get(name));
    assert_eq!(values(0), [Some("kPa"), Some("text/csv"), Some("plant/a")]);
    assert_eq!(values(1), [None, None, Some("plant/a")]);
}

#[test]
fn a_large_message_passes_and_one_above_the_limit_is_dead_lettered_alone() {
    for version in VERSIONS {
        let broker = Mosquitto::new(20);
        let rig = consumer(broker.port).set(VERSION, version).set("Maximum Message Size", "2 MB");
        let mut running = subscribed(&broker, &rig);
        let payloads = ["a".repeat(11_000), "b".repeat(2 << 20), "c".repeat(5 << 20), "d".to_owned()];
        send(&broker, "plant/a", &payloads);
        running.wait_for("Message", 3);
        running.restart();
        send(&broker, "plant/a", &["e"]);
        running.wait_for("Message", 4);
        let out = running.stop();
        assert!(out.texts("Message") == [&payloads[0], &payloads[1], "d", "e"]);
        let [letter] = out.dead_letters() else { panic!("{:?}", out.dead_letters()) };
        assert!(letter.attribute("dead.letter.reason").contains("5242880 bytes"), "{letter:?}");
        assert_eq!(letter.attribute("mqtt.topic"), "plant/a");
    }
}

#[test]
fn a_new_filter_applies_and_the_old_one_stops() {
    for version in VERSIONS {
        let broker = Mosquitto::with(20, VERBOSE);
        let rig = consumer(broker.port).set(VERSION, version);
        let mut running = subscribed(&broker, &rig);
        running.reload(&rig.set("Topic Filter", "yard/#").flow());
        wait_for_log(&broker, "Sending UNSUBACK", 1);
        send(&broker, "plant/a", &["old"]);
        send(&broker, "yard/a", &["new"]);
        assert_eq!(running.wait_for("Message", 1).texts("Message"), ["new"]);
    }
}

#[test]
fn only_a_lasting_session_keeps_what_comes_meanwhile() {
    let cases: [(_, &[_], _); 7] = [
        (Dialect::Native, &[], true),
        (Dialect::Native, &[(VERSION, "5")], true),
        (Dialect::Java, &[], false),
        (Dialect::Java, &[(VERSION, "5"), ("Session state", "false")], true),
        (Dialect::Cpp, &[("Clean Session", "false")], true),
        (Dialect::Cpp, &[(VERSION, "5.0"), ("Clean Start", "false")], false),
        (Dialect::Cpp, &[(VERSION, "5.0"), ("Clean Start", "false"), ("Session Expiry Interval", "1 h")], true),
    ];
    for (dialect, settings, lasts) in cases {
        let broker = Mosquitto::new(20);
        let rig = consumer(broker.port).dialect(dialect).set("QoS", 1).set_all(settings);
        assert_eq!(rig.warnings().contains("lasting session"), !lasts, "{settings:?}");
        let mut running = subscribed(&broker, &rig);
        running.restart_after(|| send(&broker, "plant/a", &["meanwhile"]));
        wait_for_log(&broker, "plant/#", 2);
        send(&broker, "plant/a", &["after"]);
        let expected = &["meanwhile", "after"][usize::from(!lasts)..];
        assert_eq!(running.wait_for("Message", expected.len()).texts("Message"), expected, "{settings:?}");
    }
}
