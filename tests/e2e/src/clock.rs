//! A wall clock that cannot be trusted. libfaketime moves it for the agent alone, and leaves the monotonic clock be.

use std::fs;
use std::time::{Duration, Instant};

use weir_rig::{clock_from_file, wait_until};

use crate::harness::{Agent, LISTEN, Nginx, item, post};

/// `time` is in libfaketime's notation.
pub fn set_clock(agent: &Agent, time: &str) {
    fs::write(agent.path("clock.new"), time).unwrap();
    fs::rename(agent.path("clock.new"), agent.path("clock")).unwrap();
}

pub fn agent_with_clock(time: &str) -> Agent {
    let mut agent = Agent::new();
    agent.env = clock_from_file(&agent.path("clock"));
    set_clock(&agent, time);
    agent
}

/// A source on `schedule` goes on firing after each step, and makes up for none of the years that were skipped.
fn keeps_its_pace(schedule: &str, period: Duration) {
    let server = Nginx::up();
    let mut agent = agent_with_clock("@2030-06-01 00:00:00");
    agent.set_flow(&[
        &format!(
            r#"tick: {{ type: GenerateFlowFile, schedule: {schedule}, custom_text: "${{now():format('yyyy')}}" }}"#
        ),
        &post("send", "tick", &server, ""),
    ]);
    let start = Instant::now();
    agent.start();
    for year in ["2030", "2041", "1999", "2035"] {
        set_clock(&agent, &format!("@{year}-06-01 00:00:00"));
        let ticks = || server.requests().iter().filter(|request| request.body == year.as_bytes()).count();
        wait_until(&format!("the timer fires in {year}"), || ticks() >= 3);
    }
    let ticks = agent.finish().delivered;
    assert!(period * (ticks as u32 - 1) <= start.elapsed(), "{ticks} ticks in {:?}", start.elapsed());
}

#[test]
fn timers_keep_their_pace_when_the_clock_steps_by_years() {
    keeps_its_pace("200 ms", Duration::from_millis(200));
}

#[test]
fn cron_follows_a_clock_that_steps_by_years_and_replays_no_run() {
    // A step may bring one run forward.
    keeps_its_pace(r#"{ cron: "* * * * * ?" }"#, Duration::from_millis(500));
}

#[test]
fn nothing_expires_when_the_clock_steps_by_years() {
    let mut server = Nginx::down();
    let mut agent = agent_with_clock("@1970-01-02 00:00:00");
    let send = post(
        "send",
        "{ output: input, expiration: 1 hour }",
        &server,
        r#"dynamic: { X-Note: "${now():format('yyyy')}" }"#,
    );
    agent.set_flow(&[LISTEN, &send]);
    agent.start();
    for (number, year) in (0..).zip([2030, 1999, 2020, 2045]) {
        agent.post(item(number));
        set_clock(&agent, &format!("@{year}-06-01 00:00:00"));
        if number % 2 == 1 {
            agent.crash_and_restart();
        }
    }
    server.start();
    server.arrivals.assert_exactly(4);
    assert_eq!(server.requests()[3].note, "2045", "libfaketime is installed and works");
    agent.finish();
}

#[test]
fn a_boot_in_1970_buffers_names_the_cause_and_connects_once_the_clock_is_set() {
    let mut server = Nginx::with_tls();
    let mut agent = agent_with_clock("@1970-01-01 00:00:30");
    agent.settings =
        format!("services:\n  tls: {{ type: SSLContextService, ca_certificate: {:?} }}", server.ca_certificate());
    agent.set_flow(&[LISTEN, &post("send", "input", &server, "ssl_context_service: tls")]);
    agent.start();
    (0..10).for_each(|number| agent.post(item(number)));
    let status = agent.wait_until("the clock is named as the cause", |status| status.has_fault("clock"));
    assert_eq!((status.ledger.queued, server.requests().len()), (10, 0));

    set_clock(&agent, "+0");
    server.arrivals.assert_exactly(10);
    agent.finish();
}

#[test]
fn dates_from_before_the_clock_was_set_are_corrected_on_disk_too() {
    let mut server = Nginx::down();
    let mut agent = agent_with_clock("@1970-01-02 00:00:00");
    let note = r#"dynamic: { X-Note: "${entryDate:format('yyyy')} ${lineageStartDate:format('yyyy')}" }"#;
    agent.set_flow(&[LISTEN, &post("send", "input", &server, note)]);
    agent.start();
    (0..3).for_each(|number| agent.post(item(number)));
    set_clock(&agent, "@2031-06-01 00:00:00");
    agent.post(item(3));
    agent.crash_and_restart();
    server.start();
    server.arrivals.assert_exactly(4);
    assert!(server.requests().iter().all(|request| request.note == "2031 2031"));
    agent.finish();
}

#[test]
fn a_processor_that_awaits_the_clock_stamps_the_corrected_date() {
    let mut server = Nginx::up();
    let mut agent = agent_with_clock("@1970-01-02 00:00:00");
    let stamp = r#"stamp: { type: UpdateAttribute, from: { output: input, await_clock: 1 hour },
        dynamic: { year: "${lineageStartDate:format('yyyy')}" } }"#;
    let send = post("send", "stamp", &server, r#"dynamic: { X-Note: "${year}" }"#);
    agent.set_flow(&[LISTEN, &stamp.replace('\n', ""), &send]);
    agent.start();
    (0..3).for_each(|number| agent.post(item(number)));
    set_clock(&agent, "@2031-06-01 00:00:00");
    server.arrivals.assert_exactly(3);
    assert!(server.requests().iter().all(|request| request.note == "2031"));
    agent.finish();
}
