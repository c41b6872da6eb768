//! The Java dialect, against NiFi's own classes and serializer: they write each operation, and read all that we send.

use std::fs;

use serde_json::{Value, json};
use weir_c2::{Acknowledgement, Heartbeat, sha256};
use weir_rig::{Conversation, Java, Jdk};

use crate::server::Server;
use crate::{Device, assert_state, copying};

const JARS: &[&str] =
    &["org.apache.nifi:c2-client-base:2.3.0", "org.apache.nifi:c2-protocol-api:2.3.0", "org.slf4j:slf4j-simple:2.0.17"];

/// Java skips what it does not know, so a misspelt member would go missing on the way through it.
#[track_caller]
fn assert_survives(sent: &Value, read: &Value, path: &str) {
    match (sent, read) {
        (Value::Object(members), Value::Object(others)) => {
            // NiFi reads the manifest into a class without operations, and gave processors a run status after 2.3.
            let is_known =
                |name: &str| name != "supportedOperations" && !(name == "runStatus" && path.ends_with("Statuses"));
            for (name, member) in members.iter().filter(|(name, _)| is_known(name)) {
                let other = others.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
                assert_survives(member, other.map_or(&Value::Null, |(_, other)| other), &format!("{path}.{name}"));
            }
        }
        (Value::Array(members), Value::Array(others)) if members.len() == others.len() => {
            // Some lists are sets there.
            for (member, other) in members.iter().zip(others) {
                let named = others.iter().find(|other| member["type"].is_string() && other["type"] == member["type"]);
                assert_survives(member, named.unwrap_or(other), path);
            }
        }
        _ => assert_eq!(sent, read, "{path}"),
    }
}

#[test]
fn nifi_understands_every_message_of_the_java_dialect() {
    let (device, server) = (Device::new(), Server::start(false));
    let java = Java::compile_on(
        &Jdk::at_least(21).expect("NiFi 2 needs Java 21"),
        "C2Peer",
        include_str!("C2Peer.java"),
        JARS,
    );
    let mut nifi = Conversation::start(&mut java.command(&["-XX:TieredStopAtLevel=1"]), &device.path("java.log"));
    let settings = "c2.enable=true\nc2.rest.path.heartbeat=/c2/heartbeat\nc2.rest.path.acknowledge=/c2/acknowledge
        c2.agent.class=pumps\nc2.agent.heartbeat.period=50\nc2.full.heartbeat=false";
    device.append("conf/bootstrap.conf", &format!("{settings}\nc2.rest.path.base={}\n", server.url));
    device.append("conf/agent-identifier", "from-the-old-agent");
    let _agent = device.run(&["--minifi-home", "."]);
    let flow = copying("out").replace("from: in", "from: join")
        + "\n  join: { type: MergeContent, from: in, delimiter_strategy: Filename, header: '@{asset-id:r1}', maximum_number_of_entries: 1 }";
    server.state().files.extend([("/flow".to_owned(), flow.into_bytes()), ("/file".to_owned(), b"#\n".to_vec())]);
    let resource = |id: &str, digest: String| {
        json!({"resourceId": id, "resourceName": id, "resourceType": "ASSET", "resourcePath": "a/b", "url": "/file",
            "digest": digest, "hashType": "SHA-256"})
    };
    let sync = |list: Value| json!({"globalHash": {"digest": "all", "hashType": "SHA-256"}, "resourceList": list});
    let (r1, r2, damaged) =
        (resource("r1", sha256(b"#\n")), resource("r2", sha256(b"#\n")), resource("r3", sha256(b"")));
    let update = json!({"relativeFlowUrl": "/flow", "flowId": "f1"});
    let mut described = Value::Null;
    for (verb, operand, args, state) in [
        ("SYNC", "RESOURCE", sync(json!([r1, r2, damaged])), "PARTIALLY_APPLIED"),
        ("SYNC", "RESOURCE", sync(json!([r1])), "FULLY_APPLIED"),
        ("UPDATE", "CONFIGURATION", update.clone(), "FULLY_APPLIED"),
        ("UPDATE", "CONFIGURATION", update, "NO_OPERATION"),
        (
            "UPDATE",
            "CONFIGURATION",
            json!({"location": format!("{}/absent", server.url), "flowId": "f2"}),
            "NOT_APPLIED",
        ),
        (
            "UPDATE",
            "ASSET",
            json!({"file": "one.txt", "relativeUrl": "/file", "forceDownload": "true"}),
            "FULLY_APPLIED",
        ),
        ("UPDATE", "PROPERTIES", json!({"c2.agent.class": "valves", "c2.rest.url": "x"}), "NOT_APPLIED"),
        ("UPDATE", "PROPERTIES", json!({"c2.agent.heartbeat.period": "40"}), "FULLY_APPLIED"),
        ("STOP", "FLOW", json!({}), "FULLY_APPLIED"),
        ("START", "PROCESSOR", json!({"processorId": "nobody"}), "NOT_APPLIED"),
        ("START", "FLOW", json!({}), "FULLY_APPLIED"),
        ("TRANSFER", "DEBUG", json!({"relativeTarget": "/upload"}), "FULLY_APPLIED"),
        ("DESCRIBE", "MANIFEST", json!({}), "FULLY_APPLIED"),
    ] {
        let operation = json!({"identifier": "7", "operation": verb, "operand": operand, "args": args});
        server.state().reply = Some(nifi.ask(&format!("operation {operation}")));
        described = server.acknowledgement("7");
        assert_state(&described, state);
        let read = nifi.ask(&format!("acknowledgement {described}"));
        assert_survives(&described, &serde_json::from_str(&read).unwrap(), verb);
        serde_json::from_str::<Acknowledgement>(&read).unwrap();
    }
    assert!(described["agentInfo"]["agentManifest"].to_string().contains("TailFile"));
    assert!(device.path("asset/repository/a/b/r1").exists() && !device.path("asset/repository/a/b/r2").exists());
    assert_eq!(fs::read(device.path("asset/one.txt")).unwrap(), b"#\n");
    device.append("in.log", "line\n");
    let heartbeat = server.heartbeat(|it| it["flowInfo"]["processorStatuses"][1]["flowFilesOut"] == 1);
    assert_eq!(device.lines_in("out"), ["#\nline"]);
    let info = &heartbeat["agentInfo"];
    assert_eq!(
        [&info["identifier"], &info["agentClass"], &heartbeat["resourceInfo"]["hash"]],
        ["from-the-old-agent", "pumps", "all"]
    );
    let read = nifi.ask(&format!("heartbeat {heartbeat}"));
    assert_survives(&heartbeat, &serde_json::from_str(&read).unwrap(), "heartbeat");
    serde_json::from_str::<Heartbeat>(&read).unwrap();
}
