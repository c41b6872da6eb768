//! Against a real OpenSearch.

use serde_json::{Value, json};
use weir_api::Dialect;
use weir_processors_json::{JsonLinesWriter, JsonTreeReader};
use weir_rig::{OpenSearch, free_port};
use weir_testkit::{Delivery, Rig};

use crate::put_with;

fn put(index: &str) -> Rig {
    crate::put(&OpenSearch::shared().url(), index)
}

fn hits(index: &str) -> Value {
    serde_json::from_str::<Value>(&OpenSearch::shared().search(index)).unwrap()["hits"].take()
}

fn by_id(index: &str) -> Value {
    let hits = hits(index);
    hits["hits"].as_array().unwrap().iter().map(|hit| (hit["_id"].as_str().unwrap(), hit["_source"].clone())).collect()
}

#[test]
fn performs_every_operation() {
    let paths = [
        ("ID Record Path", "/id"),
        ("Index Operation Record Path", "/op"),
        ("Script Record Path", "/script"),
        ("Scripted Upsert Record Path", "/scripted"),
    ];
    let records = r#"
        {"id": 1, "n": 1, "kept": null} {"id": 2, "n": 2, "op": "create"} {"id": 3, "n": 3}
        {"id": 1, "m": 5, "op": "UPDATE"} {"id": 3, "op": "delete"} {"id": 9, "op": "delete"}
        {"id": 4, "n": 4, "op": "upsert"} {"id": 2, "op": "update", "script": {"source": "ctx._source.n += 10"}}
        {"id": 5, "n": 5, "op": "upsert", "scripted": true, "script": "{\"source\":\n\"ctx._source.n *= 2\"}"}"#;
    let out = put("operations").set_all(&paths).set("Batch Size", 4).input(records).run();
    assert_eq!(out.routes(), ["original", "successful"]);
    assert_eq!(out.one("original").attribute("elasticsearch.put.success.count"), "9");
    assert_eq!(out.on("successful").len(), 3);
    let expected = json!({"1": {"n": 1, "kept": null, "m": 5}, "2": {"n": 12}, "4": {"n": 4}, "5": {"n": 10}});
    assert_eq!(by_id("operations"), expected);
}

