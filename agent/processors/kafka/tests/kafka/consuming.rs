use weir_api::Dialect;
use weir_processors_kafka::{ConsumeKafka26, ConsumeKafkaRecord26, GetKafka};
use weir_testkit::Outputs;

use crate::*;

/// Runs until the group has committed offsets that add up to `sum`.
pub fn consume(rig: &Rig, group: &str, sum: u32) -> Outputs {
    let mut running = rig.start();
    wait_for_commit(group, sum);
    running.settle();
    running.stop()
}

#[test]
fn messages_of_every_codec_become_items_once() {
    topic("single", "1");
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        send("single", 0, codec, &[&format!("k|{codec}|h=1,h=2,other=3")]);
    }
    let rig = consumer("single").set_all(&[("Header Name Pattern", "h"), ("Header Name Prefix", "got.")]);
    let out = consume(&rig, "single", 5);
    assert_eq!(out.texts("success"), ["none", "gzip", "snappy", "lz4", "zstd"]);
    let names = ["kafka.topic", "kafka.partition", "kafka.offset", "kafka.key", "got.h", "kafka.header.count"];
    assert_eq!(names.map(|name| out.on("success")[1].attribute(name)), ["single", "0", "1", "k", "2", "3"]);

    send("single", 0, "none", &["ü|~|", &format!("~|{}|", "x".repeat(700_000))]);
    let out = consume(&rig.set("Key Attribute Encoding", "hex"), "single", 7);
    let [tombstone, large] = out.on("success") else { panic!("{:?}", out.ledger) };
    assert_eq!((tombstone.attribute("kafka.key"), tombstone.attribute("kafka.tombstone")), ("c3bc", "true"));
    assert_eq!(large.content.len(), 700_000);
}

#[test]
fn aborted_transactions_are_left_out_unless_asked_for() {
    topic("aborted", "1");
    for (way, message) in [("commit", "~|a|"), ("abort", "~|b|"), ("none", "~|c|"), ("commit", "~|d|")] {
        send("aborted", 0, way, &[message]);
    }
    assert_eq!(consume(&consumer("aborted"), "aborted", 7).texts("success"), ["a", "c", "d"]);
    let all = consumer("aborted").set("Group ID", "aborted-too").set("Honor Transactions", false);
    assert_eq!(consume(&all, "aborted-too", 7).texts("success"), ["a", "b", "c", "d"]);
}

#[test]
fn starting_at_the_end_misses_nothing_that_comes_while_stopped() {
    topic("latest", "1");
    send("latest", 0, "none", &["~|old|"]);
    consumer("latest").set("Offset Reset", "none").set("Partitions", "0").start().wait_for_fault("no valid offset");
    let rig = consumer("latest").dialect(Dialect::Cpp);
    assert!(consume(&rig, "latest", 1).on("success").is_empty());
    send("latest", 0, "none", &["~|new|"]);
    assert_eq!(consume(&rig, "latest", 2).texts("success"), ["new"]);
}

#[test]
fn messages_are_joined_by_key_or_by_count() {
    topic("joined", "1");
    send("joined", 0, "none", &["a|1|", "b|2|", "a|3|"]);
    let by_key =
        rig(ConsumeKafka26::DESCRIPTOR, "join.d").set_all(&[("topic_type", "pattern"), ("group.id", "joined")]);
    let out = consume(&by_key.set("message-demarcator", "+").set("separate-by-key", true), "joined", 3);
    assert_eq!(out.texts("success"), ["1+3", "2"]);
    let names = ["kafka.key", "kafka.count", "kafka.offset", "kafka.max.offset"];
    assert_eq!(names.map(|name| out.on("success")[0].attribute(name)), ["a", "2", "0", "2"]);

    let get = rig(GetKafka::DESCRIPTOR, "joined").set_all(&[
        ("Group ID", "got"),
        ("Batch Size", "2"),
        ("Message Demarcator", "\\t"),
    ]);
    assert_eq!(consume(&get, "got", 3).texts("success"), ["1\t2", "3"]);
}

#[test]
fn records_are_joined_and_a_bad_message_is_kept() {
    topic("parsed", "1");
    send("parsed", 0, "none", &[r#"{"id":1}|{"a":1}|h=v"#, r#"~|{"a":2} {"a|"#, "~|~|", r#"~|{"b":3}|"#]);
    let rig = |group: &str| {
        let settings = [("group.id", group), ("record-reader", "json"), ("record-writer", "json")];
        rig(ConsumeKafkaRecord26::DESCRIPTOR, "parsed").set_all(&settings)
    };
    let out = consume(&rig("merged").set("Output Strategy", "INJECT_OFFSET"), "merged", 4);
    assert_eq!(out.texts("success"), [r#"[{"a":1,"kafkaOffset":0},{"b":3,"kafkaOffset":3}]"#]);
    assert_eq!(out.one("parse.failure").text(), r#"{"a":2} {"a"#);

    let wrapping = [("output-strategy", "USE_WRAPPER"), ("key-format", "record"), ("key-record-reader", "json")];
    let wrapping = rig("apart").set_all(&wrapping).set("Schema Conflict Resolution", "Create New FlowFile");
    let texts = consume(&wrapping, "apart", 4).texts("success");
    let first = r#"[{"key":{"id":1},"value":{"a":1},"headers":{"h":"v"},"metadata":{"topic":"parsed","partition":0,"offset":0,"#;
    assert!(texts.len() == 3 && texts[0].starts_with(first) && texts[1].contains(r#""value":null"#), "{texts:?}");
}

#[test]
fn static_partitions_are_read_without_the_others() {
    topic("static", "111");
    (0..3).for_each(|partition| send("static", partition, "none", &[&format!("~|{partition}|")]));
    let rig = consumer("static").dynamic("partitions.elsewhere", "1");
    assert!(rig.problems().contains("names this device"));
    assert_eq!(consume(&rig.dynamic("partitions.localhost", "0, 2"), "static", 2).texts("success"), ["0", "2"]);
}

#[test]
fn partitions_are_shared_with_java_whoever_leads_the_group() {
    topic("shared", "11");
    let rig = consumer("shared").dynamic("heartbeat.interval.ms", 200);
    let wait_for_share = |size| wait_until("Java has its share", || KAFKA.run(&["share"]).len() == size);
    let mut running = rig.start();
    send("shared", 0, "none", &["~|before|"]);
    wait_for_commit("shared", 1);
    KAFKA.run(&["join", "shared"]);
    wait_for_share(1);
    running.restart_after(|| wait_for_share(2));
    wait_for_share(1);

    let theirs: u32 = KAFKA.run(&["share"]).parse().unwrap();
    send("shared", theirs, "none", &["~|theirs|"]);
    send("shared", 1 - theirs, "none", &["~|ours|"]);
    assert_eq!(running.wait_for("success", 2).texts("success"), ["before", "ours"]);
    KAFKA.run(&["leave"]);
    assert_eq!(running.wait_for("success", 3).texts("success"), ["before", "ours", "theirs"]);
}

#[test]
fn both_directions_follow_a_partition_to_another_broker() {
    KAFKA.add_second_broker();
    topic("moving", "12");
    let consuming = consumer("moving").start();
    let publishing = publisher("moving").set("Partitioner Class", "Round Robin").set("Message Demarcator", ",").start();
    publishing.feed("a,b");
    consuming.wait_for("success", 2);
    KAFKA.run(&["move", "moving", "2"]);
    publishing.feed("c,d");
    let mut texts = consuming.wait_for("success", 4).texts("success");
    texts.sort();
    assert_eq!(texts, ["a", "b", "c", "d"]);
}
