//! Serial lines. A message has at most 1 MB, so there is no large case.

use serde_json::json;
use weir_rig::Cable;

use super::Case;

pub const CASES: &[Case] = &[("ListenSerial", |run| {
    let (cable, count) = ((!run.is_large).then(Cable::new)?, run.scaled(200_000));
    let lines = format!("{}\n", "7".repeat(run.item_size())).repeat(count);
    run.receive(json!({ "type": "ListenSerial", "device": cable.near() }), "success", count, || {
        cable.send(lines.as_bytes())
    })
})];
