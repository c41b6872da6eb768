use weir_http::testing::reply;
use weir_processors_gcp::PublishGcPubSub;
use weir_processors_json::{JsonRecordSetWriter, JsonTreeReader};
use weir_testkit::{Delivery, Rig};

use crate::google::{Google, anonymous};

fn topic(port: u16) -> Rig {
    anonymous(PublishGcPubSub::DESCRIPTOR, port).set("Topic Name", "t").unwired("retry")
}

#[test]
fn finds_the_rejected_item_and_waits_out_throttling() {
    let google = Google::start();
    google.cloud.lock().mishaps.push(reply(429, &[], ""));
    let rig = topic(google.port).set("Maximum Message Size", "8 B").dynamic("site", "${site}");
    let running = rig.input_with("a", &[("site", "\"n\"")]).input("poison").input("far too long").input("b").start();
    running.wait_for("failure", 2);
    let out = running.wait_for("success", 2);
    assert_eq!(google.cloud.lock().messages, ["a", "b"]);
    let attributes = ["gcp.pubsub.messageId", "gcp.pubsub.topic"].map(|name| out.on("success")[1].attribute(name));
    assert_eq!(attributes, ["1", "projects/p/topics/t"]);
    assert!(google.server.heard()[0].text().contains(r#"{"attributes":{"site":"\"n\""},"data":"YQ=="}"#));
}

#[test]
fn publishes_records_within_the_limit_and_does_not_repeat_them() {
    let google = Google::start();
    let first_answer = serde_json::json!({ "messageIds": vec!["0"; 1000] }).to_string();
    google.cloud.lock().mishaps = vec![reply(503, &[], ""), reply(200, &[], &first_answer)];
    let records: Vec<_> = (0..2500).map(|number| format!(r#"{{"n":{number}}}"#)).collect();
    let running = topic(google.port)
        .set_all(&[("Message Derivation Strategy", "Record Oriented"), ("Batch Size", "5000")])
        .service("Record Reader", JsonTreeReader::DESCRIPTOR, &[])
        .service("Record Writer", JsonRecordSetWriter::DESCRIPTOR, &[])
        .input(records.join("\n"))
        .input("{broken")
        .start();
    assert_eq!(running.wait_for("failure", 1).one("success").attribute("gcp.pubsub.count.records"), "2500");
    assert_eq!(google.cloud.lock().messages, records[1000..]);
}

#[test]
fn delivery() {
    let google = Google::start();
    let rig = |port| topic(port).set("Communications Timeout", "1 sec");
    Delivery::sink(google.port, rig, || google.cloud.lock().messages.concat()).run();
}
