//! Enrolment, certificates, heartbeats and commands.

use std::collections::BTreeSet;
use std::io::Write;

use weir_c2::{Condition, EnrolRequest, LARGEST_REPORT, RenewRequest, SigningKey, Token};

use crate::support::*;

const HEARTBEAT: &str = "POST /c2/heartbeat";

on_both_databases!(revocation_ends_a_held_heartbeat, a_device_acts_only_as_itself, commands_bring_results);

#[tokio::test]
async fn a_token_is_bounded_in_uses_and_time_and_takes_over_no_name() {
    let Fleet { api, .. } = &Fleet::new(&[]).await;
    let token = api.token(CLASS, 2).await;
    let request = EnrolRequest::new(&token.parse::<Token>().unwrap().secret, "<b>pump 1", &SigningKey::generate());
    for _ in 0..3 {
        assert_eq!(api.call("POST /c2/enrol", json!(request)).await["device"], "b-pump-1");
    }
    let borrowed = EnrolRequest { public_key: SigningKey::generate().public_key(), ..request };
    assert_eq!(api.attempt("POST /c2/enrol", json!(borrowed)).await.status, 403);
    assert!(Device::enrol(api, &token, "b-pump-1").await.unwrap().id.starts_with("b-pump-1-"));
    let refusal = async |token: &str| Device::enrol(api, token, "late").await.err().map(|answer| answer.text());
    assert!(refusal(&token).await.unwrap().contains("used up"));

    let brief = api.call("POST tokens", json!({ "class": CLASS, "lifetime": 1, "uses": 10_000 })).await;
    assert!(until("it expires", async || refusal(brief["token"].as_str().unwrap()).await).await.contains("expired"));
    api.call(&format!("DELETE tokens/{}", brief["id"].as_str().unwrap()), NOTHING).await;
    assert!(refusal(brief["token"].as_str().unwrap()).await.unwrap().contains("withdrawn"));
}

