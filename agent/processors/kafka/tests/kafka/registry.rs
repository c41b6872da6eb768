use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use weir_http::testing::{FakeServer, reply};
use weir_processors_avro::{AvroReader, AvroRecordSetWriter};
use weir_processors_json::JsonTreeReader;
use weir_processors_kafka::COMPONENTS;
use weir_processors_records::ConvertRecord;

use crate::*;

/// The subject `readings-value` has the id 7, and refers to another. While `is_down`, it answers 503.
fn registry(is_down: Arc<AtomicBool>) -> FakeServer {
    let fields = json!([{ "name": "n", "type": "int" }, { "name": "unit", "type": "Unit" }]);
    let reading = json!({ "type": "record", "name": "Reading", "namespace": "plant", "fields": fields }).to_string();
    let unit = json!({ "type": "enum", "name": "plant.Unit", "symbols": ["C", "F"] }).to_string();
    let references = json!([{ "name": "plant.Unit", "subject": "unit", "version": 1 }]);
    FakeServer::start(move |heard| {
        let (status, answer) = match heard.line.replace("%2D", "-").as_str() {
            _ if is_down.load(Ordering::Relaxed) => (503, json!({ "error_code": 50301, "message": "starting" })),
            _ if heard.headers.get("Authorization").is_none() => (401, json!({ "error_code": 401, "message": "who?" })),
            "GET /schemas/ids/7" => (200, json!({ "schema": reading, "references": references })),
            "GET /subjects/readings-value/versions/latest" | "GET /subjects/readings-value/versions/2" => (
                200,
                json!({ "subject": "readings-value", "id": 7, "version": 2, "schema": reading, "references": references }),
            ),
            "GET /subjects/unit/versions/1" => {
                (200, json!({ "subject": "unit", "id": 3, "version": 1, "schema": unit }))
            }
            _ => (404, json!({ "error_code": 40403, "message": "Schema not found" })),
        };
        reply(status, &[], &answer.to_string())
    })
}

fn with_registry(rig: Rig, property: &str, server: &FakeServer) -> Rig {
    let settings =
        [("type", "ConfluentSchemaRegistry"), ("url", &server.url), ("Username", "key"), ("Password", "secret")];
    rig.knowing(COMPONENTS).service_of_service(property, "Schema Registry", &settings)
}

fn writing(rig: Rig, server: &FakeServer, version: &str) -> Rig {
    let settings = [
        ("Schema Name", "readings-value"),
        ("Schema Version", version),
        ("Schema Write Strategy", "confluent-encoded"),
    ];
    let rig = rig.set("Record Reader", "json").service("Record Writer", AvroRecordSetWriter::DESCRIPTOR, &settings);
    with_registry(rig, "Record Writer", server)
}

fn reading(rig: Rig, server: &FakeServer) -> Rig {
    let settings = [("Schema Access Strategy", "schema-reference-reader")];
    let rig = rig.set("Record Writer", "json").service("Record Reader", AvroReader::DESCRIPTOR, &settings);
    let reference = [("type", "ConfluentEncodedSchemaReferenceReader")];
    with_registry(
        rig.service_of_service("Record Reader", "Schema Reference Reader", &reference),
        "Record Reader",
        server,
    )
}

fn converter() -> Rig {
    Rig::new(ConvertRecord::DESCRIPTOR).knowing(weir_processors_json::COMPONENTS)
}

#[test]
fn content_starts_with_the_id_of_its_schema() {
    let (server, record) = (registry(Arc::default()), r#"{"n":1,"unit":"F"}"#);
    let rig = writing(converter(), &server, "2").input(record).input(record);
    assert_eq!((rig.problems(), server.heard().len()), (String::new(), 0));
    assert_eq!(rig.run().texts("success"), ["\0\0\0\0\x07\x02\x02"; 2]);
    assert_eq!(server.heard().len(), 2);
    assert!(writing(converter(), &server, "9").input(record).outcome().unwrap_err().contains("not found"));

    let read = |content: &str| reading(converter(), &server).input(content).outcome();
    assert_eq!(read("\0\0\0\0\x07\x02\x02"), Ok(format!("[{record}]")));
    assert!(read("\0\0\0\0\x08\x02").unwrap_err().contains("schema 8"));
    assert!(read(record).unwrap_err().contains("does not start with the id"));

    let settings = [("Schema Access Strategy", "confluent-encoded")];
    let json = converter().set("Record Writer", "json").service("Record Reader", JsonTreeReader::DESCRIPTOR, &settings);
    let json = with_registry(json, "Record Reader", &server).input("\0\0\0\0\x07{\"unit\":\"F\",\"n\":\"1\"}");
    assert_eq!(json.outcome(), Ok(format!("[{record}]")));
}

#[test]
fn avro_passes_through_kafka_and_waits_for_the_registry() {
    topic("avro", "1");
    let (is_down, records) = (Arc::<AtomicBool>::default(), r#"[{"n":1,"unit":"C"},{"n":2,"unit":"F"}]"#);
    let server = registry(Arc::clone(&is_down));
    writing(publisher("avro"), &server, "").input(records).run();
    assert_eq!(values("avro", 2), ["\0\0\0\0\x07\x02\0", "\0\0\0\0\x07\x04\x02"]);

    is_down.store(true, Ordering::Relaxed);
    let running = reading(consumer("avro"), &server).start();
    running.wait_for_fault("503");
    assert_eq!(KAFKA.run(&["committed", "avro"]), "0");
    is_down.store(false, Ordering::Relaxed);
    assert_eq!(running.wait_for("success", 1).texts("success"), [records]);
}
