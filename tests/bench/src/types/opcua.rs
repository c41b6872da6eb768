//! OPC UA. A value has at most a few megabytes, so there is no large case.

use serde_json::json;
use weir_rig::OpcServer;

use super::Case;
use super::run::Run;

fn server(run: &Run) -> Option<(OpcServer, String)> {
    let server = (!run.is_large).then(|| OpcServer::start(&run.new_dir()))?;
    let endpoint = format!("opc.tcp://127.0.0.1:{}/", server.port);
    Some((server, endpoint))
}

pub const CASES: &[Case] = &[
    ("FetchOPCProcessor", |run| {
        let (_server, endpoint) = server(run)?;
        let fetch = json!({
            "type": "FetchOPCProcessor", "endpoint": endpoint, "node_id_type": "String", "node_id": "many",
            "namespace_index": 2, "schedule": "1 ms",
        });
        run.receive(fetch, "success", run.scaled(100_000), || ())
    }),
    ("PutOPCProcessor", |run| {
        let (_server, endpoint) = server(run)?;
        let put = json!({
            "type": "PutOPCProcessor", "endpoint": endpoint, "parent_node_id_type": "Int", "parent_node_id": 85,
            "value_type": "String", "target_node_id_type": "String", "target_node_id": "note",
            "target_node_namespace_index": 2,
        });
        run.pass(&run.text(), put, "success")
    }),
];
