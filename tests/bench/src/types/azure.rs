//! The family `azure`, against a server that accepts anything.

use serde_json::{Value, json};
use weir_rig::{Azurite, body_server};

use super::Case;

/// A processor whose account answers every request with `body`.
fn storage(kind: &str, body: impl Into<Vec<u8>>, mut processor: Value) -> Value {
    let port = body_server(body.into());
    processor["type"] = kind.into();
    processor["connection_string"] = Azurite::connection_through(port, port).into();
    processor
}

pub const CASES: &[Case] = &[
    ("PutAzureBlobStorage", |run| {
        run.pass(
            &run.text(),
            storage("PutAzureBlobStorage", "<BlockList/>", json!({ "container_name": "c" })),
            "success",
        )
    }),
    ("FetchAzureBlobStorage", |run| {
        let fetch = storage("FetchAzureBlobStorage", "x".repeat(run.item_size()), json!({ "container_name": "c" }));
        run.pass(&run.text(), fetch, "success")
    }),
    ("ListAzureBlobStorage", |run| {
        let count = (!run.is_large).then(|| run.scaled(100_000))?;
        let properties =
            "<Last-Modified>Mon, 01 Jan 2024 00:00:00 GMT</Last-Modified><Content-Length>1</Content-Length>";
        let blob = |name| format!("<Blob><Name>{name}</Name><Properties>{properties}</Properties></Blob>");
        let blobs: String = (0..1000).map(blob).collect();
        let list = json!({ "container_name": "c", "listing_strategy": "none", "schedule": "1 ms" });
        let page = format!("<EnumerationResults><Blobs>{blobs}</Blobs></EnumerationResults>");
        run.receive(storage("ListAzureBlobStorage", page, list), "success", count, || ())
    }),
    ("PutAzureQueueStorage", |run| {
        let items = (!run.is_large).then(|| run.text())?;
        run.pass(&items, storage("PutAzureQueueStorage", "", json!({ "queue_name": "q" })), "success")
    }),
    ("PutAzureEventHub", |run| {
        let items = (!run.is_large).then(|| run.text())?;
        let put = json!({ "type": "PutAzureEventHub", "event_hub_namespace": "n", "event_hub_name": "h",
            "shared_access_policy_name": "p", "shared_access_policy_key": "k",
            "endpoint_override_url": format!("http://127.0.0.1:{}", body_server(Vec::new())) });
        run.pass(&items, put, "success")
    }),
];
