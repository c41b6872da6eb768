//! The types of the preset `core`.

use std::fs;

use serde_json::json;
use weir_rig::{Mosquitto, PATIENCE, Poster, free_port, wait_for_port};

use super::Case;
use crate::inputs::Row;
use crate::receiver::{Protocol, Receiver};

pub const CASES: &[Case] = &[
    // It does not read the content, so its row is what the rest of the flow adds to every other.
    ("UpdateAttribute", |run| {
        let update = json!({ "type": "UpdateAttribute", "dynamic": { "name": "${filename:toUpper()}" } });
        run.pass(&run.text(), update, "success")
    }),
    ("RouteOnAttribute", |run| {
        let route = json!({ "type": "RouteOnAttribute", "dynamic": { "hit": "${site:endsWith('7')}" }, "drop": ["unmatched"] });
        run.pass(&run.text().with(json!({ "site": "plant-7" })), route, "hit")
    }),
    ("AttributesToJSON", |run| run.pass(&run.text(), json!({ "type": "AttributesToJSON" }), "success")),
    ("LogAttribute", |run| run.pass(&run.text(), json!({ "type": "LogAttribute" }), "success")),
    ("LogMessage", |run| {
        run.pass(&run.text(), json!({ "type": "LogMessage", "log_message": "saw ${filename}" }), "success")
    }),
    ("ExtractText", |run| {
        let extract = json!({ "type": "ExtractText", "dynamic": { "status": r#"" (\d{3}) "# }, "drop": ["unmatched"] });
        run.pass(&run.text(), extract, "matched")
    }),
    ("EvaluateJsonPath", |run| {
        let items = run.records(["[", ",", "]"], |rng, id| Row::new(rng, id, 5_000).json());
        let evaluate = json!({
            "type": "EvaluateJsonPath", "destination": "flowfile-attribute", "dynamic": { "id": "$[0].id" },
            "drop": ["unmatched"],
        });
        run.pass(&items, evaluate, "matched")
    }),
    ("MergeContent", |run| {
        let least = if run.is_large { 1 } else { 100 };
        let merge =
            json!({ "type": "MergeContent", "minimum_number_of_entries": least, "maximum_number_of_entries": 100 });
        run.pass(&run.text(), merge, "merged")
    }),
    ("GenerateFlowFile", |run| {
        let generate = json!({
            "type": "GenerateFlowFile", "file_size": format!("{} B", run.item_size()), "unique_flowfiles": true,
            "batch_size": if run.is_large { 1 } else { 1000 }, "schedule": if run.is_large { "1 hour" } else { "1 ms" },
        });
        run.receive(generate, "success", if run.is_large { 1 } else { run.scaled(200_000) }, || ())
    }),
    ("GetFile", |run| {
        let items = run.text();
        let get = json!({ "type": "GetFile", "input_directory": items.dir });
        run.receive(get, "success", items.count as usize, || ())
    }),
    ("PutFile", |run| {
        let put = json!({ "type": "PutFile", "directory": run.new_dir(), "conflict_resolution_strategy": "replace" });
        run.pass(&run.text(), put, "success")
    }),
    ("InvokeHTTP", |run| {
        let port = free_port();
        let _receiver = Receiver::start(port, Protocol::HttpFiles);
        let post = json!({ "type": "InvokeHTTP", "http_method": "POST", "http_url": format!("http://127.0.0.1:{port}/") });
        run.pass(&run.text(), post, "Original")
    }),
    ("ListenHTTP", |run| {
        let (port, body) = (free_port(), fs::read_to_string(run.text().dir.join("0000")).expect("the item is text"));
        let count = if run.is_large { 1 } else { run.scaled(5_000) };
        run.receive(json!({ "type": "ListenHTTP", "listening_port": port }), "success", count, || {
            wait_for_port(port);
            let poster = Poster::new(port, "contentListener", PATIENCE);
            (0..count).for_each(|_| poster.post(body.as_bytes()).expect("the item is accepted"));
        })
    }),
    ("PublishMQTT", |run| {
        let broker = Mosquitto::new(1000);
        let uri = format!("tcp://127.0.0.1:{}", broker.port);
        run.pass(&run.text(), json!({ "type": "PublishMQTT", "broker_uri": uri, "topic": "plant/7" }), "success")
    }),
];
