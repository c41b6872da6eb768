//! Bad flows, outages, and the queues through both.

use std::fs;

use weir_rig::{Signal, wait_until};

use crate::{Device, TAIL, assert_report, copying, release};

/// A directory that is absent is to PutFile what a server that is down is to others.
fn strict(directory: &str) -> String {
    copying(directory).replace("from: in,", "from: in, create_missing_directories: false, yield: 20 ms,")
}

#[test]
fn a_flow_that_kills_the_agent_is_gone_at_the_next_start() {
    let (device, server, agent) = Device::in_fleet();
    server.push(&release(1, 0, &copying("old")));
    server.offer(server.signed(&release(2, 600, &copying("new"))), &[]);
    assert!(agent.end(Signal::SIGTERM).success());
    let agent = device.run(&[]);
    device.passes("a clean stop is no crash", "new");
    agent.end(Signal::SIGKILL);
    let _agent = device.run(&[]);
    let report = server.report(|report| report["state"] != "probation");
    assert_report(&report, "reverted", "crashed or was killed");
    assert_eq!(report["running"], 1);
    device.passes("line", "old");
}

#[test]
fn a_flow_whose_items_fail_is_reverted() {
    let (device, server, _agent) = Device::in_fleet();
    server.push(&release(1, 0, &copying("out")));
    device.passes("before", "out");
    let parse = "parse: { type: EvaluateJsonPath, from: in, drop: [unmatched], dynamic: { a: $.a } }";
    let flow = format!("{}\n  {parse}", copying("out").replace("from: in", "from: parse.matched"));
    server.offer(server.signed(&release(2, 600, &flow)), &[]);
    device.append("in.log", &"not JSON\n".repeat(5));
    assert_report(
        &server.report(|report| report["state"] != "probation"),
        "reverted",
        "items failed, against 0% before; `parse`",
    );
    device.passes("after", "out");
    assert_eq!(device.status()["ledger"]["dead_lettered"], 5);
}

#[test]
fn a_wrong_destination_is_reverted_and_what_waited_for_it_is_delivered() {
    let (device, server, _agent) = Device::in_fleet();
    fs::create_dir(device.path("out")).unwrap();
    server.push(&release(1, 0, &strict("out")));
    // Its queue has another name, too.
    server.offer(server.signed(&release(2, 2, &strict("typo").replace("out:", "renamed:"))), &[]);
    let mut count = 0;
    wait_until("it is reverted", || {
        count += 1;
        device.append("in.log", &format!("{count}\n"));
        server.state().heartbeats.iter().any(|it| it["weir"]["release"]["state"] == "reverted")
    });
    assert_report(&server.report(|_| true), "reverted", "`renamed` does not work");
    wait_until("every line arrives", || device.lines_in("out").len() == count);
}

#[test]
fn an_outage_reverts_nothing_and_a_renamed_connection_keeps_its_items() {
    let (device, server, agent) = Device::in_fleet();
    server.push(&release(1, 0, &strict("out")));
    device.append("in.log", "1\n2\n3\n");
    wait_until("they are queued", || device.status()["ledger"]["queued"] == 3);
    let marking =
        format!("{}\n  mark: {{ type: UpdateAttribute, from: in }}", strict("out").replace("from: in", "from: mark"));
    assert_report(&server.push(&release(2, 2, &marking)), "good", "");
    server.offer(server.signed(&release(3, 2, &strict("out").replace("out:", "renamed:"))), &[]);
    assert_report(&server.report(|report| report["reason"].is_string()), "probation", "this may be an outage");
    assert!(agent.end(Signal::SIGTERM).success());
    fs::create_dir(device.path("out")).unwrap();
    let _agent = device.run(&[]);
    assert_report(&server.report(|report| report["state"] != "probation"), "good", "");
    wait_until("every line arrives", || device.lines_in("out") == ["1", "2", "3"]);
}

#[test]
fn the_queue_of_a_removed_branch_is_parked_and_not_delivered_twice() {
    let (device, server, _agent) = Device::in_fleet();
    let other = "other: { type: PutFile, from: in, directory: other }";
    server.push(&release(1, 0, &format!("{}\n  {other}", strict("absent"))));
    device.passes("1", "other");
    server.push(&release(2, 0, &format!("{TAIL}\n  {other}")));
    device.passes("2", "other");
    assert!(device.status()["queues"].as_array().unwrap().iter().any(|it| it["kind"] == "parked" && it["items"] == 1));
    assert_eq!(device.lines_in("other"), ["1", "2"]);
}
