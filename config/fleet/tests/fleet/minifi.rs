//! Stock agents, played by heartbeats that are written after the sources of MiNiFi Java and C++.

use base64::prelude::*;
use weir_net::{Identity, Tls, Trust};

use crate::support::*;

const CONFIG_YML: &str = "MiNiFi Config Version: 3
Flow Controller: { name: test }
Processors:
- { id: p1, name: sensors, class: org.apache.nifi.processors.standard.GenerateFlowFile, Properties: { Custom Text: 'TEXT' } }
- { id: p2, name: uplink, class: org.apache.nifi.processors.standard.InvokeHTTP, Properties: { HTTP URL: 'http://127.0.0.1:9' } }
Connections:
- { id: c1, source id: p1, source relationship names: [success], destination id: p2 }
";

struct Agent {
    port: u16,
    tls: Tls,
    heartbeat: Value,
}

impl Agent {
    /// It has told the server its manifest, which it sends only when asked.
    async fn new(api: &Api, agent_type: &str, version: &str) -> Self {
        let issued = api.call("POST devices", json!({ "id": "stock", "class": CLASS })).await;
        let text = |name: &str| issued[name].as_str().unwrap();
        let store = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&store, BASE64_STANDARD.decode(text("keystore")).unwrap()).unwrap();
        let tls = if agent_type == "cpp" {
            let identity = Identity::from_pem(text("certificate").as_bytes(), text("key").as_bytes(), None);
            Tls::new(identity.ok(), Trust::from_pem(text("authority").as_bytes()).ok())
        } else {
            let identity = Identity::from_store(store.path(), text("keystorePassword"), None);
            Tls::new(identity.ok(), Trust::from_store(store.path(), text("keystorePassword")).ok())
        };
        let queues = json!({ "c1": { "size": 90, "sizeMax": 100, "dataSize": 900, "dataSizeMax": 1_000_000 } });
        let heartbeat = json!({
            "agentInfo": { "identifier": "its-own-id", "agentClass": "ignored", "agentManifestHash": "ABC" },
            "flowInfo": { "flowId": "local", "runStatus": "RUNNING", "queues": queues },
        });
        let agent = Self { port: api.port, tls, heartbeat };
        let describe = agent.operation().await;
        assert!(describe["operation"] == "DESCRIBE" && describe["operand"] == "manifest");
        let info = json!({ "agentManifestHash": "ABC", "agentManifest": manifest(agent_type, version) });
        agent.acknowledge(&describe, "FULLY_APPLIED", json!({ "agentInfo": info })).await;
        api.until("devices/stock", "/agentVersion", version).await;
        agent
    }

    async fn send(&self, route: &str, body: &Value) -> Answer {
        let mut connection = Connection::open(self.port, &self.tls).await.unwrap();
        let answer = connection.request(route, &[], body.to_string().as_bytes()).await.unwrap();
        assert!(answer.status < 300, "{route}: {}", answer.text());
        answer
    }

    async fn operation(&self) -> Value {
        self.send("POST /c2/heartbeat", &self.heartbeat).await.json()["requestedOperations"][0].clone()
    }

    async fn acknowledge(&self, operation: &Value, state: &str, mut message: Value) {
        message["operationId"] = operation["identifier"].clone();
        message["operationState"] = json!({ "state": state, "details": "as the agent says" });
        self.send("POST /c2/acknowledge", &message).await;
    }

    async fn fetch(&self, url: &Value) -> String {
        let path = url.as_str().unwrap().trim_start_matches(&format!("https://127.0.0.1:{}", self.port));
        self.send(&format!("GET {path}"), &NOTHING).await.text()
    }
}

#[tokio::test]
async fn a_cpp_agent_gets_its_assets_and_then_its_flow() {
    let Fleet { api, .. } = &Fleet::new(&[]).await;
    let mut agent = Agent::new(api, "cpp", "0.99.2").await;
    let asset = &api.send("POST assets", b"a,b\n").await.json()["sha256"];
    api.call("PUT devices/stock/parameters/key", json!({ "value": "it's: {x}", "secret": true })).await;
    let text = CONFIG_YML.replace("TEXT", "#{key} @{asset-id:table}");
    api.call("POST classes/pumps/flows", json!({ "text": text, "assets": { "table": asset } })).await;
    api.call("POST rollouts", json!({ "class": CLASS, "version": 1, "probation": 0 })).await;

    let sync = agent.operation().await;
    let resource = &sync["args"]["resourceList"][0];
    assert_eq!(agent.fetch(&resource["url"]).await, "a,b\n");
    assert!(agent.operation().await.is_null(), "it is not asked again while it works");
    agent.heartbeat["resourceInfo"] = json!({ "hash": sync["args"]["globalHash"]["digest"] });
    let update = agent.operation().await;
    assert!(update["operation"] == "UPDATE" && update["args"]["persist"] == "true");
    let expected =
        format!("Custom Text: \"it's: {{x}} @{{asset-id:{}}}\" }}", resource["resourceId"].as_str().unwrap());
    assert!(agent.fetch(&update["args"]["location"]).await.contains(&expected));

    agent.heartbeat["flowInfo"]["flowId"] = update["args"]["flowId"].clone();
    assert!(agent.operation().await.is_null() && agent.operation().await.is_null());
    api.until("rollouts/1", "/state", "done").await;
    assert_eq!(api.get("devices/stock").await["filling"], true);
    assert_eq!(
        api.until("devices/stock/live", "/health/queues/0/to", "p2").await["health"]["processors"][1]["name"],
        "uplink"
    );
}

#[tokio::test]
async fn a_java_agent_is_sent_only_its_format_and_its_refusal_halts() {
    let Fleet { api, .. } = &Fleet::new(&[]).await;
    let agent = Agent::new(api, "minifi-java", "2.11.0").await;
    for (text, words) in [(&*flow("native"), "own format"), (CONFIG_YML, "only flow.json")] {
        let review = api.call("POST classes/pumps/validate", json!({ "text": text })).await;
        assert!(review["valid"] == false && review.to_string().contains(words), "{review}");
    }
    let processor = json!({ "identifier": "p1", "name": "sensors", "type": "org.apache.nifi.GenerateFlowFile" });
    let text = json!({ "encodingVersion": {}, "rootGroup": { "name": "root", "processors": [processor] } }).to_string();
    let rollout = api.deploy(CLASS, &text, json!({})).await;
    let update = agent.operation().await;
    assert_eq!(agent.fetch(&update["args"]["location"]).await, text);
    agent.acknowledge(&update, "NOT_APPLIED", json!({})).await;
    assert!(api.until(&rollout, "/state", "halted").await["reason"].to_string().contains("as the agent says"));
    assert!(agent.operation().await.is_null());
    assert_eq!(api.attempt("POST devices/stock/commands", json!({ "kind": "tap" })).await.status, 400);
}
