//! Enrolment, certificates, signatures, and what an idle device costs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use serde_json::json;
use weir_c2::{Asset, DEFAULT_HOLD, Operation, Release, SigningKey, Token, routes, sha256};
use weir_rig::{Process, Signal, wait_until};

use crate::server::{Server, gunzip};
use crate::{Device, TAIL, assert_report, assert_state, copying, release};

#[test]
fn the_secret_of_a_token_goes_only_to_the_server_that_made_it() {
    let (device, server, other) = (Device::new(), Server::start(true), Server::start(true));
    let misled = Token { url: other.url.clone(), ..server.token().parse().unwrap() };
    assert!(device.enrol(&misled.encode()).unwrap_err().contains("not the server that made this token"));
    assert!(other.state().calls.is_empty());
    assert!(device.enrol(&server.token()[..50]).unwrap_err().contains("not a whole enrolment token"));
    assert!(device.enrol(&(server.token() + "x")).unwrap_err().contains("the token is unknown"));
    device.enrol(&server.token()).unwrap();
    assert_eq!(fs::metadata(device.path("data/identity.json")).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(device.enrol(&other.token()).unwrap_err().contains("--replace"));
}

#[test]
fn the_last_good_flow_runs_when_the_server_is_unreachable_at_boot() {
    let (device, server, agent) = Device::in_fleet();
    assert_report(&server.push(&release(1, 1, &copying("out"))), "good", "");
    device.passes("before", "out");
    agent.end(Signal::SIGKILL);
    server.state().refusals.insert(routes::HEARTBEAT, 500);
    let _agent = device.run(&[]);
    device.passes("after", "out");
}

#[test]
fn unsigned_altered_misdirected_and_replayed_releases_are_refused() {
    let (device, server, agent) = Device::in_fleet();
    let first = server.signed(&release(1, 0, &copying("first")));
    server.offer(first.clone(), &[]);
    server.push(&release(2, 0, &copying("out")));
    assert!(agent.end(Signal::SIGTERM).success());
    let _agent = device.run(&[]);
    let bad = |sequence| release(sequence, 0, &copying("bad"));
    let (mut unsigned, mut altered) = (server.signed(&bad(3)), server.signed(&bad(4)));
    unsigned["signature"] = "".into();
    altered["payload"] = altered["payload"].as_str().unwrap().replace("bad", "worse").into();
    for (signed, reason) in [
        (unsigned, "signature"),
        (altered, "signature"),
        (json!(SigningKey::generate().sign(&bad(5))), "signature"),
        (server.signed(&Release { device: "other".into(), ..bad(6) }), "meant for the device other"),
        (first, "already seen 2"),
        (server.signed(&release(3, 0, "processors:\n  a: { type: TialFile }")), "line 2: a: weir has no type"),
    ] {
        let report = server.offer(signed, &[]);
        assert_report(&report, "refused", reason);
        assert_eq!(report["running"], 2);
    }
    let update = Operation::new("1", "UPDATE", "configuration").with("configuration_data", copying("bad"));
    assert_state(&server.ask("1", json!(update)), "NOT_APPLIED");
    assert_state(&server.order(1, update), "NOT_APPLIED");
    device.passes("line", "out");
}

#[test]
fn an_order_needs_a_signature_and_runs_once() {
    let (device, server, _agent) = Device::in_fleet();
    server.push(&release(1, 0, &copying("out")));
    let stop = || Operation::new("stop", "STOP", "processor").with("processorId", "out");
    assert_state(&server.ask("stop", json!(stop())), "NOT_APPLIED");
    assert_state(&server.order(1, stop()), "FULLY_APPLIED");
    server.heartbeat(|it| it["weir"]["health"]["condition"] == "stopped");
    device.append("in.log", "waits\n");
    wait_until("it is queued", || device.status()["ledger"]["queued"] == 1);
    assert!(device.lines_in("out").is_empty());
    assert_state(&server.order(2, Operation::new("start", "START", "flow")), "FULLY_APPLIED");
    assert_state(&server.order(1, stop()), "NO_OPERATION");
    device.passes("passes", "out");
    assert_eq!(device.lines_in("out"), ["passes", "waits"]);
}

#[test]
fn parameters_secrets_and_assets_reach_the_flow_and_no_secret_comes_back() {
    let (device, server, _agent) = Device::in_fleet();
    let flow = "parameters: { site: nowhere }
processors:
  in: { type: GenerateFlowFile, schedule: 50 ms, custom_text: '#{site} #{key}' }
  join: { type: MergeContent, from: in, delimiter_strategy: Filename, header: '@{asset-id:head}', maximum_number_of_entries: 1 }
  out: { type: PutFile, from: join, directory: out }
  lost: { type: PutFile, from: in, directory: 'missing/${#{key}}', create_missing_directories: false }
  mark: { type: UpdateAttribute, from: join, drop: [success], dynamic: { token: literal-password } }";
    let asset = Asset { id: "head".into(), sha256: sha256(b"at "), size: 3 };
    let path = format!("{}{}", routes::ASSETS, asset.sha256);
    let (parameters, secrets) = ([("site".into(), "quay".into())].into(), [("key".into(), "hush-hush".into())].into());
    server.state().files.insert(path.clone(), b"no ".to_vec());
    let signed = server.signed(&Release { parameters, secrets, assets: vec![asset], ..release(1, 0, flow) });
    assert_report(&server.offer(signed, &[]), "fetching", "does not match its digest");
    server.state().files.insert(path, b"at ".to_vec());
    server.state().is_hasty = true;
    server.report(|report| report["state"] == "good");
    wait_until("a file is made", || device.lines_in("out").contains(&"at quay hush-hush".to_owned()));

    let tap = server.order(1, Operation::new("tap", "DESCRIBE", "tap").with("processor", "in").with("count", 2));
    assert_eq!((tap["samples"].as_array().unwrap().len(), &tap["samples"][0]["content"]), (2, &json!("<secret>")));
    let health = server.ask("status", json!(Operation::new("status", "DESCRIBE", "status")))["health"].take();
    assert_eq!((&health["condition"], &health["queues"][0]["from"][0]["processor"]), (&json!("faulty"), &json!("in")));
    let transfer =
        |target: &str| server.ask("debug", json!(Operation::new("debug", "TRANSFER", "debug").with("target", target)));
    assert_state(&transfer(&format!("{}/upload", Server::start(false).url)), "NOT_APPLIED");
    assert_state(&transfer("/upload"), "FULLY_APPLIED");
    let form = server.state().files["/upload"].clone();
    let bundle = gunzip(&form[form.windows(4).position(|it| it == b"\r\n\r\n").unwrap() + 4..]);
    let told = format!("{}{health}{:?}", String::from_utf8_lossy(&bundle), server.state().heartbeats);
    assert!(told.contains("mark (UpdateAttribute)") && told.contains("missing/<secret>"), "{told}");
    assert!(!told.contains("hush-hush") && !told.contains("literal-password"), "{told}");
}

#[test]
fn a_certificate_is_renewed_when_the_server_asks() {
    let (device, server, _agent) = Device::in_fleet();
    let identity = || fs::read(device.path("data/identity.json")).unwrap();
    let before = identity();
    server.state().wants_renewal = true;
    wait_until("the new certificate is stored", || identity() != before);
    assert_report(&server.push(&release(1, 0, &copying("out"))), "good", "");
}

#[test]
fn a_device_whose_certificate_expired_and_whose_clock_says_1970_comes_back_unless_it_is_revoked() {
    let (mut device, server) = (Device::new(), Server::start(true));
    device.env = vec![
        // The dynamic linker expands $LIB.
        ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"),
        ("FAKETIME", "@1970-01-02 00:00:00"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ("FAKETIME_DISABLE_SHM", "1"),
    ];
    server.state().issues_expired = true;
    device.enrol(&server.token()).unwrap();
    server.state().refusals.insert(routes::RENEW, 403);
    let agent = device.run(&[]);
    wait_until("the refusal is logged", || agent.log().contains("/c2/renew answers 403"));
    assert!(agent.log().starts_with("1970-") && server.state().heartbeats.is_empty(), "{}", agent.log());
    server.state().refusals.clear();
    assert_report(&server.push(&release(1, 0, &copying("out"))), "good", "");
}

#[test]
fn a_busy_server_is_left_alone_for_as_long_as_it_asks() {
    let (device, server) = (Device::new(), Server::start(true));
    device.enrol(&server.token()).unwrap();
    server.state().refusals.insert(routes::HEARTBEAT, 503);
    let _agent = device.run(&[]);
    wait_until("it has called four times", || server.calls(routes::HEARTBEAT).len() >= 4);
    assert!(server.calls(routes::HEARTBEAT).windows(2).all(|pair| pair[1].0 - pair[0].0 >= Duration::from_secs(1)));
}

#[test]
fn an_idle_device_sleeps_and_costs_under_five_megabytes_a_month() {
    const MONTH: usize = 31 * 86_400;
    /// A request, a reply and an acknowledgement of each, with IPv4 and TCP's time stamps.
    const PACKET_HEADERS: usize = 4 * 52;
    let (_device, server, agent) = Device::in_fleet();
    server.push(&release(1000, 0, &format!("{TAIL}\n  out: {{ type: LogAttribute, from: in }}")));
    let threads = fs::read_dir(format!("/proc/{}/task", agent.id())).unwrap().flatten();
    let mut statuses = threads.map(|thread| thread.path().join("status"));
    let status = statuses.find(|path| fs::read_to_string(path).is_ok_and(|it| it.contains("weir-fleet"))).unwrap();
    let wake_ups = || fs::read_to_string(&status).unwrap().split_once("voluntary_ctxt_switches").unwrap().1.to_owned();
    wait_until("the client sleeps", || {
        let before = wake_ups();
        std::thread::sleep(Duration::from_secs(2));
        wake_ups() == before
    });
    let first = server.calls(routes::HEARTBEAT).len() - 1;
    server.state().is_hasty = true;
    wait_until("more heartbeats come", || server.calls(routes::HEARTBEAT).len() > first + 3);
    let calls = server.calls(routes::HEARTBEAT);
    // The first is a full report, on a new connection. There are two such reports a day, and we allow four.
    let (full, idle) = (calls[first].1 + 4 * PACKET_HEADERS, calls[first + 3].1 - calls[first + 2].1 + PACKET_HEADERS);
    let month = idle * MONTH / DEFAULT_HOLD as usize + full * 4 * 31;
    println!("{idle} bytes for an idle heartbeat, {full} for a new connection, {month} a month");
    assert!(month < 5_000_000);
}

/// The pages of code are left out, since they depend on how the binary was built.
#[test]
fn the_client_adds_under_a_mebibyte_of_data_to_an_idle_agent() {
    let ((managed, server, with_client), alone) = (Device::in_fleet(), Device::new());
    server.ask("1", json!(Operation::new("1", "DESCRIBE", "manifest")));
    server.push(&release(1, 1, &copying("out")));
    alone.append("flow.yml", &copying("out"));
    let without = alone.run(&["flow.yml"]);
    [&managed, &alone].iter().for_each(|device| device.passes("line", "out"));
    let kibibytes = |agent: &Process| -> i64 {
        let status = fs::read_to_string(format!("/proc/{}/status", agent.id())).unwrap();
        status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    };
    // Both give their buffers back after three idle seconds.
    std::thread::sleep(Duration::from_secs(5));
    println!("{} KiB with the client, {} without", kibibytes(&with_client), kibibytes(&without));
    assert!(kibibytes(&with_client) - kibibytes(&without) < 1024);
}
