//! The family `web`.

use serde_json::json;
use weir_rig::{PATIENCE, Poster, free_port, wait_for_port};

use super::Case;

pub const CASES: &[Case] = &[
    ("HandleHttpRequest and HandleHttpResponse", |run| {
        let (port, count) = (free_port(), if run.is_large { 1 } else { run.scaled(10_000) });
        let empty = json!({ "type": "ReplaceText", "from": "measured", "replacement_strategy": "Always Replace",
            "evaluation_mode": "Entire text", "replacement_value": "ok" });
        let answer = json!({ "type": "HandleHttpResponse", "from": "empty", "http_context_map": "map", "http_status_code": 200 });
        let beside = json!({
            "services": { "map": { "type": "StandardHttpContextMap" } }, "processors": { "empty": empty, "answer": answer },
        });
        let handle = json!({ "type": "HandleHttpRequest", "listening_port": port, "http_context_map": "map" });
        run.beside(beside).receive(handle, "success", count, || {
            wait_for_port(port);
            let (poster, body) = (Poster::new(port, "", PATIENCE), vec![b'x'; run.item_size()]);
            (0..count).for_each(|_| poster.post(&body).expect("the request is answered"));
        })
    }),
    ("GetHTTP", |run| {
        let url = format!("http://127.0.0.1:{}/", weir_rig::body_server(vec![b'x'; run.item_size()]));
        let get = json!({ "type": "GetHTTP", "url": url, "schedule": if run.is_large { "1 hour" } else { "1 ms" } });
        run.receive(get, "success", if run.is_large { 1 } else { run.scaled(5_000) }, || ())
    }),
    ("PostHTTP", |run| {
        let url = format!("http://127.0.0.1:{}/", weir_rig::body_server(Vec::new()));
        run.pass(&run.text(), json!({ "type": "PostHTTP", "url": url }), "success")
    }),
];
