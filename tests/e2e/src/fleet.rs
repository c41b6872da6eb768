//! Real agents under the real `weir-fleet`.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Output;
use std::time::Duration;

use serde_json::{Value, json};
use weir_bench::fleet::friday::Friday;
use weir_bench::fleet::{Centre, Destination, Gateway, Programs, block_on, flow};
use weir_rig::{Process, Signal, wait_until};

use crate::harness::native_binary;

const CLASS: &str = "pumps";

fn programs() -> Programs {
    let fleet = native_binary().with_file_name("weir-fleet");
    assert!(fleet.is_file(), "the weir-fleet binary is missing: run `cargo build --workspace` first");
    Programs { weir: native_binary(), fleet }
}

fn centre() -> Centre {
    Centre::start(&programs(), false)
}

/// A gateway that delivers through the flow `first`.
fn working() -> (Centre, Gateway, Destination) {
    let (centre, destination) = (centre(), Destination::new(true));
    let gateway = centre.connect("pump", CLASS);
    centre.wait_for(&centre.push(CLASS, &flow(&destination.url(), "first")), "/state", "done");
    gateway.delivers(&destination, "first");
    (centre, gateway, destination)
}

fn attempt(centre: &Centre, line: &str) -> Output {
    centre.replicas[0].command().args(line.split(' ')).output().unwrap()
}

