//! What becomes of an item once it is safe: order, repeats, identity, content and the ledger.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Agent, CHECKPOINT_INTERVAL, LISTEN, Nginx, TAIL, append, item, lines, post, post_lines, rng};

#[test]
fn order_is_kept_through_an_outage_and_a_restart() {
    let mut server = Nginx::up();
    let mut agent = Agent::running(&[TAIL, &post_lines("input", &server)]);
    let log = agent.path("app.log");
    append(&log, &lines(0..1000, 100));
    agent.wait_until("the first lines are through", |status| {
        status.ledger.accepted == 1000 && status.ledger.queued == 0
    });

    server.stop();
    // Far more than the window in memory holds.
    append(&log, &lines(1000..30_000, 500));
    agent.wait_for_accepted(30_000);
    agent.stop();
    server.start();
    agent.start();
    // These must line up behind the backlog.
    append(&log, &lines(30_000..35_000, 100));
    server.arrivals.wait_for(0..35_000);
    agent.finish();
    server.arrivals.assert_exactly(35_000);
}

#[test]
fn a_clean_stop_repeats_nothing() {
    let mut server = Nginx::up();
    let mut agent = Agent::running(&[TAIL, &post("send", "input", &server, "")]);
    for first in (0..5000).step_by(500) {
        append(&agent.path("app.log"), &lines(first..first + 500, 100));
        // The stop comes while requests are under way.
        server.arrivals.wait_for(first..first + 1);
        agent.stop();
        agent.start();
    }
    server.arrivals.wait_for(0..5000);
    assert_eq!(agent.finish().delivered, 5000);
    server.arrivals.assert_exactly(5000);
}

#[test]
fn a_crash_repeats_nothing_older_than_a_checkpoint_interval() {
    let mut server = Nginx::up();
    let mut agent = Agent::running(&[TAIL, &post("send", "input", &server, "")]);
    let (log, mut written) = (agent.path("app.log"), 0);
    // The load never pauses, so checkpoints must be made in the midst of it.
    let mut write_for = |period: Duration| {
        let start = Instant::now();
        while start.elapsed() < period {
            append(&log, &lines(written..written + 1, 100));
            written += 1;
            sleep(Duration::from_millis(5));
        }
        written
    };
    let early = write_for(Duration::from_secs(2));
    server.arrivals.wait_for(0..early);
    let all = write_for(CHECKPOINT_INTERVAL);
    agent.crash_and_restart();

    agent.wait_for_accepted(all);
    agent.finish();
    server.arrivals.wait_for(0..all);
    let early_arrivals = server.arrivals.numbers().iter().filter(|&&number| number < early).count();
    assert_eq!(early_arrivals as u64, early);
}

#[test]
fn an_item_that_the_server_always_refuses_is_kept_and_blocks_nothing() {
    let mut server = Nginx::up();
    let refuse_short = r#"dynamic: { X-Note: "${fileSize:lt(100):ifElse('refuse', 'take')}" }"#;
    let mut agent = Agent::running(&[TAIL, &post("send", "input", &server, refuse_short)]);
    append(&agent.path("app.log"), &[lines(0..10, 200), lines(100..101, 50), lines(10..100, 200)].concat());
    server.arrivals.wait_for(0..100);
    agent.wait_until("the refused item alone is left", |status| status.ledger.queued == 1);
    agent.stop();

    agent.set_flow(&[TAIL, &post("send", "input", &server, "")]);
    agent.start();
    server.arrivals.wait_for(100..101);
    assert_eq!(agent.finish().delivered, 101);
}

