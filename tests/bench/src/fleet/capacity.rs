//! What a connected device costs the server, and what being managed costs an agent.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use weir_rig::{Signal, wait_until};

use super::crowd::Crowd;
use super::{Centre, Destination, Gateway, Programs, Table, flow};

const CLASS: &str = "pumps";
const MIB: f64 = (1 << 20) as f64;
/// An agent gives its buffers back after three idle seconds.
const SETTLING: Duration = Duration::from_secs(6);

pub fn run(programs: &Programs, devices: usize, idle: Duration) -> Table {
    let mut table = Table::default();
    client(programs, idle, &mut table);
    server(programs, devices, idle, &mut table);
    table
}

fn server(programs: &Programs, devices: usize, idle: Duration, table: &mut Table) {
    let (centre, url) = (Centre::start(programs, false), Destination::new(true).url());
    let (mut crowd, usage) = (Crowd::enrol(&centre, CLASS, devices), || centre.replicas[0].process().usage());
    centre.wait_for("summary", "/counts/online", devices);
    crowd.set_offline(devices);
    centre.wait_for("summary", "/counts/online", 0);
    let start = Instant::now();
    crowd.set_offline(0);
    centre.wait_for("summary", "/counts/online", devices);
    table.add_time(&format!("Server: until {devices} devices that call at once are online"), start.elapsed(), "");
    // The first flow also waits for manifests, so the second is timed.
    let push = |mark: &str, version: u64| {
        let (start, rollout) = (Instant::now(), centre.push(CLASS, &flow(&url, mark)));
        let latency = crowd.last_receipt(version) - start;
        centre.wait_until(&rollout, |it| it["state"] == "done" && it["counts"]["healthy"] == devices);
        latency
    };
    push("first", 1);
    let before = usage();
    sleep(idle);
    let (after, latency) = (usage(), push("second", 2));
    let load = (after.cpu - before.cpu).div_duration_f64(idle);
    table.add("Server: CPU while they are idle", format_args!("{:.1}% of a core", 100.0 * load), "");
    table.add_time("Server: from a deployment until all have the flow", latency, "2 s");
    centre.wait_for("summary", "/counts/online", devices);
    table.add("Server: peak RSS", format_args!("{:.1} MiB", usage().peak_rss as f64 / MIB), "512 MiB");
}

/// Two agents run the same flow side by side: one from a file, and one from the server.
fn client(programs: &Programs, idle: Duration, table: &mut Table) {
    let (centre, destination) = (Centre::start(programs, false), Destination::new(true));
    let (text, mut alone) = (flow(&destination.url(), "idle"), Gateway::new(&programs.weir, "alone"));
    fs::write(alone.path("flow.yml"), &text).expect("the flow is written");
    alone.start(&["flow.yml"]);
    alone.delivers(&destination, "idle");
    let mut managed = centre.connect("managed", CLASS);
    centre.wait_for(&centre.push(CLASS, &text), "/state", "done");
    let mut compare = |when: &str, managed: &Gateway| {
        managed.delivers(&destination, "idle");
        sleep(SETTLING);
        let usage = || [managed, &alone].map(|gateway| gateway.process().usage());
        let before = usage();
        sleep(idle);
        let after = usage();
        let [with, without] = after.map(|usage| usage.rss as f64 / MIB);
        let data = anonymous_mebibytes(managed) - anonymous_mebibytes(&alone);
        let added = format!("{:.2} MiB to {without:.2}; {data:.2} is not code", with - without);
        table.add(&format!("Client: RSS added {when}"), added, "1 MiB");
        let [with, without] = [0, 1].map(|index| after[index].wake_ups.saturating_sub(before[index].wake_ups));
        let wake_ups = format!("{with}, against {without}, in {} s", idle.as_secs());
        table.add(&format!("Client: wake-ups {when}"), wake_ups, "");
    };
    compare("after its manifest and a push", &managed);
    managed.stop(Signal::SIGTERM);
    let connections = || centre.balancer.traffic().connections.len();
    let before = connections();
    managed.start(&[]);
    wait_until("it calls again", || connections() > before);
    compare("after a restart", &managed);
}

fn anonymous_mebibytes(gateway: &Gateway) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", gateway.process().id())).expect("the agent runs");
    let kibibytes = status.split("RssAnon:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse().ok());
    kibibytes.map(|kibibytes: f64| kibibytes / 1024.0).expect("the kernel tells")
}
