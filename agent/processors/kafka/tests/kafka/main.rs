//! The family against one real cluster, which all tests share.

mod connecting;
mod consuming;
mod delivery;
mod publishing;
mod registry;

use std::path::Path;
use std::sync::LazyLock;

use weir_api::Descriptor;
use weir_net::testing::TestCa;
use weir_processors_kafka::{ConsumeKafka, PublishKafka};
use weir_rig::{Kafka, wait_until};
use weir_testkit::Rig;

static CA: LazyLock<TestCa> = LazyLock::new(TestCa::new);
static KAFKA: LazyLock<Kafka> = LazyLock::new(|| {
    let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kafka.log");
    Kafka::start(&log, Some(&CA.jks(&CA.server, "secret", "secret")))
});

/// `leaders` has a digit for each partition: the broker that has it.
fn topic(name: &str, leaders: &str) {
    KAFKA.run(&["create", name, leaders]);
}

fn rig(descriptor: &'static Descriptor, topic: &str) -> Rig {
    let rig = Rig::new(descriptor).knowing(weir_processors_json::COMPONENTS).set("topic", topic);
    rig.set("Kafka Brokers", KAFKA.address()).set("max.block.ms", "50 sec")
}

fn publisher(topic: &str) -> Rig {
    rig(PublishKafka::DESCRIPTOR, topic)
}

/// Its group is named after the topic.
fn consumer(topic: &str) -> Rig {
    rig(ConsumeKafka::DESCRIPTOR, topic).set("Group ID", topic)
}

fn send(topic: &str, partition: u32, way: &str, messages: &[&str]) {
    KAFKA.run(&[&["send", &format!("{topic}/{partition}"), way], messages].concat());
}

/// What Java's consumer finds committed, as `partition|key|value|headers`. A commit shows a moment after its answer.
fn read(topic: &str, count: usize) -> Vec<String> {
    let mut messages = Vec::new();
    wait_until("the messages are there", || {
        messages = KAFKA.run(&["read", topic]).split_terminator('\t').map(str::to_owned).collect();
        messages.len() >= count
    });
    messages
}

fn values(topic: &str, count: usize) -> Vec<String> {
    read(topic, count).iter().map(|message| message.split('|').nth(2).unwrap().to_owned()).collect()
}

fn wait_for_commit(group: &str, sum: u32) {
    wait_until("the offsets are committed", || KAFKA.run(&["committed", group]) == sum.to_string());
}
