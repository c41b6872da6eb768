//! weir's own format.

use std::time::Duration;

use weir_flow::{AtQuota, Backoff, Keeping, Prioritizer, Priority, Schedule};

use crate::{properties, read_in, refused, valid};

#[test]
fn every_setting_reaches_the_model() {
    let flow = valid(
        "agent: { quota: 1 MB, dead_letter_quota: 2 KB, threads: 2, stop_timeout: 3 s }
processors:
  a.b: { type: T, schedule: { cron: '0 * * * * *' }, tasks: 4, penalty: 5 s, yield: 6 s, drop: x }
  c:
    type: U
    from: [a.b, { output: a.b.c.d, priority: high, expiration: 1 h, max_count: 7, prioritizers: newest_first }]
    retry: { relationships: failure, count: 8, backoff: yield }",
    );
    let agent = &flow.agent;
    assert_eq!((agent.quota, agent.dead_letter_quota, agent.threads), (Some(1 << 20), Some(2048), Some(2)));
    let ([first, second], [main, lane]) = (&flow.processors[..], &flow.connections[..]) else { panic!("{flow:?}") };
    let periods = [agent.stop_timeout, first.penalty, first.yield_period, lane.expiration.as_ref().map(|it| it.value)];
    assert_eq!(periods, [3, 5, 6, 3600].map(|seconds| Some(Duration::from_secs(seconds))));
    assert_eq!(first.schedule.as_ref().unwrap().value, Schedule::Cron("0 * * * * *".to_owned()));
    assert_eq!((first.tasks, first.dropped[0].value.as_str()), (Some(4), "x"));
    assert_eq!(second.retry.as_ref().map(|retry| (retry.count, retry.backoff)), Some((8, Backoff::Yield)));
    assert_eq!([main, lane].map(|it| it.from[0].relationship.as_deref()), [None, Some("c.d")]);
    assert_eq!((lane.to, lane.priority, lane.max_count), (Some(1), Priority::High, Some(7)));
    assert_eq!(lane.prioritizers, [Prioritizer::NewestFirst]);
}

#[test]
fn a_mistake_has_its_line_and_a_suggestion() {
    for (line, advice) in [
        ("from: sensor", "did you mean `sensors`?"),
        ("from: { output: sensors, priority: hihg }", "did you mean `high`?"),
        ("from: { output: sensors, expiraton: 1 h }", "did you mean `expiration`?"),
        ("schedule: 5", "expected a duration such as"),
        ("tasks: 0", "from 1 to 256"),
        ("x: '#{hots}'", "did you mean `host`?"),
        ("x: [a, b]", "must be a single value"),
        ("x: { env: WEIR_TEST_UNSET }", "WEIR_TEST_UNSET"),
        ("x: { file: absent.secret }", "absent.secret"),
    ] {
        let head = "parameters: { host: h }\nprocessors:\n  sensors: { type: T }\n  b:\n    type: T";
        refused(&format!("{head}\n    {line}"), 6, advice);
    }
    refused("procesors: { a: { type: T } }", 1, "did you mean `processors`?");
}

#[test]
fn secrets_come_from_files_beside_the_flow_and_from_the_environment() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("secret"), "\u{feff} hunter2\r\n").unwrap();
    let text = "parameters: { p: { file: secret } }
processors: { a: { type: T, x: '<#{p}>', y: { env: CARGO_PKG_NAME }, z: plain } }";
    let flow = read_in(directory.path(), text).0.unwrap();
    assert_eq!(properties(&flow), [("x", "< hunter2>"), ("y", "weir-flow"), ("z", "plain")]);
    let secrecy: Vec<_> = flow.processors[0].component.properties.iter().map(|it| it.value.secret).collect();
    assert_eq!(secrecy, [true, true, false]);
    assert!(!format!("{flow:?}").contains("hunter2"));
}

#[test]
fn a_service_may_be_written_where_it_is_used() {
    let flow = valid("processors: { a: { type: T, tls: { type: S, x: 1 } } }");
    assert_eq!(properties(&flow), [("tls", "a.tls")]);
    assert_eq!(flow.find_service(0, "a.tls").map(|index| flow.services[index].type_name.as_str()), Some("S"));
}

#[test]
fn settings_for_small_disks_are_read_and_checked() {
    let text = "agent: { flash_budget: 50 MB }
processors:
  a: { type: T }
  b: { type: T, from: { output: a, at_quota: thin out, await_clock: 1 min } }";
    let flow = valid(text);
    let keeping = Keeping { at_quota: AtQuota::ThinOut, await_clock: Some(Duration::from_secs(60)) };
    assert_eq!((flow.agent.flash_budget, flow.connections[0].keeping), (Some(50 << 20), keeping));
    refused(&text.replace("50 MB", "50"), 1, "at least 1 MB");
    refused(&text.replace("thin out", "drop_olest"), 4, "drop_oldest");
}
