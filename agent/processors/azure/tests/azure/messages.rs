use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde_json::{Value, json};
use weir_http::testing::{FakeServer, Heard, reply};
use weir_processors_azure::*;
use weir_rig::Azurite;
use weir_testkit::Rig;

use crate::{port_of, through};

#[test]
fn queues_base64_or_text_up_to_the_limit() {
    let azurite = Azurite::shared();
    azurite.create_queue("readings");
    let rig = |descriptor| through(descriptor, azurite.queue_port).set("Queue Name", "Readings");
    let out = rig(PutAzureQueueStorage::DESCRIPTOR).input([0xff, 0]).input([0; 48 * 1024 + 1]).run();
    assert_eq!((out.on("success").len(), out.on("failure").len()), (1, 1));
    let out =
        rig(PutAzureQueueStorageV12::DESCRIPTOR).set("Visibility Timeout", "0 s").input("<é> & b").input("\0").run();
    assert_eq!(out.texts("failure"), ["\0"]);
    rig(PutAzureQueueStorageV12::DESCRIPTOR).input("hidden for now").run().one("success");
    assert_eq!(azurite.read_back("messages", "readings"), json!(["/wA=", "<é> & b"]));
}

pub fn hub(port: u16) -> Rig {
    Rig::new(PutAzureEventHub::DESCRIPTOR)
        .set_all(&[("Event Hub Namespace", "plant"), ("Event Hub Name", "hub")])
        .set_all(&[("Shared Access Policy Name", "send"), ("Shared Access Policy Key", "secret")])
        .set("Endpoint Override URL", format!("http://127.0.0.1:{port}"))
}

fn is_signed(heard: &Heard) -> bool {
    let token = heard.headers.get("Authorization").unwrap().strip_prefix("SharedAccessSignature ").unwrap();
    let field = |name: &str| form_urlencoded::parse(token.as_bytes()).find(|it| it.0 == name).unwrap().1;
    let signed = format!("https%3A%2F%2Fplant.servicebus.windows.net%2Fhub\n{}", field("se"));
    let (key, signature) =
        (hmac::Key::new(hmac::HMAC_SHA256, b"secret"), BASE64_STANDARD.decode(&*field("sig")).unwrap());
    field("skn") == "send" && hmac::verify(&key, signed.as_bytes(), &signature).is_ok()
}

#[test]
fn sends_events_by_key_and_size_and_judges_each() {
    let mut is_busy = true;
    let server = FakeServer::start(move |heard| match () {
        () if !is_signed(heard) || !heard.line.starts_with("POST /hub/messages") => reply(401, &[], ""),
        () if std::mem::take(&mut is_busy) => reply(503, &["Retry-After: 1"], ""),
        () if heard.text().contains("poison") => {
            reply(400, &[], "<Error><Code>400</Code><Detail>Bad.</Detail></Error>")
        }
        () => reply(201, &[], ""),
    });
    let (mut rig, filler) =
        (hub(port_of(&server)).set("Partitioning Key Attribute Name", "key").unwired("failure"), "x".repeat(150_000));
    for (content, key) in [("a", "1"), ("poison", "1"), ("b", "1"), ("c", "2"), (&filler, "2"), (&filler, "2")] {
        rig = rig.input_with(content, &[("key", key)]);
    }
    let running = rig.input_with([0xff], &[("key", "é"), ("Host", "other")]).input(vec![b'x'; (1 << 20) + 1]).start();
    running.wait_for("success", 6);
    running.wait_until("both have failed", |it| it.status().ledger.dead_lettered == 2);
    let (binary, batches): (Vec<_>, Vec<_>) = server.heard().into_iter().partition(|heard| heard.body == [0xff]);
    assert_eq!(binary[0].headers.get("BrokerProperties"), Some(r#"{"PartitionKey":"\u00e9"}"#));
    assert_ne!(binary[0].headers.get("Host"), Some("\"other\""));
    for batch in batches {
        let events: Vec<Value> = serde_json::from_slice(&batch.body).unwrap();
        let key = &events[0]["UserProperties"]["key"];
        assert!(batch.body.len() < 256_000 && events.iter().all(|it| it["BrokerProperties"]["PartitionKey"] == *key));
    }
}
