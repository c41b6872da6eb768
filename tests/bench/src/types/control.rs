//! The family `control`.

use serde_json::json;

use super::Case;

pub const CASES: &[Case] = &[
    ("AttributeRollingWindow", |run| {
        let window = json!({ "type": "AttributeRollingWindow", "value_to_track": "${level}", "time_window": "10 sec" });
        run.pass(&run.text().with(json!({ "level": "994.44" })), window, "success")
    }),
    ("ControlRate", |run| run.pass(&run.text(), json!({ "type": "ControlRate", "maximum_rate": "1 TB" }), "success")),
    ("DebugFlow", |run| run.pass(&run.text(), json!({ "type": "DebugFlow" }), "success")),
    ("DistributeLoad", |run| {
        let deal = json!({ "type": "DistributeLoad", "number_of_relationships": 2, "drop": ["2"] });
        run.pass(&run.text(), deal, "1")
    }),
    ("DuplicateFlowFile", |run| {
        run.pass(&run.text(), json!({ "type": "DuplicateFlowFile", "number_of_copies": 2 }), "success")
    }),
    ("MonitorActivity", |run| {
        run.pass(
            &run.text(),
            json!({ "type": "MonitorActivity", "drop": ["inactive", "activity.restored"] }),
            "success",
        )
    }),
    ("RetryFlowFile", |run| {
        let retry = json!({ "type": "RetryFlowFile", "penalize_retries": false, "drop": ["retries_exceeded"] });
        run.pass(&run.text(), retry, "retry")
    }),
    ("UpdateCounter", |run| {
        let count = json!({ "type": "UpdateCounter", "counter_name": "${site}" });
        run.pass(&run.text().with(json!({ "site": "plant-7" })), count, "success")
    }),
];