#[test]
fn a_rejected_record_is_a_dead_letter_with_its_reason() {
    let records = r#"[{"id":"a","n":1},{"id":"b","n":"many"},{"id":"c","n":3}]"#;
    let out = put("rejects").set("ID Record Path", "/id").unwired("errors").input(records).input("{\"n\":").run();
    let [rejected] = out.dead_letters() else { panic!("{out:?}") };
    assert_eq!(rejected.text(), r#"[{"id":"b","n":"many"}]"#);
    assert!(rejected.attribute("dead.letter.reason").contains("record 2 was rejected: mapper_parsing_exception"));
    assert_eq!(out.one("original").attribute("elasticsearch.put.error.count"), "1");
    assert!(out.one("failure").attribute("elasticsearch.put.error").contains("record 1"));
    assert_eq!(by_id("rejects"), json!({"a": {"n": 1}, "c": {"n": 3}}));
}

#[test]
fn one_answer_with_201_409_429_and_400() {
    let server = OpenSearch::shared();
    server.request("PUT", "/mixed-open/_doc/taken", r#"{"n": 0}"#);
    // This is what a cluster with a full disk does.
    server.request("PUT", "/mixed-full", r#"{"settings": {"index.blocks.read_only_allow_delete": true}}"#);
    let records = r#"{"n":1} {"n":2,"id":"taken"} {"n":3,"to":"mixed-full"} {"n":"four"} {"n":5}"#;
    let settings = [("Index Operation", "create"), ("ID Record Path", "/id"), ("Index Record Path", "/to")];
    let rig = put("mixed-open").set_all(&settings).set("Group Results by Bulk Error Type", true);
    let mut agent = rig.unwired("retry").input(records).start();
    agent.wait_for_fault("429");
    agent.wait_for("errors", 2);
    agent.restart_after(|| {
        server.request("PUT", "/mixed-full/_settings", r#"{"index.blocks.read_only_allow_delete": false}"#);
    });
    agent.wait_for("original", 1);
    let out = agent.stop();
    assert_eq!(out.texts("errors"), [r#"[{"n":2,"id":"taken"}]"#, r#"[{"n":"four"}]"#]);
    assert!(out.on("errors")[0].attribute("elasticsearch.bulk.error").contains("409"));
    assert_eq!(out.one("original").attribute("elasticsearch.put.success.count"), "3");
    assert_eq!([&hits("mixed-open")["total"]["value"], &hits("mixed-full")["total"]["value"]], [3, 1]);
}

#[test]
fn a_large_item_streams_and_413_splits_the_request() {
    let line = |size| format!("{{\"text\":\"{}\"}}\n", "word ".repeat(size));
    let content = line(400).repeat(700) + &line(300_000) + &line(400).repeat(700);
    let out = put("large").unwired("successful").input(content).run();
    assert_eq!(out.one("original").attribute("elasticsearch.put.success.count"), "1400");
    assert!(out.one("errors").attribute("elasticsearch.bulk.error").contains("larger than the cluster accepts"));
    assert_eq!(hits("large")["total"]["value"], 1400);
}

#[test]
fn text_from_records_and_attributes_stays_in_its_place() {
    let id = "x\"}}\n{\"delete\":{\"_id\":\"a\\";
    let records = json!([
        {"id": "a"}, {"id": id}, {"id": "b", "to": "places\",\"_id\":\"a"}, {"id": "c".repeat(513)}, {"id": ["d"]},
        {"id": "e", "version": "not a number"}, {"id": "f", "version": 7, "kind": "external"}
    ]);
    let rig = put("places").set_all(&[("ID Record Path", "/id"), ("Index Record Path", "/to")]);
    let rig = rig.dynamic_all(&[("routing", "${r}"), ("BULK:version", "/version"), ("BULK:version_type", "/kind")]);
    let out = rig.input_with(records.to_string(), &[("r", "1&pipeline=none #")]).run();
    assert_eq!(out.one("errors").attribute("record.count"), "4");
    assert_eq!(by_id("places"), json!({"a": {}, id: {}, "f": {}}));
    assert_eq!(hits("places")["hits"][0]["_routing"], "1&pipeline=none #");
}

#[test]
fn an_imported_flow_keeps_its_names_and_defaults() {
    let settings = [
        ("put-es-record-id-path", "/id"),
        ("put-es-record-retain-id-field", "true"),
        ("put-es-record-index-op-path", "/op"),
        ("put-es-record-at-timestamp-path", "/at"),
        ("put-es-record-at-timestamp", "${when}"),
        ("put-es-record-at-timestamp-date-format", "yyyyMMdd"),
        ("put-es-record-not_found-is-error", "false"),
        ("put-es-output-error-responses", "true"),
    ];
    let formats = [("Date Format", "d.M.yyyy"), ("Timestamp Format", "d.M.yyyy HH:mm")];
    let records = r#"{"id":"a","at":"2.1.2024 03:04","day":"2.1.2024","none":"","list":[]} {"id":"z","op":"delete"}"#;
    let out = (put("imported").dialect(Dialect::Java).set_all(&settings))
        .service("Record Reader", JsonTreeReader::DESCRIPTOR, &formats)
        .service("put-es-record-error-writer", JsonLinesWriter::DESCRIPTOR, &[])
        .input(records)
        .input_with(r#"{"id":"b"}"#, &[("when", "1700000000000")])
        .run();
    let a = json!({"id": "a", "day": 20240102, "@timestamp": "2024-01-02 03:04:00"});
    assert_eq!(by_id("imported"), json!({"a": a, "b": {"id": "b", "@timestamp": 1700000000000_u64}}));
    assert!(out.one("errors").text().starts_with(r#"{"id":"z""#));
    assert!(out.one("error_responses").text().contains(r#""result":"not_found""#));
}

#[test]
fn fails_over_sniffs_and_compresses() {
    let hosts = format!("http://127.0.0.1:{}, {}/", free_port(), OpenSearch::shared().url());
    let sniffing =
        [("Sniff Cluster Nodes", "true"), ("Sniff on Failure", "true"), ("Sniffer Request Timeout", "1 min")];
    let service = [&[("HTTP Hosts", &*hosts), ("Enable Compression", "true")], &sniffing[..]].concat();
    let out = put_with(&service, "failover").set("Batch Size", 1).input("{} {} {}").run();
    assert_eq!(out.one("original").attribute("elasticsearch.put.success.count"), "3");
    assert_eq!(hits("failover")["total"]["value"], 3);
}

#[test]
fn a_fault_of_the_setup_holds_the_queue() {
    let typed = put("setup").set("Document Type", "event");
    for (rig, advice) in
        [(typed, "takes no Document Type"), (put("setup").dynamic("pipline", "x"), "dynamic properties")]
    {
        let agent = rig.unwired("retry").input("{} {}").start();
        agent.wait_for_fault(advice);
        let out = agent.stop();
        assert!(out.routes().is_empty() && out.dead_letters().is_empty());
    }
}

#[test]
fn passes_the_delivery_suite() {
    let server = OpenSearch::shared();
    let rig =
        |port| put_with(&[("HTTP Hosts", &format!("http://127.0.0.1:{port}")), ("Read Timeout", "2000")], "suite");
    server.request("PUT", "/suite", "{}");
    let suite = Delivery::sink(server.port, rig, || server.search("suite"));
    suite.message(|marker| json!({ "marker": marker }).to_string()).unordered().run();
}
