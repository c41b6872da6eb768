//! Under a server that speaks only MiNiFi's protocol. The messages are written from MiNiFi C++'s source.

use std::fs;

use serde_json::{Value, json};
use weir_c2::routes;
use weir_rig::{Signal, wait_until};

use crate::server::Server;
use crate::{Device, assert_state, copying};

fn ask(server: &Server, id: u32, verb: &str, name: &str, content: Value) -> Value {
    let operation = json!({"operationid": id, "operation": verb, "name": name, "content": content});
    server.state().reply = Some(json!({"requested_operations": [operation]}).to_string());
    server.acknowledgement(&id.to_string())
}

/// It does not say which agent it is for.
const MINIFI_FLOW: &str = "
Flow Controller: { name: pushed }
Processors:
- { id: a, name: make, class: GenerateFlowFile, scheduling period: 1 hour, Properties: { Custom Text: hello, Data Format: Text, Unique FlowFiles: false } }
- { id: b, name: put, class: PutFile, auto-terminated relationships list: [success, failure], Properties: { Directory: made } }
Connections:
- { id: c, name: c, source id: a, source relationship names: [success], destination id: b }";

#[test]
fn an_installation_of_minifi_cpp_brings_its_server_along() {
    let (device, server) = (Device::new(), Server::start(false));
    let settings = "nifi.c2.enable=true\nnifi.c2.rest.url=/c2/heartbeat\nnifi.c2.rest.url.ack=/c2/acknowledge
        nifi.c2.agent.class=pumps\nnifi.c2.agent.identifier=p7\nnifi.c2.agent.heartbeat.period=20 ms
        nifi.c2.full.heartbeat=false\nnifi.c2.rest.request.encoding=gzip";
    device.append("conf/minifi.properties", &format!("{settings}\nnifi.c2.rest.path.base={}\n", server.url));
    device.append("conf/config.yml", "Flow Controller: { name: empty }\nProcessors: []\nConnections: []\n");
    let agent = device.run(&["--minifi-home", "."]);
    let first = server.heartbeat(|it| it["agentInfo"]["agentManifest"]["agentType"] == "cpp");
    assert_eq!(
        [&first["operation"], &first["agentInfo"]["identifier"], &first["agentInfo"]["agentClass"]],
        ["heartbeat", "p7", "pumps"]
    );
    server.heartbeat(|it| it["agentInfo"]["agentManifest"].is_null());

    server.state().files.insert("/c2/api/flows/f1".to_owned(), MINIFI_FLOW.into());
    let updated = ask(&server, 1, "update", "configuration", json!({"location": "flows/f1"}));
    assert_state(&updated, "FULLY_APPLIED");
    assert_eq!([&updated["operation"], &updated["identifier"]], ["acknowledge", "1"]);
    wait_until("the flow runs", || device.lines_in("made") == ["hello"]);
    assert_state(
        &ask(&server, 2, "update", "configuration", json!({"configuration_data": "processors: ["})),
        "NOT_APPLIED",
    );
    assert_state(&ask(&server, 3, "stop", "put", json!({})), "FULLY_APPLIED");
    let stopped = server.heartbeat(|it| it["agentInfo"]["status"]["components"]["put"]["running"] == false);
    assert_eq!([&stopped["flowInfo"]["flowId"], &stopped["flowInfo"]["queues"]["c"]["uuid"]], ["f1", "c"]);
    assert_state(&ask(&server, 4, "stop", "c2", json!({})), "NOT_APPLIED");
    assert_state(&ask(&server, 5, "clear", "repositories", json!({})), "OPERATION_NOT_UNDERSTOOD");

    server.state().files.insert("/table".to_owned(), b"a,b".to_vec());
    for (file, state) in
        [("t/table.csv", "FULLY_APPLIED"), ("t/table.csv", "NO_OPERATION"), ("../conf/x", "NOT_APPLIED")]
    {
        assert_state(&ask(&server, 6, "update", "asset", json!({"file": file, "url": "/table"})), state);
    }
    assert_eq!(fs::read(device.path("asset/t/table.csv")).unwrap(), b"a,b");
    let properties = json!({"nifi.c2.agent.class": {"value": "valves"}, "nifi.c2.rest.url": "/elsewhere"});
    assert_state(&ask(&server, 7, "update", "properties", properties), "PARTIALLY_APPLIED");

    assert!(agent.end(Signal::SIGTERM).success());
    server.state().heartbeats.clear();
    let _agent = device.run(&["--minifi-home", "."]);
    server.heartbeat(|it| it["agentInfo"]["agentClass"] == "valves" && it["flowInfo"]["flowId"] == "f1");
}

#[test]
fn a_reverted_flow_gives_way_to_the_local_one_and_a_lost_acknowledgement_is_sent_again() {
    let (device, server) = (Device::new(), Server::start(false));
    device.append("flow.yml", &copying("local"));
    let (heartbeat, acknowledge) = (server.url.clone() + routes::HEARTBEAT, server.url.clone() + routes::ACKNOWLEDGE);
    let run =
        || device.run(&["flow.yml", "--c2-url", &heartbeat, "--c2-ack-url", &acknowledge, "--c2-period", "20 ms"]);
    let (agent, update) = (run(), json!({"configuration_data": copying("pushed")}));
    device.passes("1", "local");
    server.state().refusals.insert(routes::ACKNOWLEDGE, 503);
    server.state().reply = Some(json!({"requestedOperations": [{"identifier": "1", "operation": "UPDATE", "operand": "CONFIGURATION", "args": update}]}).to_string());
    wait_until("it is refused", || !server.calls(routes::ACKNOWLEDGE).is_empty());
    server.state().refusals.clear();
    assert_state(&server.acknowledgement("1"), "FULLY_APPLIED");
    device.passes("2", "pushed");
    agent.end(Signal::SIGKILL);
    let _agent = run();
    device.passes("3", "local");
    let again = ask(&server, 2, "update", "configuration", update);
    assert!(again["operationState"]["details"].as_str().unwrap().starts_with("this flow was reverted"), "{again}");
}
