//! Validation and parameters.

use std::sync::Arc;

use crate::support::*;

async fn findings(api: &Api, text: &str) -> Vec<(u64, String)> {
    let review = api.call("POST classes/pumps/validate", json!({ "text": text })).await;
    let findings = review["findings"].as_array().unwrap().iter();
    findings.map(|it| (it["line"].as_u64().unwrap_or(0), format!("{} {}", it["severity"], it["message"]))).collect()
}

#[tokio::test]
async fn faults_are_named_with_their_lines() {
    let fleet = Fleet::new(&[]).await;
    let _online = fleet.online(1).await;
    assert_eq!(findings(&fleet.api, &flow("fine")).await, []);
    for (from, to, line, words) in [
        ("GenerateFlowFile", "GenerateFlowFiel", 2, "did you mean `GenerateFlowFile`"),
        ("custom_text", "custom_txet", 2, "has no property `custom_txet`"),
        (", http_url: 'http://127.0.0.1:9'", "", 3, "`HTTP URL` is missing"),
        ("from: sensors", "from: sensors.sucess", 3, "no relationship `sucess`"),
        ("fine", "#{site}", 2, "no parameter `site`"),
        ("fine", "@{asset-id:table}", 2, "no asset `table`"),
        ("POST", "POST, request_password: hunter2", 3, "use a secret parameter"),
        ("uplink: {", "uplink: {{", 3, "a key must be text"),
    ] {
        let found = findings(&fleet.api, &flow("fine").replace(from, to)).await;
        assert!(matches!(&found[..], [(at, text)] if *at == line && text.contains(words)), "{to}: {found:?}");
    }
    assert_eq!(fleet.api.attempt("POST classes/pumps/flows", json!({ "text": "processors: [" })).await.status, 422);
}

#[tokio::test]
async fn the_server_reads_nothing_of_its_own_for_a_flow() {
    let fleet = Fleet::new(&[]).await;
    let _online = fleet.online(1).await;
    // Reading would fail, and say so.
    let absent = fleet.server.file("absent").display().to_string();
    for source in [format!("file: {absent}"), "env: WEIR_ABSENT".to_owned(), format!("minifi_home: {absent}, key: k")] {
        let text = flow("x").replace("POST", &format!("POST, request_password: {{ {source} }}"));
        assert_eq!(findings(&fleet.api, &format!("{text}variable_files: [{absent}]\n")).await, []);
    }
}

#[tokio::test]
async fn a_flow_that_does_not_validate_is_never_sent() {
    let fleet = Fleet::new(&[]).await;
    let (api, devices) = (&fleet.api, fleet.enrol(3).await);
    let mut small = manifest("weir", "0.0.9");
    small.bundles[0].component_manifest.processors.pop();
    let small = Behaviour { manifest: Arc::new(small), ..fleet.behaviour() };
    let _running = (fleet.run(&devices[..1], &fleet.behaviour()).await, fleet.run(&devices[1..2], &small).await);
    api.call("POST classes/pumps/flows", json!({ "text": flow("one") })).await;
    let refusal = api.attempt("POST rollouts", json!({ "class": CLASS, "version": 1 })).await;
    assert!(refusal.status == 422 && refusal.json()["findings"][0]["device"] == "pump-01");

    let rollout = api.deploy(CLASS, &flow("one"), json!({ "skipUnfit": true, "probation": 0, "waves": [100] })).await;
    api.until(&rollout, "/state", "done").await;
    // Its manifest was not known when the roll-out began.
    let late = devices[2].run(small);
    assert!(api.until("devices/pump-02", "/failed", true).await["problem"].to_string().contains("InvokeHTTP"));
    assert_eq!(
        (api.until(&rollout, "/counts/unfit", 2).await["counts"]["healthy"].as_u64(), reached(&devices, 1)),
        (Some(1), 1)
    );
    drop(late);
    let _upgraded = devices[2].run(fleet.behaviour());
    proves(&devices[2], "one").await;
    api.until("devices/pump-02", "/failed", false).await;
}

#[tokio::test]
async fn a_device_gets_its_own_parameters_and_only_those_that_the_flow_uses() {
    let fleet = Fleet::new(&[]).await;
    let ((devices, _running), api) = (fleet.online(2).await, &fleet.api);
    api.call("PUT classes/pumps/parameters/site", json!({ "value": "anywhere" })).await;
    api.call("PUT devices/pump-01/parameters/site", json!({ "value": "Oslo" })).await;
    fleet.install(&flow("#{site}")).await;
    assert_eq!(proves(&devices[0], "site").await.parameters["site"], "anywhere");

    api.call("PUT classes/pumps/parameters/site", json!({ "value": "anywhere" })).await;
    api.call("PUT classes/pumps/parameters/unused", json!({ "value": "x", "secret": true })).await;
    api.call("PUT devices/pump-01/parameters/site", json!({ "value": "Bergen" })).await;
    let changed = async || devices[1].memory().good.clone().filter(|release| release.parameters["site"] == "Bergen");
    assert!(until("the new value arrives", changed).await.secrets.is_empty());
    assert_eq!(devices[0].memory().received.len(), 1);
}
