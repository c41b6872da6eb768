//! Servers that share a PostgreSQL, and the database's own faults.

use weir_net::testing::TestCa;
use weir_rig::{PostgreSql, Signal};

use crate::support::*;

#[tokio::test]
async fn a_roll_out_outlives_the_replica_that_began_it() {
    let database = PostgreSql::new(None);
    let url = database.url();
    let mut first = Fleet::on(database, &[]).await;
    let second = Server::new(program(), &["--database", &url]).await;
    let (api, devices) = (Api { port: second.port, ..first.api.clone() }, first.enrol(21).await);
    let _pinned = first.run(&devices[..1], &Behaviour::new(&[second.port])).await;
    let _roaming = first.run(&devices[1..20], &Behaviour::new(&[first.server.port, second.port])).await;
    let _stranded = first.run(&devices[20..], &first.behaviour()).await;
    first.install(&flow("first")).await;
    proves(&devices[0], "first").await;

    let rollout = first.api.deploy(CLASS, &flow("second"), json!({ "waves": [25, 50, 100], "probation": 2 })).await;
    until("the first wave has it", async || (reached(&devices, 2) > 0).then_some(())).await;
    first.server.stop(Signal::SIGKILL);
    api.until(&rollout, "/state", "done").await;
    for device in &devices[..20] {
        proves(device, "second").await;
        assert_eq!(device.memory().received.len(), 2);
    }
    api.until("devices/pump-20", "/online", false).await;
    assert_eq!(api.metric("weir_fleet_replicas").await, 1);
    first.server.start().await;
    api.until(&rollout, "/counts/healthy", 21).await;
}

#[tokio::test]
async fn the_server_rides_out_a_crash_of_its_encrypted_database() {
    let authority = TestCa::new();
    let issued = authority.issue("database", &["127.0.0.1"]);
    let [certificate, key] = [&issued.certificate, &issued.key].map(|file| std::fs::read_to_string(file).unwrap());
    let (database, trusted) =
        (PostgreSql::new(Some((&certificate, &key))), authority.certificate.display().to_string());
    let url = database.url();
    let mut fleet = Fleet::on(database, &["--database-ca", &trusted]).await;
    let (devices, _running) = fleet.online(2).await;
    let refusal = |arguments: &[&str]| {
        let mut command = fleet.server.command();
        let output = command.args(["serve", "--listen", "127.0.0.1:0", "--data-dir", "other"]).args(arguments).output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    assert!(refusal(&["--database", &url, "--database-ca", &trusted]).contains("another master key"));
    let stranger = TestCa::new();
    let untrusted = stranger.certificate.display().to_string();
    assert!(refusal(&["--database", &url, "--database-ca", &untrusted]).contains("certificate"));

    fleet.database.as_mut().unwrap().stop();
    let health = async |status| (fleet.api.send("GET /healthz", b"").await.status == status).then_some(());
    until("the server notices", async || health(503).await).await;
    assert_eq!(fleet.api.get("summary").await["counts"]["online"], 2);
    assert_eq!(fleet.api.attempt("POST tokens", json!({ "class": CLASS })).await.status, 503);
    fleet.database.as_mut().unwrap().start();
    until("the server is back", async || health(204).await).await;
    fleet.install(&flow("after")).await;
    proves(&devices[1], "after").await;
}

#[tokio::test]
async fn a_newer_schema_and_a_second_server_in_one_directory_are_refused() {
    let Fleet { mut server, .. } = Fleet::new(&[]).await;
    let refusal = |server: &Server| {
        String::from_utf8(server.command().args(["serve", "--listen", "127.0.0.1:0"]).output().unwrap().stderr).unwrap()
    };
    assert!(refusal(&server).contains("another server uses"));
    server.stop(Signal::SIGTERM);
    let database = rusqlite::Connection::open(server.file("fleet.sqlite")).unwrap();
    database.execute_batch("INSERT INTO migrations VALUES (999)").unwrap();
    assert!(refusal(&server).contains("schema 999"));
}
