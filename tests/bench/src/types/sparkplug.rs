//! Sparkplug B.

use serde_json::json;
use weir_rig::Mosquitto;

use super::Case;
use super::metering::readings;

pub const CASES: &[Case] = &[("PublishSparkplug", |run| {
    let broker = Mosquitto::new(1000);
    let publish = json!({
        "type": "PublishSparkplug", "broker_uri": format!("tcp://127.0.0.1:{}", broker.port),
        "group_id": "plant", "edge_node_id": "gateway", "record_reader": "json",
    });
    run.pass(&readings(run), publish, "success")
})];
