//! HL7 messages. One is read whole, so there is no large case.

use serde_json::json;

use super::Case;

pub const CASES: &[Case] = &[("RouteHL7", |run| {
    if run.is_large {
        return None;
    }
    let head = "MSH|^~\\&|LAB||||20240105||ORU^R01|7|P|2.3\rPID|||22||Doe^Jo\r";
    let items = run.records([head, "\r", "\r"], |rng, id| format!("OBX|{id}|NM|GLU^Glucose||{}|mg/dL", rng.u8(40..140)));
    let low = "DECLARE result AS REQUIRED OBX SELECT MESSAGE WHERE result.3.1 = 'GLU' AND result.5 < 70";
    run.pass(&items, json!({ "type": "RouteHL7", "dynamic": { "low": low } }), "low")
})];
