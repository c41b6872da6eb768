//! Timers, cron, concurrent tasks, threads and state.

use std::time::Duration;

use weir_testkit::Rig;

use crate::parts::{Judge, Tick, numbers, server, start};

#[test]
fn a_timer_paces_a_source() {
    let flow = Rig::new(Tick::DESCRIPTOR).set("schedule", "50 ms").start();
    let out = flow.wait_for("success", 5);
    let times: Vec<u64> = out.on("success").iter().map(|tick| tick.attribute("at").parse().unwrap()).collect();
    assert!(times.windows(2).all(|pair| pair[1] - pair[0] >= 49), "{times:?}");
}

#[test]
fn a_timer_paces_a_transform_one_item_a_run() {
    let started = std::time::Instant::now();
    let out = numbers(0..4).iter().fold(Rig::new(Judge::DESCRIPTOR).set("schedule", "100 ms"), Rig::input).run();
    assert_eq!(out.texts("success"), numbers(0..4));
    assert!(started.elapsed() >= Duration::from_millis(300));
}

#[test]
fn cron_runs_at_its_times_only() {
    let flow = start(
        "processors:
           often: { type: Tick, schedule: { cron: '* * * * * ?' } }
           never: { type: Tick, schedule: { cron: '0 0 0 29 2 ?' } }
           seconds: { type: Collect, from: often }
           leap_days: { type: Collect, from: never }",
    );
    let out = flow.wait_for("seconds", 3);
    assert!(out.on("seconds")[2].attribute("at").parse::<u64>().unwrap() >= 1900);
    assert!(out.on("leap_days").is_empty());
}

#[test]
fn state_is_stored_together_with_the_items() {
    let mut flow = Rig::new(Tick::DESCRIPTOR).set("schedule", "1 ms").start();
    flow.block();
    for _ in 0..3 {
        let checkpoints = flow.status().store.checkpoints;
        flow.wait_until("it has a checkpoint", |flow| flow.status().store.checkpoints > checkpoints);
        flow.crash();
    }
    let queued = flow.status().ledger.queued as usize;
    flow.unblock();
    assert_eq!(flow.wait_for("success", queued + 10).texts("success")[..queued + 10], numbers(0..queued + 10));
}

#[test]
fn concurrent_tasks_deliver_side_by_side() {
    server("tasks").lock().delay = Duration::from_millis(10);
    let mut flow =
        start("processors:\n  in: { type: Feed }\n  out: { type: Post, from: in, to: tasks, tasks: 4, batch: 2 }");
    numbers(0..100).iter().for_each(|number| flow.feed(number));
    assert_eq!(flow.settle().ledger.delivered, 100);
    assert_eq!(server("tasks").lock().most_in_flight, 4);
}

#[test]
fn several_threads_keep_the_order() {
    let mut flow = start(
        "agent: { threads: 3 }
processors:
  in: { type: Feed }
  judge: { type: Judge, from: in }
  bundle: { type: Bundle, from: judge, size: 7 }
  out: { type: Collect, from: bundle }",
    );
    numbers(0..50_000).iter().for_each(|number| flow.feed(number));
    assert!(flow.settle().texts("out").join(",") == numbers(0..50_000).join(","));
    flow.stop();
}

#[test]
fn a_stop_does_not_wait_past_its_deadline_for_a_silent_server() {
    server("silent").lock().delay = Duration::from_secs(3600);
    let flow = start(
        "agent: { stop_timeout: 50 ms }\nprocessors:\n  in: { type: Feed }\n  out: { type: Post, from: in, to: silent }",
    );
    flow.feed("a");
    flow.wait_until("the request is sent", |_| server("silent").lock().in_flight == 1);
    assert_eq!(flow.stop().ledger.queued, 1);
}
