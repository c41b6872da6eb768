//! Windows event logs.

use serde_json::json;
use weir_rig::{evtx_chunk, evtx_file, evtx_records};

use super::Case;

pub const CASES: &[Case] = &[("ParseEvtx (a small log has 68 KiB)", |run| {
    let text = "The service entered the running state. ".repeat(5);
    let chunk = evtx_chunk(&evtx_records(&text, if run.is_large { 140 } else { 1 }));
    let items = run.items(|_| evtx_file(&chunk, run.item_size().div_ceil(chunk.len()) as u16));
    run.pass(&items, json!({ "type": "ParseEvtx" }), "success")
})];
