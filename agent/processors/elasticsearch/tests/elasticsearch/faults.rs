//! Against a fake: what a healthy server does not say, and what other versions do.

use std::collections::BTreeMap;

use serde_json::json;
use weir_api::Dialect;
use weir_http::testing::{FakeServer, reply};
use weir_processors_elasticsearch::COMPONENTS;
use weir_processors_json::JsonTreeReader;
use weir_testkit::{Rig, Running};

use crate::{accept, answer, documents, put, put_with};

#[test]
fn only_what_may_yet_succeed_is_sent_again() {
    let mut seen = BTreeMap::new();
    let server = FakeServer::start(move |request| {
        answer(request, |document| {
            let times = seen.entry(document.to_string()).and_modify(|times| *times += 1).or_insert(1);
            if *times == 1 { document["first"].as_u64().unwrap() } else { 201 }
        })
    });
    let statuses = [201, 409, 429, 400, 503, 201, 201];
    let records: String = statuses.iter().zip(0..).map(|(it, n)| json!({"first": it, "n": n}).to_string()).collect();
    let agent = put(&server.url, "i").set("Batch Size", 5).unwired("retry").input(records).start();
    let out = agent.wait_for("original", 1);
    let numbers = |request| documents(request).iter().map(|it| it["n"].as_u64().unwrap()).collect::<Vec<_>>();
    assert_eq!(server.heard().iter().map(numbers).collect::<Vec<_>>(), [vec![0, 1, 2, 3, 4], vec![2, 4, 5, 6]]);
    assert_eq!(out.one("errors").attribute("record.count"), "2");
    assert_eq!(out.one("original").attribute("elasticsearch.put.success.count"), "5");
}

#[test]
fn a_stop_in_the_middle_of_an_item_repeats_only_the_unanswered_request() {
    let (release, released) = std::sync::mpsc::channel::<()>();
    let server = FakeServer::start(move |request| {
        if documents(request)[0]["n"] == 3 {
            let _ = released.recv();
        }
        accept(request)
    });
    let rig = put(&server.url, "i").set("Batch Size", 1).unwired("successful").unwired("retry").connected();
    let flow = format!("agent: {{ stop_timeout: 50 ms }}\n{}", rig.flow());
    let mut agent = Running::flow(&flow, &[COMPONENTS, &[JsonTreeReader::DESCRIPTOR]].concat());
    agent.feed(r#"{"n":1} {"n":2} {"n":3} {"n":4}"#);
    agent.wait_until("the third record is sent", |_| server.heard().len() == 3);
    agent.restart_after(|| drop(release));
    assert_eq!(agent.wait_for("original", 1).one("original").attribute("elasticsearch.put.success.count"), "4");
    assert_eq!(server.heard().iter().map(|it| documents(it)[0]["n"].clone()).collect::<Vec<_>>(), [1, 2, 3, 3, 4]);
}

#[test]
fn a_failed_request_holds_the_queue_in_a_native_flow() {
    let garbled = [String::new(), reply(200, &[], "<html>Sign in</html>"), reply(200, &[], r#"{"items":[]}"#)];
    let faults = [400, 401, 403, 404, 429, 500, 503].map(|status| reply(status, &[], "no")).into_iter().chain(garbled);
    let agents = faults.map(|fault| {
        let mut fault = Some(fault);
        let server = FakeServer::start(move |request| fault.take().unwrap_or_else(|| accept(request)));
        (put(&server.url, "i").unwired("retry").input(r#"{"n":1}"#).start(), server)
    });
    for (agent, server) in agents.collect::<Vec<_>>() {
        assert_eq!(agent.wait_for("original", 1).routes(), ["original", "successful"]);
        assert_eq!(server.heard().len(), 2);
    }
}

#[test]
fn a_silent_server_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let out = put_with(&[("HTTP Hosts", &url), ("Read Timeout", "50")], "i").input("{}").run();
    assert!(out.one("retry").attribute("elasticsearch.put.error").contains("no answer from 127.0.0.1"));
}

#[test]
fn an_imported_flow_routes_as_nifi_does() {
    for (status, route) in [(503, "retry"), (401, "failure")] {
        let server = FakeServer::start(move |_| reply(status, &[], "{}"));
        assert_eq!(put(&server.url, "i").dialect(Dialect::Java).input("{}").run().routes(), [route]);
    }
}

#[test]
fn small_items_share_a_request_if_they_go_to_the_same_place() {
    let server = FakeServer::start(accept);
    let rig = put(&server.url, "${index}").dynamic("pipeline", "${pipeline}").input_with("[]", &[("index", "none")]);
    let item = |rig: Rig, n: usize| {
        let attributes = [("index", &*format!("i{n}")), ("pipeline", if n < 90 { "" } else { "p" })];
        rig.input_with(if n == 50 { "{} {" } else { "{}" }, &attributes)
    };
    let out = (0..100).fold(rig, item).run();
    assert_eq!((out.on("original").len(), out.on("failure").len()), (100, 1));
    let heard = server.heard();
    let piped = heard.iter().filter(|request| request.line.ends_with("&pipeline=p"));
    assert_eq!(piped.flat_map(documents).count(), 10);
    assert_eq!(heard.iter().flat_map(documents).count(), 99);
    assert!(heard.len() < 50);
}

#[test]
fn speaks_to_elasticsearch_5_to_8() {
    let gone = json!({"delete": {"found": false, "_type": "event", "result": "not_found", "status": 404}});
    let made = json!({"index": {"_type": "event", "created": true, "_shards": {"failed": 0}, "status": 201}});
    let old = FakeServer::start(move |request| match request.text().contains("_type") {
        true => reply(200, &[], &json!({"took": 1, "errors": false, "items": [made, gone]}).to_string()),
        false => reply(400, &[], r#"{"error":{"reason":"Validation Failed: 1: type is missing;"}}"#),
    });
    let paths = [("ID Record Path", "/id"), ("Index Operation Record Path", "/op"), ("Type Record Path", "/as")];
    let rig = || put(&old.url, "i").set_all(&paths).input(r#"{"n":1.50} {"id":7,"op":"delete","as":"other"}"#);
    assert_eq!(rig().set("el-rest-type", "event").run().routes(), ["original", "successful"]);
    let expected = "{\"index\":{\"_index\":\"i\",\"_type\":\"event\"}}\n{\"n\":1.50}\n\
                    {\"delete\":{\"_index\":\"i\",\"_id\":\"7\",\"_type\":\"other\"}}\n";
    assert_eq!(old.heard()[0].text(), expected);
    let untyped = put(&old.url, "i").input("{}").run();
    assert!(untyped.one("retry").attribute("elasticsearch.put.error").contains("needs a Document Type"));

    let new = FakeServer::start(accept);
    let templates = put(&new.url, "i").set("Dynamic Templates Record Path", "/all[0]");
    templates.input(r#"{"all":[{"at":"geo"},1]}"#).run();
    let expected = "{\"index\":{\"_index\":\"i\",\"dynamic_templates\":{\"at\":\"geo\"}}}\n{\"all\":[null,1]}\n";
    assert_eq!(new.heard()[0].text(), expected);
}