#[test]
fn a_stored_item_keeps_its_uuid_and_no_uuid_is_reused() {
    let mut server = Nginx::down();
    let mut agent = Agent::running(&[
        LISTEN,
        r#"stamp: { type: UpdateAttribute, from: input, dynamic: { first_uuid: "${uuid}" } }"#,
        &post("send", "stamp", &server, r#"dynamic: { X-Note: "${first_uuid} ${uuid}" }"#),
    ]);
    for number in 0..40 {
        agent.post(item(number));
        if number % 4 == 3 {
            agent.crash_and_restart();
        }
    }
    server.start();

    let mut uuids = HashSet::new();
    for request in server.wait_for_requests(40) {
        let (before, after) = request.note.split_once(' ').unwrap();
        assert_eq!((before, before.len()), (after, 36));
        assert!(uuids.insert(before.to_owned()), "{before} was used twice");
    }
    agent.finish();
}

#[test]
fn the_ledger_accounts_for_every_fate() {
    let (healthy, unreachable) = (Nginx::up(), Nginx::down());
    let mut agent = Agent::running(&[
        TAIL,
        r#"parse: { type: EvaluateJsonPath, from: input, destination: flowfile-attribute, dynamic: { fate: "$.fate" }, drop: [unmatched] }"#,
        r#"sort: { type: RouteOnAttribute, from: parse.matched, dynamic: { copy: "${fate:equals('copy')}", merge: "${fate:equals('merge')}" }, drop: [unmatched] }"#,
        &post("first", "sort.copy", &healthy, ""),
        &post("second", "sort.copy", &unreachable, ""),
        "merge: { type: MergeContent, from: sort.merge, minimum_number_of_entries: 11, drop: [original] }",
        &post("third", "merge.merged", &healthy, ""),
    ]);
    let input = [(r#"{"fate":"drop"}"#, 3), ("{ not JSON", 5), (r#"{"fate":"copy"}"#, 7), (r#"{"fate":"merge"}"#, 11)];
    append(&agent.path("app.log"), &input.map(|(line, count)| format!("{line}\n").repeat(count)).concat());

    let ledger = agent.wait_until("all that can be is delivered", |status| status.ledger.delivered == 7 + 1).ledger;
    assert_eq!((ledger.accepted, ledger.dead_lettered, ledger.queued), (26, 5, 7), "{ledger:?}");
    // The parts of the merge count as consumed, whether or not the flow also drops `original`.
    assert_eq!((ledger.dropped(), ledger.consumed, ledger.created), (3, 11, 7 + 1), "{ledger:?}");

    agent.stop();
    assert_eq!(agent.status().ledger, ledger, "a stopped agent tells the same");
    agent.start();
    assert_eq!(agent.status().ledger, ledger, "and so does the next one");
}

#[test]
fn bytes_pass_unchanged_through_the_store() {
    let mut rng = rng();
    let mut noise = |length| (0..length).map(|_| rng.u8(..)).collect::<Vec<_>>();
    let bodies = [
        (0..=255).collect(),
        b"\xEF\xBB\xBFa byte order mark, \xFF\xFE no UTF-8, \0 and line ends\r\n\n\r".to_vec(),
        r#"{ "hPa": 994.44, "zero": -0.0, "name": "温度 \u00e9" }"#.into(),
        Vec::new(),
        noise(70_000),
        noise(5_000_000),
    ];
    let mut server = Nginx::down();
    let mut agent = Agent::running(&[LISTEN, &post("send", "input", &server, "")]);
    bodies.iter().for_each(|body| agent.post(body));
    agent.crash_and_restart();
    server.start();

    for (place, request) in server.wait_for_requests(bodies.len()).iter().enumerate() {
        assert!(request.body == bodies[place], "body {place} was changed");
    }
    agent.finish();
}

#[test]
fn numbers_keep_their_spelling_on_the_way_through_attributes() {
    let server = Nginx::up();
    let agent = Agent::running(&[
        LISTEN,
        r#"parse: { type: EvaluateJsonPath, from: input, destination: flowfile-attribute, dynamic: { a: "$.a", b: "$.b", c: "$.c" }, drop: [unmatched] }"#,
        r#"encode: { type: AttributesToJSON, from: parse.matched, attributes_list: "a,b,c", include_core_attributes: false, destination: flowfile-content }"#,
        &post("send", "encode", &server, ""),
    ]);
    agent.post(r#"{"a":994.44,"b":1.10,"c":123456789012345678901234567890}"#);
    let arrived: Value = serde_json::from_slice(&server.wait_for_requests(1)[0].body).unwrap();
    assert_eq!(arrived, json!({ "a": "994.44", "b": "1.10", "c": "123456789012345678901234567890" }));
}
