use serde_json::{Value, json};
use weir_api::Descriptor;
use weir_processors_gcp::*;
use weir_processors_json::JsonRecordSetWriter;
use weir_rig::Valve;
use weir_testkit::{Delivery, Rig, Running};

use crate::google::{Google, anonymous, error};

const MIB: usize = 1 << 20;

fn in_bucket(descriptor: &'static Descriptor, port: u16) -> Rig {
    anonymous(descriptor, port).set("Bucket", "plant")
}

fn large() -> String {
    "0123456789 abcdefg\n".repeat(10 * MIB / 19)
}

/// Starts a transfer of the object `x`, and returns when it has been cut.
fn cut_short(descriptor: &'static Descriptor, google: &Google, content: &str) -> (Running, Valve) {
    let valve = Valve::start(google.port, 3 * MIB);
    let running = in_bucket(descriptor, valve.port).set("Key", "x").start();
    running.feed(content);
    valve.wait_until_shut();
    running.wait_for_fault("");
    running.wait_until_safe();
    (running, valve)
}

#[test]
fn stores_objects_and_judges_each() {
    let google = Google::start();
    google.cloud.lock().store(json!({ "name": "taken" }), "old");
    google.cloud.lock().mishaps.push(error(403, "rateLimitExceeded", "Slow down"));
    google.cloud.lock().lost_answers = 1;
    let running = in_bucket(PutGcsObject::DESCRIPTOR, google.port)
        .set_all(&[
            ("Overwrite Object", "false"),
            ("Object ACL", "PUBLIC_READ"),
            ("Content Disposition Type", "inline"),
        ])
        .set("Server Side Encryption Key", "A".repeat(43) + "=")
        .dynamic("site", "${site}")
        .input_with("one", &[("filename", "a/\"é\" ?"), ("mime.type", "text/plain"), ("site", "north")])
        .input_with("new", &[("filename", "taken")])
        .input("poison")
        .start();
    let out = running.wait_for("failure", 2);
    let stored = ["gcs.size", "gcs.update.time", "gcs.owner", "gcs.content.disposition"]
        .map(|it| out.one("success").attribute(it));
    assert_eq!(stored, ["3", "1704067200123", "a-b@example.com", r#"inline; filename="a/\"é\" ?""#]);
    assert_eq!(out.on("failure")[0].attribute("gcs.error.reason"), "conditionNotMet");
    assert!(out.on("failure")[1].attribute("gcs.status.message").contains("CRC32C doesn't match"));
    let (object, content) = google.cloud.lock().objects["a/\"é\" ?"].clone();
    assert_eq!(
        (&*content, &object["metadata"]["site"], &object["contentType"]),
        ("one", &json!("north"), &json!("text/plain"))
    );
    let first = &google.server.heard()[0];
    assert!(first.line.contains("predefinedAcl=publicRead"));
    assert_eq!(first.headers.get("x-goog-encryption-key-sha256"), Some("Zmh6rfhivXdsj8GLjp+OIAiXFIVu4jOzkCpZHQ1fKSU="));
}

#[test]
fn an_upload_goes_on_after_a_restart_unless_its_session_has_expired() {
    for has_expired in [false, true] {
        let google = Google::start();
        let (mut running, valve) = cut_short(PutGcsObject::DESCRIPTOR, &google, &large());
        running.restart();
        if has_expired {
            google.cloud.lock().sessions.clear();
        }
        valve.open();
        running.wait_for("success", 1);
        assert_eq!(valve.passed() > 11 * MIB, has_expired);
        assert!(google.cloud.lock().objects["x"].1 == large());
    }
}

#[test]
fn a_download_goes_on_unless_the_object_has_changed() {
    for has_changed in [false, true] {
        let google = Google::start();
        google.cloud.lock().store(json!({ "name": "x" }), &large());
        let (running, valve) = cut_short(FetchGcsObject::DESCRIPTOR, &google, "");
        if has_changed {
            google.cloud.lock().store(json!({ "name": "x" }), &large().replace('a', "A"));
        }
        valve.open();
        assert!(running.wait_for("success", 1).one("success").text() == google.cloud.lock().objects["x"].1);
        assert_eq!(valve.passed() > 11 * MIB, has_changed);
    }
}

#[test]
fn fetches_a_range_fails_a_missing_object_and_waits_for_a_missing_bucket() {
    let google = Google::start();
    google.cloud.lock().store(json!({ "name": "a/b", "contentType": "text/csv" }), "0123456789");
    let rig =
        in_bucket(FetchGcsObject::DESCRIPTOR, google.port).set_all(&[("Range Start", "2 B"), ("Range Length", "3 B")]);
    let out = rig.input_with("", &[("filename", "a/b")]).input("missing").run();
    assert_eq!((&*out.one("success").text(), out.one("success").attribute("mime.type")), ("234", "text/csv"));
    assert_eq!(out.one("failure").attribute("gcs.error.reason"), "notFound");
    let running = anonymous(FetchGcsObject::DESCRIPTOR, google.port).set("Bucket", "other").input("").start();
    running.wait_for_fault("bucket does not exist");
    assert!(running.stop().routes().is_empty());
}

#[test]
fn lists_every_page_once_though_all_share_a_time() {
    let google = Google::start();
    for name in (0..60).map(|number| format!("in/{number}&")).chain(["out".into()]) {
        google.cloud.lock().store(json!({ "name": name }), "x");
    }
    let rig = || in_bucket(ListGcsBucket::DESCRIPTOR, google.port).set("Prefix", "in/");
    let out = rig().service("Record Writer", JsonRecordSetWriter::DESCRIPTOR, &[]).run();
    let records: Vec<Value> = serde_json::from_slice(&out.one("success").content).unwrap();
    assert_eq!((records.len(), &records[0]["size"]), (60, &json!(1)));

    let running = rig().set("schedule", "50 ms").start();
    running.wait_for("success", 60);
    google.cloud.lock().store(json!({ "name": "in/7&" }), "changed");
    running.wait_for("success", 61);
    let out = running.stop();
    assert_eq!((out.on("success").len(), out.on("success")[60].attribute("filename")), (61, "in/7&"));
}

fn hasty(descriptor: &'static Descriptor, port: u16) -> Rig {
    in_bucket(descriptor, port).set("Communications Timeout", "1 sec")
}

#[test]
fn delivery_of_put() {
    let google = Google::start();
    let stored = || google.cloud.lock().objects.values().map(|object| object.1.clone()).collect();
    Delivery::sink(google.port, |port| hasty(PutGcsObject::DESCRIPTOR, port), stored).unordered().run();
}

#[test]
fn delivery_of_fetch() {
    let google = Google::start();
    let fetched = || {
        google.server.heard().into_iter().map(|heard| heard.line).filter(|line| line.contains("alt=media")).collect()
    };
    let stored = |name: &str| google.cloud.lock().store(json!({ "name": name }), "x").to_string();
    Delivery::sink(google.port, |port| hasty(FetchGcsObject::DESCRIPTOR, port), fetched).message(stored).run();
}

#[test]
fn delivery_of_list() {
    let google = Google::start();
    let rig = |port| hasty(ListGcsBucket::DESCRIPTOR, port).set("schedule", "100 ms");
    Delivery::source(google.port, rig, |name| _ = google.cloud.lock().store(json!({ "name": name }), "x"))
        .unordered()
        .run();
}
