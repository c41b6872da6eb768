//! Messages as records.

use weir_api::Dialect;
use weir_processors_json::{JsonLinesWriter, JsonRecordSetWriter, JsonTreeReader};
use weir_rig::Mosquitto;
use weir_testkit::Rig;

use crate::broker::*;

fn reading(rig: Rig) -> Rig {
    rig.service("Record Reader", JsonTreeReader::DESCRIPTOR, &[])
}

#[test]
fn messages_become_records_and_a_bad_one_fails_whole() {
    let broker = Mosquitto::new(20);
    let schema = [("Schema Text", r#"{"type":"record","name":"r","fields":[{"name":"n","type":"int"}]}"#)];
    let rig = reading(consumer(broker.port)).service("Record Writer", JsonLinesWriter::DESCRIPTOR, &schema);
    let running = subscribed(&broker, &rig);
    let unwritable = r#"[{"n":8},{"n":"x"}]"#;
    send(&broker, "plant/a", &[r#"{"n":1}"#, "", unwritable, r#"[{"n":2},{"n":3}]"#, "{"]);
    running.wait_for("parse.failure", 2);
    let out = running.stop();
    let added =
        r#""_topic":"plant/a","_topicSegments":["plant","a"],"_qos":1,"_isDuplicate":false,"_isRetained":false"#;
    assert_eq!(out.texts("Message").concat(), [1, 2, 3].map(|n| format!("{{\"n\":{n},{added}}}\n")).concat());
    assert_eq!(out.texts("parse.failure"), [unwritable, "{"]);
    assert_eq!(out.on("parse.failure")[0].attribute("mqtt.topic"), "plant/a");
}

#[test]
fn a_large_message_is_read_too_and_cpp_keeps_a_bad_one() {
    let broker = Mosquitto::new(20);
    let rig = reading(consumer(broker.port)).service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[]);
    let running = subscribed(&broker, &rig.dialect(Dialect::Cpp).set("Add Attributes As Fields", false));
    let large = "{\"t\":994.40}\n".repeat(50_000);
    send(&broker, "plant/a", &["{", &large]);
    assert!(running.wait_for("Message", 1).texts("Message") == [large]);
    assert_eq!(running.stop().dead_letters().len(), 1);
}

#[test]
fn each_record_is_published_and_a_failed_item_resumes() {
    let broker = Mosquitto::with(20, "max_packet_size 200");
    let tap = Tap::payloads(&broker);
    let rig =
        reading(publisher(broker.port)).service("Record Writer", JsonRecordSetWriter::DESCRIPTOR, &[]).set(VERSION, 5);
    let records = |last: &str| format!(r#"[{{"n":"a"}},{{"n":"{last}"}}]"#);
    let out = rig.clone().input(r#"{"n":"never"} {"#).input(records(&"x".repeat(300))).run();
    let failed = &out.on("failure")[1];
    let (name, index) = failed.attributes.iter().find(|(name, _)| name.ends_with(".failed.index")).unwrap();
    assert_eq!(index, "1");
    assert_eq!(rig.input_with(records("b"), &[(name, index)]).run().texts("success"), [records("b")]);
    assert_eq!(tap.wait_for(2), [r#"{"n":"a"}"#, r#"{"n":"b"}"#]);
}

#[test]
fn records_need_both_services_and_no_demarcator() {
    assert!(reading(consumer(1883)).problems().contains("needs one"));
    let both = reading(publisher(1883)).service("Record Writer", JsonLinesWriter::DESCRIPTOR, &[]);
    assert!(both.set("Message Demarcator", ",").problems().contains("with records"));
}
