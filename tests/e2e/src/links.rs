//! Thin links: budgets, rates and windows on real sockets, and a small copy of the bad weekend.

use std::time::{Duration, Instant};

use weir_rig::{Mosquitto, bad_weekend, wait_until};

use crate::clock::{agent_with_clock, set_clock};
use crate::harness::{Agent, LISTEN, Nginx, Wiretap, binary, item, post, publish, rng};

fn link(limits: &str) -> String {
    format!("links:\n  modem: {{ sinks: send, {limits} }}\n")
}

#[test]
fn a_small_bad_weekend() {
    let clauses = bad_weekend(&binary(), &std::env::temp_dir(), 0.002, rng().u64(..));
    assert!(clauses.iter().all(|clause| clause.holds || clause.is_measurement), "{clauses:#?}");
}

#[test]
fn a_spent_budget_outlasts_a_crash_and_a_boot_in_1970_and_is_renewed_the_next_day() {
    let server = Nginx::up();
    let mut agent = agent_with_clock("@2030-06-01 12:00:00");
    agent.settings = link("daily_budget: 20 KB");
    agent.set_flow(&[LISTEN, &post("send", "input", &server, "")]);
    agent.start();
    (0..8).for_each(|_| agent.post([b'x'; 4000]));
    agent.wait_until("the budget is spent", |status| status.links[0].held.is_some());
    // Its acknowledgement takes a checkpoint.
    agent.post("last");
    let sent = server.requests().len();
    assert!((4..=5).contains(&sent), "{sent}");

    for time in ["@1970-01-01 00:00:30", "@2030-06-01 18:00:00"] {
        set_clock(&agent, time);
        agent.crash_and_restart();
        let status = agent.status();
        assert_eq!(status.links[0].held.as_deref(), Some("the daily budget of `modem` is spent"), "{time}");
        assert!(status.links[0].today_bytes >= 20 << 10);
    }
    set_clock(&agent, "@2030-06-02 06:00:00");
    assert_eq!(server.requests().len(), sent);
    agent.crash_and_restart();
    agent.finish();
}

#[test]
fn handshakes_and_failed_attempts_count() {
    let mut server = Nginx::with_tls();
    server.stop();
    let mut agent = Agent::new();
    let tls =
        format!("ssl_context_service: {{ type: SSLContextService, ca_certificate: {:?} }}", server.ca_certificate());
    agent.settings = link("");
    agent.set_flow(&[LISTEN, &post("send", "input", &server, &tls)]);
    agent.start();
    agent.post(item(0));
    let failed = agent.wait_until("attempts count", |status| status.links[0].total_bytes > 0).links[0].total_bytes;
    server.start();
    agent.finish();
    assert!(agent.status().links[0].total_bytes > failed + 2000);
}

#[test]
fn sinks_of_different_kinds_share_one_rate() {
    let (broker, server) = (Mosquitto::new(100), Nginx::up());
    let mut agent = Agent::new();
    agent.settings = "links:\n  modem: { sinks: [send, copy], rate: 40 KB/s }\n".to_owned();
    agent.set_flow(&[LISTEN, &publish(broker.port, ""), &post("copy", "input", &server, "")]);
    agent.start();
    let start = Instant::now();
    agent.post(vec![b'x'; 60 << 10]);
    assert_eq!(agent.finish().delivered, 2);
    // A busy machine can only make it slower.
    assert!(start.elapsed() > Duration::from_millis(2800), "{:?}", start.elapsed());
    assert!((120 << 10..150 << 10).contains(&agent.status().links[0].total_bytes), "{:?}", agent.status());
}

#[test]
fn outside_its_window_a_link_carries_only_alarms_and_keeps_no_connection() {
    let broker = Mosquitto::new(100);
    let tap = Wiretap::new(&broker);
    let mut agent = agent_with_clock("@2030-06-01 12:00:00");
    agent.settings = link("windows: 22:00-06:00");
    let sort = r#"sort: { type: RouteOnAttribute, from: input, dynamic: { alarm: "${fileSize:equals(4)}" } }"#;
    let send = publish(tap.port, "mqtt_specification_version: v3.1.1, keep_alive: 1 sec")
        .replace("from: input", "from: [{ output: sort.alarm, priority: high }, sort.unmatched]");
    agent.set_flow(&[LISTEN, sort, &send]);
    agent.start();
    agent.post(item(0));
    agent.post("fire");
    let status = agent.wait_until("the alarm has left", |status| status.ledger.delivered == 1);
    assert_eq!((status.ledger.queued, status.links[0].held.as_deref()), (1, Some("`modem` is open only 22:00-06:00")));
    wait_until("the sink hangs up", || {
        matches!(tap.transcripts()[0].from_client.last(), Some(rumqttc::Packet::Disconnect))
    });
    set_clock(&agent, "@2030-06-01 23:00:00");
    agent.post(item(1));
    assert_eq!(agent.finish().delivered, 3);
}
