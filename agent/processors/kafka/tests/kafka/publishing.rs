use weir_api::Dialect;
use weir_processors_kafka::{PublishKafka26, PublishKafkaRecord26, PutKafka};

use crate::*;

#[test]
fn keys_headers_and_tombstones_arrive_in_a_topic_that_is_created() {
    let out = publisher("${where}")
        .set("Attributes to Send as Headers", "site|line")
        .input_with("one", &[("where", "plain"), ("kafka.key", "k"), ("site", "köln"), ("sites", "no")])
        .input_with("", &[("where", "plain")])
        .input_with("lost", &[("where", "no such name")])
        .input_with("", &[("where", "plain"), ("kafka.key", "k"), ("kafka.tombstone", "true")])
        .run();
    assert_eq!(read("plain", 3), ["0|k|one|site=köln", "0|~||", "0|k|~|"]);
    assert_eq!((out.on("success")[0].attribute("msg.count"), out.texts("failure")), ("1", vec!["lost".into()]));
}

#[test]
fn java_reads_every_codec() {
    topic("codecs", "1");
    let codecs = ["gzip", "snappy", "lz4", "zstd"];
    for codec in codecs {
        publisher("codecs").set("Compression Type", codec).input(codec.repeat(30_000)).input(codec).run();
    }
    assert!(values("codecs", 8) == codecs.map(|codec| [codec.repeat(30_000), codec.into()]).concat());
}

#[test]
fn keys_go_where_java_puts_them() {
    topic("keyed", "1111111");
    let keys = ["", "a", "ab", "abc", "abcd", "abcde", "größe", "a rather longer key"];
    keys.iter().fold(publisher("keyed"), |rig, key| rig.input_with("", &[("kafka.key", key)])).run();
    let messages = read("keyed", keys.len());
    for key in keys {
        let partition = KAFKA.run(&["hash", key]).parse::<u32>().unwrap() % 7;
        assert!(messages.contains(&format!("{partition}|{key}||")), "{key}: {messages:?}");
    }
}

#[test]
fn partitioners_take_turns_or_follow_the_item() {
    topic("turns", "111");
    publisher("turns").set("Partitioner Class", "Round Robin").set("Message Demarcator", ",").input("x,x,,x").run();
    // Java's hash of "b" is 98.
    publisher("turns")
        .set_all(&[("partitioner.class", "Expression Language Partitioner"), ("Partition", "b")])
        .input("b")
        .run();
    let put = rig(PutKafka::DESCRIPTOR, "turns").set("Partition Strategy", "User-Defined").set("Partition", "${to}");
    let out = put.input_with("beyond", &[("to", "3")]).input_with("first", &[("to", "0")]).run();
    assert_eq!(read("turns", 5), ["0|~|x|", "0|~|first|", "1|~|x|", "2|~|x|", "2|~|b|"]);
    assert_eq!(out.texts("failure"), ["beyond"]);
}

#[test]
fn a_large_item_streams_in_order_through_small_batches() {
    KAFKA.run(&["create", "large", "1", "max.message.bytes=100000"]);
    let lines: Vec<_> = (0..8000).map(|number| format!("{number:0300}")).collect();
    let out = publisher("large").set("Message Demarcator", "<>").input(lines.join("<>")).run();
    assert_eq!(out.one("success").attribute("msg.count"), "8000");
    assert!(values("large", 8000) == lines);
}

#[test]
fn only_the_item_that_kafka_rejects_fails() {
    KAFKA.run(&["create", "picky", "1", "cleanup.policy=compact", "max.message.bytes=1000"]);
    let (key, huge) = (&[("kafka.key", "k")], "x".repeat(2000));
    let rig = publisher("picky").unwired("failure").input_with("a", key).input("keyless").input_with("b", key);
    let out = rig.input_with(&huge, key).input_with("c", key).run();
    assert_eq!(values("picky", 3), ["a", "b", "c"]);
    let reasons = format!("{:?}", Vec::from_iter(out.dead_letters().iter().map(|letter| &letter.attributes)));
    assert!(reasons.contains("INVALID_RECORD") && reasons.contains("MESSAGE_TOO_LARGE"), "{reasons}");
}

#[test]
fn a_transaction_takes_back_the_rest_of_a_rejected_item() {
    KAFKA.run(&["create", "atomic", "1", "max.message.bytes=1000"]);
    let spoilt = format!("c,{},d", "x".repeat(2000));
    let rig = rig(PublishKafka26::DESCRIPTOR, "atomic").dialect(Dialect::Java).set("ack.wait.time", "50 sec");
    let out = rig.set("message-demarcator", ",").input("a,b").input(&spoilt).input("e").run();
    assert_eq!(values("atomic", 3), ["a", "b", "e"]);
    assert_eq!(out.texts("failure"), [spoilt]);
}

#[test]
fn nothing_is_sent_of_an_item_with_a_bad_record_or_an_oversized_message() {
    topic("records", "11");
    let rig =
        rig(PublishKafkaRecord26::DESCRIPTOR, "records").set("record-reader", "json").set("record-writer", "json");
    let rig = rig.set_all(&[
        ("message-key-field", "id"),
        ("partitioner.class", "RecordPath Partitioner"),
        ("partition", "/n"),
    ]);
    let oversized = format!(r#"{{"n":0}} {{"id":"{}"}}"#, "x".repeat(200));
    let rig = rig.set("Max Request Size", "150 B").input(r#"{"n":0} {"n""#).input(oversized);
    let out = rig.input(r#"[{"id":"a","n":3},{"id":null,"n":2}]"#).run();
    assert_eq!(read("records", 2), [r#"0|~|{"id":null,"n":2}|"#, r#"1|a|{"id":"a","n":3}|"#]);
    assert_eq!(out.on("failure").len(), 2);
}

#[test]
fn a_wrapper_says_all_about_its_message() {
    topic("wrapped", "11");
    let wrapper =
        r#"{"key":{"id":1},"value":{"t":2.50},"headers":{"h":"v"},"metadata":{"topic":"wrapped","partition":1}}"#;
    let rig = publisher("unused").set_all(&[
        ("Record Reader", "json"),
        ("Record Writer", "json"),
        ("Record Key Writer", "json"),
    ]);
    rig.set("Publish Strategy", "Use Wrapper").set("Record Metadata Strategy", "FROM_RECORD").input(wrapper).run();
    assert_eq!(read("wrapped", 1), [r#"1|{"id":1}|{"t":2.50}|h=v"#]);
}

#[test]
fn a_flow_of_minifi_cpp_gets_segments_keyed_by_uuid() {
    topic("segments", "1");
    let out =
        publisher("segments").dialect(Dialect::Cpp).set("Max Flow Segment Size", "3 B").input("abcde").input("").run();
    let messages = read("segments", 2);
    let uuid = &messages[0][2..38];
    assert_eq!(messages, [format!("0|{uuid}|abc|"), format!("0|{uuid}|de|")]);
    assert_eq!(out.texts("failure"), [""]);
}

#[test]
fn best_effort_is_sent_without_waiting_and_warned_of() {
    topic("hasty", "1");
    let rig = publisher("hasty").set("Delivery Guarantee", "0").input("a").input("b");
    assert!(rig.warnings().contains("is lost"));
    rig.run();
    assert_eq!(values("hasty", 2), ["a", "b"]);
}
