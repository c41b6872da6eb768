//! What `weir check` says. Nothing here connects.

use weir_api::Dialect;

use crate::broker::*;

#[test]
fn mistakes_are_named() {
    for (name, value, problem) in [
        ("Broker URI", "http://localhost", "scheme"),
        ("Broker URI", "tcp://localhost,ssl://localhost", "all of the URIs"),
        ("Topic Filter", "a/#/b", "wildcard"),
        ("Group ID", "a/b", "cannot hold"),
        ("QoS", "3", "not one of"),
        ("Password", "sesame", "needs a Username"),
        ("Last Will Message", "gone", "needs a Last Will Topic"),
        ("Keep Alive", "2 days", "longer than MQTT allows"),
        ("Connection Timeout", "0", "above zero"),
        ("Receive Maximum", "5", "no effect"),
        ("Security CA", "ca.pem", "only an ssl or wss URI"),
    ] {
        let problems = consumer(1883).set(name, value).problems();
        assert!(problems.contains(problem), "{name}: {problems}");
    }
    assert!(publisher(1883).set("Topic", "a/+").problems().contains("wildcard"));
    let pattern = publisher(1883).dialect(Dialect::Java).set("Message Demarcator", r"\s+");
    assert!(pattern.problems().contains("regular expression"));
}

#[test]
fn the_names_of_nifi_1_are_accepted() {
    let common = [
        ("Quality of Service(QoS)", "1"),
        ("Session state", "true"),
        ("Session Expiry Interval", "24 hrs"),
        (VERSION, "0"),
        ("Connection Timeout (seconds)", "30"),
        ("Keep Alive Interval (seconds)", "60"),
        ("Last Will Retain", "false"),
        ("Last Will QoS Level", "0"),
        ("message-demarcator", "\n"),
    ];
    let own = [("Max Queue Size", "100"), ("add-attributes-as-fields", "true")];
    assert_eq!(
        consumer(1883).dialect(Dialect::Java).set_all(&common).set_all(&own).dropped("parse.failure").problems(),
        ""
    );
    assert_eq!(publisher(1883).dialect(Dialect::Java).set_all(&common).set("Retain Message", false).problems(), "");
}

#[test]
fn the_names_of_minifi_cpp_are_accepted() {
    let common = [
        ("MQTT Version", "3.x AUTO"),
        ("Connection Timeout", "10 sec"),
        ("Keep Alive Interval", "60 sec"),
        ("Last Will QoS", "0"),
        ("Security Protocol", "plaintext"),
    ];
    let own = [
        ("Clean Session", "true"),
        ("Clean Start", "true"),
        ("Session Expiry Interval", "0 s"),
        ("Queue Max Message", "1000"),
        ("Topic Alias Maximum", "0"),
        ("Receive Maximum", "65535"),
        ("Add Attributes As Fields", "true"),
    ];
    let rig = consumer(1883).dialect(Dialect::Cpp).set_all(&common).set_all(&own);
    assert_eq!(rig.problems(), "");
    assert!(rig.warnings().contains("at QoS 0"));
    assert_eq!(publisher(1883).dialect(Dialect::Cpp).set_all(&common).set("Retain", false).problems(), "");
}