#[tokio::test]
async fn a_certificate_is_renewed_ahead_of_time_and_after_it_expired_offline() {
    let fleet = Fleet::new(&["--certificate-life", "3 s", "--hold", "1 s"]).await;
    let (device, port) = (&fleet.enrol(1).await[0], fleet.server.port);
    until("the certificate expires", async || {
        let mut connection = device.connect(port).await.ok()?;
        connection.request("GET /healthz", &[], b"").await.err()
    })
    .await;
    let forged = RenewRequest::new(&device.id, &SigningKey::generate());
    assert_eq!(fleet.api.attempt("POST /c2/renew", json!(forged)).await.status, 403);
    assert_eq!(device.renew(port).await.unwrap(), 200);
    let _running = fleet.run(std::slice::from_ref(device), &fleet.behaviour()).await;
    drop(_running);

    until("the server asks for a renewal of a valid certificate", async || {
        device.renew(port).await.unwrap();
        let mut connection = device.connect(port).await.ok()?;
        loop {
            let answer = connection.request(HEARTBEAT, &[], br#"{"weir": {"hold": 1}}"#).await.ok()?;
            if answer.status != 204 {
                break (answer.json()["weir"]["renew"] == true).then_some(());
            }
        }
    })
    .await;
}

async fn revocation_ends_a_held_heartbeat(fleet: Fleet) {
    let ((devices, _running), port) = (fleet.online(2).await, fleet.server.port);
    assert_eq!(fleet.api.call("POST devices/pump-00/revoke", NOTHING).await["online"], false);
    fleet.api.call("DELETE devices/pump-01", NOTHING).await;
    // The name is free again, but not for the old certificate.
    Device::enrol(&fleet.api, &fleet.api.token(CLASS, 1).await, "pump-01").await.unwrap();
    for device in &devices {
        assert_eq!(until("it is refused", async || device.memory().refused).await, 403);
        assert_eq!(device.renew(port).await.unwrap(), 403);
        let answer = device.connect(port).await.unwrap().request(HEARTBEAT, &[], br#"{"weir": {}}"#).await.unwrap();
        assert_eq!(answer.status, 403);
    }
}

async fn a_device_acts_only_as_itself(fleet: Fleet) {
    let ((owner, running), api) = (fleet.online(1).await, &fleet.api);
    let asset = api.send("POST assets", b"a,b\n").await.json()["sha256"].as_str().unwrap().to_owned();
    api.call("POST classes/pumps/flows", json!({ "text": flow("@{asset-id:table}"), "assets": { "table": asset } }))
        .await;
    api.call("POST rollouts", json!({ "class": CLASS, "version": 1, "probation": 0 })).await;
    let flow_id = proves(&owner[0], "asset").await.flow_id;
    api.until("rollouts/1", "/state", "done").await;
    drop(running);
    api.until("devices/pump-00", "/online", false).await;
    let command = api.call("POST devices/pump-00/commands", json!({ "kind": "debug" })).await["id"].to_string();

    let other = Device::enrol(api, &api.token("valves", 1).await, "valve").await.unwrap();
    let acknowledgement = json!({ "operationId": command, "operationState": { "state": "FULLY_APPLIED" } }).to_string();
    let posing = json!({
        "agentInfo": { "identifier": "pump-00", "agentClass": CLASS },
        "weir": { "hold": 0, "release": { "sequence": 1, "state": "reverted" } },
    });
    for (route, body, status) in [
        (format!("GET /c2/assets/{asset}"), "", 404),
        (format!("GET /c2/flows/{flow_id}"), "", 404),
        (format!("POST /c2/bundles/{command}"), "", 404),
        ("POST /c2/acknowledge".to_owned(), &acknowledgement, 404),
        (HEARTBEAT.to_owned(), &posing.to_string(), 200),
    ] {
        let answer = other.connect(api.port).await.unwrap().request(&route, &[], body.as_bytes()).await.unwrap();
        assert!(answer.status == status && !answer.text().contains("payload"), "{route}: {}", answer.text());
    }
    assert_eq!(api.until("devices/valve", "/online", true).await["class"], "valves");
    let pump = api.get("devices/pump-00").await;
    assert!(pump["online"] == false && pump["release"] == "good");
    assert_eq!(api.get(&format!("devices/pump-00/commands/{command}")).await["state"], "pending");
}

#[tokio::test]
async fn malformed_and_oversized_heartbeats_are_refused() {
    let fleet = Fleet::new(&[]).await;
    let device = &fleet.enrol(1).await[0];
    let pack = |bytes: &[u8]| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(bytes).and_then(|()| packer.finish()).unwrap()
    };
    let (gzip, deep) = (("Content-Encoding", "gzip"), format!("{{\"a\": {}", "[".repeat(10_000)));
    let plain = ("Accept", "*/*");
    for (header, body, status) in [
        (plain, b"".to_vec(), 400),
        (plain, b"{\"weir\": {\"hold\": -1}}".to_vec(), 400),
        (plain, b"\xff\x00".to_vec(), 400),
        (plain, b"{}".to_vec(), 400),
        (plain, deep.into_bytes(), 400),
        (("Content-Length", "5000000"), Vec::new(), 413),
        (gzip, pack(&vec![b' '; LARGEST_REPORT + 1]), 413),
        (gzip, b"not gzip".to_vec(), 400),
        (("Content-Encoding", "br"), b"{}".to_vec(), 415),
        (gzip, pack(br#"{"weir": {}}"#), 200),
    ] {
        let answer =
            device.connect(fleet.server.port).await.unwrap().request(HEARTBEAT, &[header], &body).await.unwrap();
        assert_eq!(answer.status, status, "{header:?}: {}", answer.text());
    }
}

#[tokio::test]
async fn idle_heartbeats_write_nothing() {
    let fleet = Fleet::new(&["--hold", "1 s"]).await;
    let _online = fleet.online(20).await;
    let counts = async || {
        (fleet.api.metric("weir_fleet_heartbeats_total").await, fleet.api.metric("weir_fleet_commits_total").await)
    };
    let mut from = counts().await;
    until("fifty heartbeats pass without a commit", async || {
        let now = counts().await;
        from = if now.1 == from.1 { from } else { now };
        (now.0 >= from.0 + 50).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_storm_of_returning_devices_is_spread_out() {
    let fleet = Fleet::new(&["--admit-rate", "1"]).await;
    let devices = fleet.enrol(40).await;
    let mut connections = Vec::new();
    for device in &devices {
        connections.push(device.connect(fleet.server.port).await.unwrap());
    }
    let calls = connections.iter_mut().map(|connection| connection.request(HEARTBEAT, &[], br#"{"weir": {}}"#));
    let answers: Vec<_> = futures_util::future::try_join_all(calls).await.unwrap();
    let waits: BTreeSet<_> =
        answers.iter().filter(|it| it.status == 503).map(|it| it.header("retry-after").unwrap()).collect();
    assert!(waits.len() >= 10 && answers.iter().any(|answer| answer.status == 200), "{waits:?}");
}

async fn commands_bring_results(fleet: Fleet) {
    let (api, devices) = (&fleet.api, fleet.enrol(3).await);
    let filling = Behaviour { condition: Condition::Filling, ..fleet.behaviour() };
    let _running = (fleet.run(&devices[..1], &fleet.behaviour()).await, fleet.run(&devices[1..2], &filling).await);
    for (kind, expected) in [("status", "sentRate"), ("tap", "from pump-00"), ("debug", "the bundle of pump-00")] {
        let id = &api.call("POST devices/pump-00/commands", json!({ "kind": kind })).await["id"];
        api.until(&format!("devices/pump-00/commands/{id}"), "/state", "done").await;
        assert!(api.send(&format!("GET devices/pump-00/commands/{id}/result"), b"").await.text().contains(expected));
    }
    api.until("devices/pump-00/live", "/health/queues/0/to", "uplink").await;

    api.call("PATCH devices/pump-00", json!({ "labels": { "site": "Oslo" } })).await;
    for (query, id) in
        [("state=filling", 1), ("state=offline", 2), ("label=site%3DOslo", 0), ("search=oslo", 0), ("offset=2", 2)]
    {
        let items = &api.get(&format!("devices?{query}")).await["items"];
        assert!(items.as_array().unwrap().len() == 1 && items[0]["id"] == devices[id].id, "{query}: {items}");
    }
    assert_eq!(api.metric(r#"weir_fleet_devices{class="pumps",state="online"}"#).await, 2);
    assert_eq!(api.get("summary").await["counts"]["filling"], 1);
}
