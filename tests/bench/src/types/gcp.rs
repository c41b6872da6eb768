//! The family `gcp`, against a server that accepts anything.

use serde_json::{Value, json};
use weir_http::testing::{FakeServer, Heard, reply};

use super::Case;

fn answer(heard: &Heard, object_size: usize) -> String {
    let object =
        |name: usize| json!({ "name": name.to_string(), "generation": "1", "updated": "2024-01-01T00:00:00Z" });
    if let Some((last, total)) = heard.headers.get("Content-Range").and_then(|it| it.split_once('-')?.1.split_once('/'))
        && last.parse::<u64>().map(|last| last + 1) != total.parse()
    {
        return reply(308, &[&format!("Range: bytes=0-{last}")], "");
    }
    let body = match &heard.line {
        line if line.contains("/jobs/") => return reply(404, &[], ""),
        line if line.contains("alt=media") => "x".repeat(object_size),
        line if line.contains(":publish") => {
            json!({ "messageIds": vec!["1"; heard.text().matches('{').count() - 1] }).to_string()
        }
        line if line.contains("maxResults") => {
            json!({ "kind": "storage#objects", "items": Vec::from_iter((0..500).map(object)) }).to_string()
        }
        _ => json!({ "generation": "1", "status": { "state": "DONE" } }).to_string(),
    };
    reply(200, &["Location: /upload/session"], &body)
}

fn google(object_size: usize, mut processor: Value) -> Value {
    processor["endpoint_override_url"] = FakeServer::start(move |heard| answer(heard, object_size)).url.into();
    processor["project_id"] = "p".into();
    processor["gcp_credentials_provider_service"] =
        json!({ "type": "GCPCredentialsControllerService", "authentication_strategy": "anonymous" });
    processor
}

pub const CASES: &[Case] = &[
    ("PutGCSObject", |run| {
        run.pass(&run.text(), google(0, json!({ "type": "PutGCSObject", "bucket": "b" })), "success")
    }),
    ("FetchGCSObject", |run| {
        run.pass(&run.text(), google(run.item_size(), json!({ "type": "FetchGCSObject", "bucket": "b" })), "success")
    }),
    ("ListGCSBucket", |run| {
        let count = (!run.is_large).then(|| run.scaled(100_000))?;
        let list = json!({ "type": "ListGCSBucket", "bucket": "b", "listing_strategy": "none", "schedule": "1 ms" });
        run.receive(google(0, list), "success", count, || ())
    }),
    ("PublishGCPubSub", |run| {
        let items = (!run.is_large).then(|| run.text())?;
        run.pass(&items, google(0, json!({ "type": "PublishGCPubSub", "topic_name": "t" })), "success")
    }),
    ("PutBigQueryBatch", |run| {
        let put = json!({ "type": "PutBigQueryBatch", "dataset": "d", "table_name": "t", "load_file_type": "CSV" });
        run.pass(&run.text(), google(0, put), "success")
    }),
];
