//! The OPC UA processors against asyncua.

mod fetch;
mod put;
mod security;

use std::sync::LazyLock;

use weir_processors_opcua::{FetchOPCProcessor, PutOPCProcessor};
use weir_rig::OpcServer;
use weir_testkit::Rig;

const DIRECTORY: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/opcua");
static SERVER: LazyLock<OpcServer> = LazyLock::new(|| OpcServer::start(DIRECTORY.as_ref()));

fn endpoint(port: u16) -> String {
    format!("opc.tcp://127.0.0.1:{port}/")
}

fn file(name: &str) -> String {
    format!("{DIRECTORY}/{name}")
}

fn fetch(kind: &str, id: &str) -> Rig {
    let node = [
        ("Node ID type", kind),
        ("Node ID", id),
        ("Namespace index", "2"),
        ("schedule", "1 hour"),
        ("Timeout", "1 min"),
    ];
    Rig::new(FetchOPCProcessor::DESCRIPTOR).set("OPC server endpoint", endpoint(SERVER.port)).set_all(&node)
}

fn put(target: &str, value_type: &str) -> Rig {
    Rig::new(PutOPCProcessor::DESCRIPTOR).set("OPC server endpoint", endpoint(SERVER.port)).set_all(&[
        ("Parent node ID type", "Path"),
        ("Parent node ID", "Inbox"),
        ("Parent node namespace index", "2"),
        ("Target node ID type", "String"),
        ("Target node ID", target),
        ("Target node namespace index", "2"),
        ("Value type", value_type),
        ("Timeout", "1 min"),
    ])
}

fn as_operator(rig: Rig) -> Rig {
    rig.set("Username", "operator").set("Password", "sesame").set("Trusted server certificate path", file("server.der"))
}
