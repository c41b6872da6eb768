mod connecting;
mod faults;
mod indexing;

use serde_json::{Value, json};
use weir_http::testing::{Heard, reply};
use weir_processors_elasticsearch::{ElasticSearchClientServiceImpl, PutElasticsearchRecord};
use weir_processors_json::JsonTreeReader;
use weir_testkit::Rig;

fn put_with(service: &[(&str, &str)], index: &str) -> Rig {
    Rig::new(PutElasticsearchRecord::DESCRIPTOR)
        .service("Client Service", ElasticSearchClientServiceImpl::DESCRIPTOR, service)
        .service("Record Reader", JsonTreeReader::DESCRIPTOR, &[])
        .set_all(&[("Index", index), ("penalty", "1 ms")])
}

fn put(url: &str, index: &str) -> Rig {
    put_with(&[("HTTP Hosts", url)], index)
}

/// The documents of a request that only indexes.
fn documents(request: &Heard) -> Vec<Value> {
    request.text().lines().skip(1).step_by(2).map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Answers each document with the status that `judge` gives it.
fn answer(request: &Heard, mut judge: impl FnMut(&Value) -> u64) -> String {
    let item = |document: &Value| match judge(document) {
        201 => json!({"index": {"status": 201}}),
        status => json!({"index": {"status": status, "error": {"type": format!("e{status}"), "reason": "no"}}}),
    };
    reply(200, &[], &json!({"items": documents(request).iter().map(item).collect::<Vec<_>>()}).to_string())
}

fn accept(request: &Heard) -> String {
    answer(request, |_| 201)
}
