//! Waves, with simulated devices.

use weir_rig::Signal;

use crate::support::*;

on_both_databases!(a_bad_flow_stops_at_the_first_wave_and_a_good_one_reaches_all, pause_resume_and_roll_back);

async fn a_bad_flow_stops_at_the_first_wave_and_a_good_one_reaches_all(fleet: Fleet) {
    let (api, devices) = (&fleet.api, fleet.enrol(20).await);
    let _running = fleet.run(&devices[4..], &fleet.behaviour()).await;
    fleet.install(&flow("first")).await;
    let waves = json!({ "waves": [10, 50, 100], "probation": 1 });

    let bad = api.deploy(CLASS, &flow(FAILS_PROBATION), waves.clone()).await;
    assert!(api.until(&bad, "/state", "halted").await["reason"].to_string().contains("stopped delivering"));
    let failed = api.until("devices?state=failed", "/total", reached(&devices, 2)).await;
    assert!((1..=2).contains(&reached(&devices, 2)) && failed["items"][0]["version"] == 1);
    assert_eq!(api.deploy(CLASS, &flow(FAILS_PROBATION), waves.clone()).await, bad);

    let good = api.deploy(CLASS, &flow("fixed"), waves).await;
    let done = api.until(&good, "/state", "done").await;
    let healthy = [0, 1, 2].map(|wave| done["waves"][wave]["counts"]["healthy"].as_u64().unwrap());
    assert_eq!((healthy, done["counts"]["offline"].as_u64()), ([2, 8, 6], Some(4)));
    assert_eq!(api.get(&bad).await["state"], "superseded");
    assert_eq!(api.get("summary").await["counts"]["behind"], 4);

    let _returned = fleet.run(&devices[..4], &fleet.behaviour()).await;
    api.until(&good, "/counts/healthy", 20).await;
    assert!(reached(&devices[..4], 1) == 0 && reached(&devices, 2) <= 2);
}

async fn pause_resume_and_roll_back(mut fleet: Fleet) {
    let ((devices, _running), api) = (fleet.online(4).await, fleet.api.clone());
    let first = fleet.install(&flow("first")).await;
    assert_eq!(api.attempt(&format!("POST {first}/rollback"), NOTHING).await.status, 409);
    let slow = api.deploy(CLASS, &flow("second"), json!({ "waves": [50, 100], "probation": 3600 })).await;
    api.until(&slow, "/counts/probation", 2).await;
    assert_eq!(api.attempt("POST rollouts", json!({ "class": CLASS, "version": 1 })).await.status, 409);
    assert_eq!(api.call(&format!("POST {slow}/pause"), NOTHING).await["state"], "paused");

    fleet.server.stop(Signal::SIGKILL);
    fleet.server.start().await;
    api.until("summary", "/counts/online", 4).await;
    assert_eq!(api.get(&slow).await["state"], "paused");
    assert_eq!(api.call(&format!("POST {slow}/resume"), NOTHING).await["state"], "running");
    api.call(&format!("POST {slow}/rollback"), NOTHING).await;
    api.until(&first, "/counts/healthy", 4).await;
    let returned: Vec<_> =
        devices.iter().filter_map(|it| it.memory().good.clone()).filter(|it| it.sequence == 3).collect();
    assert!(returned.len() == 2 && returned.iter().all(|it| it.flow.contains("first") && it.probation == Some(0)));
    assert_eq!(reached(&devices, 2), 2);
}

#[tokio::test]
async fn a_wave_without_evidence_waits_and_a_halt_can_be_overruled() {
    let fleet = Fleet::new(&[]).await;
    let (api, devices) = (&fleet.api, fleet.enrol(3).await);
    let rollout = api.deploy(CLASS, &flow("one"), json!({ "waves": [10, 100], "probation": 0 })).await;
    let waiting = api.get(&rollout).await;
    assert!(waiting["wave"] == 0 && waiting["reason"].to_string().contains("online"), "{waiting}");

    let _faulty = devices[0].run(Behaviour { fate: |_| Fate::Reverted, ..fleet.behaviour() });
    api.until(&rollout, "/state", "halted").await;
    let _sound = fleet.run(&devices[1..], &fleet.behaviour()).await;
    assert_eq!(reached(&devices, 1), 1);
    api.call(&format!("POST {rollout}/resume"), NOTHING).await;
    assert_eq!(api.until(&rollout, "/state", "done").await["counts"]["healthy"], 2);
    assert_eq!(api.get(&format!("{rollout}/devices")).await["items"][0]["stage"], "failed");
}

#[tokio::test]
async fn a_flow_that_cuts_devices_off_goes_no_further() {
    let fleet = Fleet::new(&[]).await;
    let (devices, _running) = fleet.online(10).await;
    let options = json!({ "waves": [20, 100], "probation": 1, "timeout": 8 });
    let rollout = fleet.api.deploy(CLASS, &flow(CUTS_THE_LINK), options).await;
    assert!(fleet.api.until(&rollout, "/state", "halted").await["reason"].to_string().contains("wave 1 timed out"));
    fleet.api.until(&rollout, "/counts/silent", 2).await;
    assert_eq!(reached(&devices, 1), 2);
}

#[tokio::test]
async fn labels_limit_a_roll_out_and_a_restored_database_goes_on_counting() {
    let fleet = Fleet::new(&[]).await;
    let ((devices, running), api) = (fleet.online(2).await, &fleet.api);
    fleet.install(&flow("everywhere")).await;
    drop(running);
    // As if it had taken releases that the database has forgotten.
    devices[1].memory().seen.release = 40;
    let _running = fleet.run(&devices, &fleet.behaviour()).await;
    api.call("PATCH devices/pump-01", json!({ "labels": { "site": "Oslo" } })).await;
    let rollout = api.deploy(CLASS, &flow("northern"), json!({ "labels": { "site": "Oslo" }, "probation": 0 })).await;
    api.until(&rollout, "/state", "done").await;
    assert!(proves(&devices[1], "northern").await.sequence > 40 && reached(&devices, 2) == 1);
    api.call("PATCH devices/pump-01", json!({ "labels": { "site": null } })).await;
    proves(&devices[1], "everywhere").await;
}
