//! The family `kafka`. A large item is split into lines, and a large message has no case.

use serde_json::{Value, json};
use weir_rig::Kafka;

use super::Case;
use super::run::{Figure, Run};

fn broker(run: &Run) -> Kafka {
    let kafka = Kafka::start(&run.new_dir().join("kafka.log"), None);
    kafka.run(&["create", "bench", "1"]);
    kafka
}

fn processor(kafka: &Kafka, mut settings: Value) -> Value {
    settings["kafka_brokers"] = kafka.address().into();
    settings["topic"] = "bench".into();
    settings["max_metadata_wait_time"] = "1 min".into();
    settings
}

fn publish_lines(run: &Run, mut settings: Value) -> Option<Figure> {
    if run.is_large {
        settings["message_demarcator"] = "\n".into();
    }
    let kafka = broker(run);
    run.pass(&run.text(), processor(&kafka, settings), "success")
}

fn reading(number: usize) -> String {
    format!("{{\"number\":{number},\"note\":\"{}\"}}", "x".repeat(170))
}

/// `joined` is how many messages an item has at most.
fn consume(run: &Run, mut settings: Value, joined: usize) -> Option<Figure> {
    if run.is_large {
        return None;
    }
    let (kafka, batches) = (broker(run), run.scaled(200));
    let messages = Vec::from_iter((0..1000).map(|number| format!("~|{}|", reading(number))));
    let send = Vec::from_iter(["send", "bench/0", "none"].into_iter().chain(messages.iter().map(String::as_str)));
    (0..batches).for_each(|_| drop(kafka.run(&send)));
    settings["group_id"] = "bench".into();
    settings["max_poll_records"] = joined.into();
    run.receive(processor(&kafka, settings), "success", batches * messages.len() / joined, || {})
}

pub const CASES: &[Case] = &[
    ("ConsumeKafka", |run| consume(run, json!({ "type": "ConsumeKafka" }), 1)),
    ("ConsumeKafka, 100 records each", |run| {
        consume(run, json!({ "type": "ConsumeKafka", "record_reader": "json", "record_writer": "jsonl" }), 100)
    }),
    ("PublishKafka", |run| publish_lines(run, json!({ "type": "PublishKafka" }))),
    ("PublishKafka_2_6, lz4", |run| publish_lines(run, json!({ "type": "PublishKafka_2_6", "compression_type": "lz4" }))),
    ("PublishKafka, records", |run| {
        let (kafka, items) = (broker(run), run.records(["", "\n", ""], |_, number| reading(number)));
        let publish = json!({ "type": "PublishKafka", "record_reader": "json", "record_writer": "json" });
        run.pass(&items, processor(&kafka, publish), "success")
    }),
];
