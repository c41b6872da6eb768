//! Order, limits, expiry, reloads and the quota.

use std::time::Duration;

use weir_engine::status::QueueKind;
use weir_testkit::{Rig, Running};

use crate::parts::{Bundle, numbers, server, start};

fn collecting(connection: &str) -> String {
    format!(
        "processors:\n  in: {{ type: Feed }}\n  out: {{ type: Collect, yield: 1 ms, from: [{{ output: in, {connection} }}] }}"
    )
}

fn noise(random: &mut fastrand::Rng, size: usize) -> Vec<u8> {
    std::iter::repeat_with(|| random.u8(..)).take(size).collect()
}

#[test]
fn a_stored_item_keeps_its_uuid_attributes_and_content_of_any_size() {
    let mut flow = start(&collecting(""));
    let mut random = fastrand::Rng::with_seed(1);
    let contents = [0, 1, 5000, 3_000_000].map(|size| noise(&mut random, size));
    flow.block();
    contents.iter().for_each(|content| flow.feed_with(content, &[("größe", "994.44")]));
    flow.wait_until_safe();
    flow.crash();
    flow.unblock();
    flow.wait_for("out", 4);
    // The delivery is not yet checkpointed, so this repeats it.
    flow.crash();
    let out = flow.settle();
    for (index, output) in out.on("out").iter().enumerate() {
        assert!(output.content == contents[index % 4]);
        assert_eq!(output.attributes, out.on("out")[index % 4].attributes);
        assert_eq!(output.attribute("größe"), "994.44");
    }
}

#[test]
fn a_clean_restart_repeats_nothing() {
    let mut flow = start(&collecting(""));
    for chunk in numbers(0..9000).chunks(3000) {
        chunk.iter().for_each(|number| flow.feed(number));
        flow.restart();
    }
    assert_eq!(flow.settle().texts("out"), numbers(0..9000));
}

#[test]
fn each_connection_gets_its_own_copy() {
    let mut flow = start(&(collecting("") + "\n  other: { type: Collect, from: in }"));
    flow.feed("a");
    let out = flow.settle();
    assert_ne!(out.one("out").attribute("uuid"), out.one("other").attribute("uuid"));
    assert_eq!((out.ledger.accepted, out.ledger.created, out.ledger.delivered), (1, 1, 2));
}

#[test]
fn prioritizers_sort_what_waits() {
    for (prioritizer, expected) in
        [("priority_attribute", ["c", "a", "d", "b"]), ("newest_first", ["d", "c", "b", "a"])]
    {
        let mut flow = start(&collecting(&format!("prioritizers: [{prioritizer}]")));
        flow.block();
        flow.feed_with("a", &[("priority", "10")]);
        flow.feed("b");
        flow.feed_with("c", &[("priority", "9")]);
        flow.feed_with("d", &[("priority", "urgent")]);
        flow.wait_until_safe();
        flow.unblock();
        assert_eq!(flow.settle().texts("out"), expected);
    }
}

#[test]
fn an_alarm_overtakes_a_backlog() {
    let server = server("lanes");
    server.lock().is_down = true;
    let flow = start(
        "processors:
           in: { type: Feed }
           sort: { type: Judge, from: in }
           out: { type: Post, to: lanes, yield: 1 ms, from: [{ output: sort.alarm, priority: high }, sort.success] }",
    );
    numbers(0..20_000).iter().for_each(|number| flow.feed(number));
    flow.feed("alarm");
    flow.wait_until("all is sorted", |flow| flow.status().processors[1].sent == 20_001);
    server.lock().is_down = false;
    flow.wait_until("all is delivered", |_| server.lock().received.len() == 20_001);
    // The low lane may just have its turn.
    assert!(server.lock().received.iter().take(101).any(|text| text == "alarm"));
}

#[test]
fn old_items_expire_and_are_counted() {
    let mut flow = start(&collecting("expiration: 300 ms"));
    flow.block();
    flow.feed("old");
    flow.wait_until("it has expired", |flow| flow.status().ledger.dropped.get("expired") == Some(&1));
    flow.unblock();
    assert!(flow.settle().on("out").is_empty());
}

#[test]
fn a_full_queue_holds_its_source() {
    let mut flow = start(&collecting("max_count: 10"));
    flow.block();
    numbers(0..5000).iter().for_each(|number| flow.feed(number));
    flow.wait_until("the source is held", |flow| flow.status().processors[0].held.is_some());
    flow.wait_for_fault("blocks");
    assert!(flow.status().ledger.accepted < 2000);
    flow.unblock();
    assert_eq!(flow.settle().texts("out"), numbers(0..5000));
}

#[test]
fn the_quota_holds_sources_and_the_store_still_drains() {
    let mut flow = start(&format!("agent: {{ quota: 4 MB }}\n{}", collecting("")));
    let mut random = fastrand::Rng::with_seed(2);
    flow.block();
    (0..2000).for_each(|_| flow.feed(noise(&mut random, 10_000)));
    flow.wait_for_fault("quota");
    std::thread::sleep(Duration::from_millis(200));
    assert!(flow.disk().used() < 8_000_000, "{} bytes", flow.disk().used());
    flow.unblock();
    assert_eq!(flow.settle().on("out").len(), 2000);
}

#[test]
fn a_reload_keeps_queues_and_parks_one_whose_connection_is_gone() {
    let mut flow = start(&collecting(""));
    flow.block();
    numbers(0..3000).iter().for_each(|number| flow.feed(number));
    flow.wait_until("all is queued", |flow| flow.status().ledger.queued == 3000);
    flow.reload(&collecting("").replace("out:", "renamed:"));
    flow.unblock();
    flow.feed("new");
    assert_eq!(flow.settle().texts("renamed"), ["new"]);
    flow.restart();
    let parked = |flow: &Running| flow.status().queues.into_iter().find(|queue| queue.kind == QueueKind::Parked);
    assert_eq!(parked(&flow).map(|queue| queue.items), Some(3000));
    flow.reload(&collecting(""));
    assert_eq!(flow.settle().texts("out"), numbers(0..3000));
}

#[test]
fn held_items_count_as_queued_and_come_back_from_disk() {
    let mut flow = Rig::new(Bundle::DESCRIPTOR).set("size", 1000).start();
    let parts: Vec<_> = (0..1000).map(|number| format!("{number:0>8000}")).collect();
    parts[..500].iter().for_each(|part| flow.feed(part));
    flow.wait_until_safe();
    flow.crash();
    assert_eq!(flow.status().ledger.queued, 500);
    parts[500..].iter().for_each(|part| flow.feed(part));
    assert!(flow.wait_for("success", 1).one("success").text() == parts.join(","));
    assert_eq!(flow.stop().ledger.consumed, 1000);
}