/// Runs `weir-fleet`, and returns what it prints.
#[track_caller]
fn operate(centre: &Centre, line: &str) -> String {
    let output = attempt(centre, line);
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn write(gateway: &Gateway, name: &str, text: &str) -> String {
    fs::write(gateway.path(name), text).unwrap();
    gateway.path(name).display().to_string()
}

#[test]
fn a_push_reaches_a_connected_agent_and_an_offline_one_on_its_return_and_can_be_rolled_back() {
    let (centre, destination) = (centre(), Destination::new(true));
    let token = operate(&centre, "tokens create --class pumps --uses 2");
    let [mut near, mut far] = ["near", "far"].map(|name| Gateway::new(&native_binary(), name));
    for gateway in [&mut near, &mut far] {
        gateway.enrol(token.trim());
        gateway.start(&[]);
    }
    let deploy = |mark| {
        let file = write(&near, "flow.yml", &flow(&destination.url(), mark));
        operate(&centre, &format!("deploy {file} --class pumps --waves 100 --probation 0s --wait"));
    };
    deploy("first");
    [&near, &far].iter().for_each(|gateway| gateway.delivers(&destination, "first"));
    far.stop(Signal::SIGTERM);
    centre.wait_for("devices/far", "/online", false);
    deploy("second");
    near.delivers(&destination, "second");
    assert_eq!(centre.get("devices/far")["behind"], true);
    far.start(&[]);
    centre.wait_for("devices/far", "/version", 2);
    far.delivers(&destination, "second");

    operate(&centre, "rollouts rollback 2");
    let device = centre.wait_for("devices/far", "/version", 1);
    assert!(device["release"] == "good" && device["behind"] == false, "{device}");
}

#[test]
fn each_device_gets_its_own_secret_and_the_asset() {
    let (centre, destination) = (centre(), Destination::new(true));
    let gateways = ["north", "south"].map(|name| centre.connect(name, CLASS));
    let set_key = |name: &str, value: &str| {
        centre.call(&format!("PUT devices/{name}/parameters/key"), json!({ "value": value, "secret": true }))
    };
    gateways.iter().for_each(|gateway| drop(set_key(&gateway.name, &format!("key-of-{}", gateway.name))));
    let text = format!(
        "services:
  sites: {{ type: SimpleCsvFileLookupService, csv_file: '@{{asset-id:sites.csv}}', lookup_key_column: id, lookup_value_column: site }}
processors:
  sensor: {{ type: TailFile, files_to_tail: readings.log }}
  place: {{ type: LookupAttribute, from: sensor, lookup_service: sites, dynamic: {{ site: '7' }}, drop: [unmatched] }}
  uplink: {{ type: InvokeHTTP, from: place.matched, http_method: POST, http_url: '{}/${{site}}/#{{key}}' }}",
        destination.url()
    );
    let (file, table) = (write(&gateways[0], "flow.yml", &text), write(&gateways[0], "sites.csv", "id,site\n7,quay\n"));
    operate(&centre, &format!("deploy {file} --class pumps --asset {table} --waves 100 --probation 0s --wait"));
    let [north, south] = &gateways;
    north.delivers(&destination, "quay/key-of-north");
    south.delivers(&destination, "quay/key-of-south");
    assert!(!fs::read_to_string(south.path("data/fleet.json")).unwrap().contains("key-of-north"));

    set_key("north", "rotated");
    wait_until("the secret is replaced", || north.log().matches("now running").count() == 2);
    north.delivers(&destination, "quay/rotated");
    assert_eq!(south.log().matches("now running").count(), 1);
}

#[test]
fn a_flow_that_does_not_fit_the_manifest_is_never_sent() {
    let (centre, gateway, destination) = working();
    let good = flow(&destination.url(), "second");
    for (right, wrong, finding) in [
        ("TailFile", "TialFile", "TailFile"),
        ("http_method", "http_methd", "http_methd"),
        ("from: sensor", "from: sensor.sucess", "sucess"),
        ("second", "#{absent}", "absent"),
        (", files_to_tail: readings.log", "", "is missing"),
    ] {
        let file = write(&gateway, "flow.yml", &good.replace(right, wrong));
        let output = attempt(&centre, &format!("deploy {file} --class pumps"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(3) && message.contains(finding), "{wrong}: {message}");
    }
    assert_eq!(block_on(centre.api.metric("weir_fleet_releases_total")), 1);
}

#[test]
fn the_server_accepts_the_flows_that_the_agent_does() {
    let centre = centre();
    let _gateway = centre.connect("pump", CLASS);
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = ["config/examples", "tests/bench/weir"].iter().flat_map(|dir| fs::read_dir(root.join(dir)).unwrap());
    let names = files.map(|entry| entry.unwrap().path().display().to_string());
    let flows: Vec<_> = names.filter(|name| name.ends_with(".yml") && !name.ends_with(".test.yml")).collect();
    assert!(flows.len() > 10);
    for file in flows {
        let review = centre.call("POST classes/pumps/validate", json!({ "text": fs::read_to_string(&file).unwrap() }));
        assert!(review["valid"] == true && review["checked"] == 1, "{file}: {review}");
    }
}

#[test]
fn status_tap_and_debug_bundle_come_from_afar() {
    let (centre, gateway, destination) = working();
    let ask = |line: &str| serde_json::from_str::<Value>(&operate(&centre, line)).unwrap();
    operate(&centre, "devices stop pump uplink");
    gateway.take_reading();
    wait_until("the reading is seen to wait", || ask("devices status pump")["queued"] == 1);
    centre.wait_until("devices/pump/live", |live| live["health"]["queued"] == 1);
    operate(&centre, "devices start pump");
    gateway.wait_for_delivery(&destination);

    let samples = std::thread::scope(|scope| {
        let tap = scope.spawn(|| ask("devices tap pump mark --count 1 --seconds 30"));
        wait_until("the tap ends", || {
            gateway.take_reading();
            tap.is_finished()
        });
        tap.join().unwrap()
    });
    assert!(samples[0]["content"].as_str().unwrap().starts_with("pump reading"), "{samples}");
    assert_eq!(samples[0]["attributes"]["mark"], "first");

    let (file, mut bundle) = (gateway.path("debug.tar.gz"), String::new());
    operate(&centre, &format!("devices debug pump --out {}", file.display()));
    flate2::read::GzDecoder::new(fs::File::open(file).unwrap()).read_to_string(&mut bundle).unwrap();
    assert!(bundle.contains("health.json") && bundle.contains("uplink (InvokeHTTP)"), "{bundle}");
}

#[test]
fn a_revoked_device_gets_nothing_more_and_keeps_its_flow() {
    let (centre, mut gateway, destination) = working();
    operate(&centre, "devices revoke pump");
    let refusals = |gateway: &Gateway| gateway.log().matches("answers 403: this device is revoked").count();
    wait_until("the held heartbeat is refused", || refusals(&gateway) > 0);
    centre.push(CLASS, &flow(&destination.url(), "second"));
    gateway.stop(Signal::SIGTERM);
    let before = refusals(&gateway);
    gateway.start(&[]);
    wait_until("a new connection is refused", || refusals(&gateway) > before);
    gateway.delivers(&destination, "first");
    assert!(!gateway.has_run(CLASS, 2));
}

#[test]
fn an_agent_that_boots_without_its_server_runs_the_last_good_flow() {
    let (mut centre, mut gateway, destination) = working();
    centre.replicas[0].stop(Signal::SIGKILL);
    gateway.stop(Signal::SIGKILL);
    gateway.start(&[]);
    gateway.delivers(&destination, "first");
    block_on(centre.replicas[0].start());
    centre.wait_for(&centre.push(CLASS, &flow(&destination.url(), "second")), "/state", "done");
    gateway.delivers(&destination, "second");
}

#[test]
fn a_certificate_that_expired_offline_is_renewed_without_a_visit() {
    let (mut centre, destination) = (centre(), Destination::new(true));
    centre.replicas[0].stop(Signal::SIGTERM);
    let (mut command, log) = (centre.replicas[0].command(), centre.replicas[0].file("brief.log"));
    command.args(["serve", "--certificate-life", "1 sec", "--listen", &format!("127.0.0.1:{}", centre.api.port)]);
    let brief = Process::spawn(&mut command, &log);
    wait_until("the server listens", || brief.log().contains("listening on"));
    let mut gateway = centre.enrol("pump", CLASS, json!({}), &centre.balancer);
    brief.end(Signal::SIGTERM);
    std::thread::sleep(Duration::from_secs(3));
    block_on(centre.replicas[0].start());

    gateway.start(&[]);
    centre.wait_for(&centre.push(CLASS, &flow(&destination.url(), "first")), "/state", "done");
    gateway.delivers(&destination, "first");
    assert_eq!(block_on(centre.api.metric("weir_fleet_renewals_total")), 1);
}

#[test]
fn agents_do_not_all_call_at_once_when_the_server_returns() {
    let mut centre = centre();
    let gateways: Vec<_> = (0..10).map(|number| centre.connect(&format!("pump-{number}"), CLASS)).collect();
    centre.replicas[0].stop(Signal::SIGKILL);
    gateways.iter().for_each(|it| wait_until("it misses the server", || it.log().contains("cannot call")));
    centre.balancer.traffic().connections.clear();
    block_on(centre.replicas[0].start());
    centre.wait_for("summary", "/counts/online", gateways.len());
    // They wait for up to 10 s, so all ten fall within one second in one run of a hundred million.
    let calls = centre.balancer.traffic().connections.clone();
    assert!(calls[calls.len() - 1] - calls[0] > Duration::from_secs(1), "{calls:?}");
}

#[test]
fn a_device_that_was_switched_off_judges_the_next_flow_by_how_its_last_one_did() {
    let (centre, mut gateway, destination) = working();
    let on_probation = |text: &str| centre.deploy(CLASS, text, json!({ "waves": [100], "probation": 6 }));
    let outcome = |gateway: &Gateway, rollout: &str| {
        centre.wait_until(rollout, |it| {
            (0..3).for_each(|_| gateway.take_reading());
            it["counts"]["healthy"] == 1 || it["counts"]["failed"] == 1
        })
    };
    let rollout = on_probation(&flow(&destination.url(), "second"));
    outcome(&gateway, &rollout);
    centre.wait_for(&rollout, "/state", "done");
    gateway.wait_for_delivery(&destination);
    gateway.stop(Signal::SIGTERM);
    let rollout =
        on_probation("processors:\n  sensor: { type: TailFile, files_to_tail: readings.log, drop: [success] }");
    gateway.start(&[]);
    wait_until("it runs the flow that delivers nothing", || gateway.has_run(CLASS, 3));
    assert_eq!(outcome(&gateway, &rollout)["counts"]["failed"], 1);
}

/// To its agent, this looks like an outage at a sink that did not change. Only the server can compare devices.
#[test]
fn a_flow_that_leaves_its_wave_faulty_goes_no_further() {
    let (centre, first, destination) = working();
    let gateways = [first, centre.connect("second", CLASS)];
    centre.wait_for("devices/second", "/release", "good");
    let options = json!({ "waves": [50, 100], "probation": 6, "timeout": 8 });
    let rollout = centre.deploy(CLASS, &flow(&destination.url(), "indigestible"), options);
    let ended = centre.wait_until(&rollout, |it| {
        gateways.iter().for_each(Gateway::take_reading);
        it["state"] != "running"
    });
    assert!(ended["state"] == "halted" && ended["wave"] == 0, "{ended}");
    assert_eq!(gateways.iter().filter(|gateway| gateway.has_run(CLASS, 2)).count(), 1);
    centre.wait_for(&rollout, "/counts/healthy", 1);
    centre.call(&format!("POST {rollout}/resume"), Value::Null);
    centre.wait_for(&rollout, "/wave", 1);
}

#[test]
fn a_friday_roll_out_in_small() {
    Friday { gateways: 100, probation: Some(6), on_postgres: true }.run(&programs());
}
