//! The quota and the flash budget, with the real keeper.

use weir_engine::status::FlashState;
use weir_testkit::Running;

use crate::parts::start;

fn outage(settings: &str, at_quota: &str) -> Running {
    let flow = start(&flow(settings, at_quota));
    flow.block();
    flow
}

fn flow(settings: &str, at_quota: &str) -> String {
    format!(
        "agent: {{ {settings} }}
processors:
  in: {{ type: Feed }}
  out: {{ type: Collect, from: {{ output: in, at_quota: {at_quota} }}, yield: 1 ms }}"
    )
}

/// A number, and 10 KB that compress little.
fn item(number: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(number);
    format!("{number:04}{}", (0..10_000).map(|_| rng.alphanumeric()).collect::<String>())
}

fn delivered(flow: &mut Running) -> Vec<u64> {
    flow.unblock();
    flow.settle().texts("out").iter().map(|text| text[..4].parse().unwrap()).collect()
}

#[test]
fn a_queue_that_may_drop_takes_in_more_than_the_quota() {
    for (at_quota, cause) in [("drop_oldest", "oldest at quota"), ("thin_out", "thinned at quota")] {
        let mut flow = outage("quota: 2 MB", at_quota);
        (0..1000).for_each(|number| flow.feed(item(number)));
        flow.wait_until_safe();
        flow.wait_until("there is room", |flow| flow.status().store.used_bytes < (2 << 20) / 10 * 9);
        flow.wait_for_fault("near its quota");
        flow.crash();
        let (kept, ledger) = (delivered(&mut flow), flow.status().ledger);
        assert!(kept.is_sorted() && kept.len() > 100, "{kept:?}");
        assert_eq!(ledger.dropped.into_iter().collect::<Vec<_>>(), [(cause.to_owned(), 1000 - kept.len() as u64)]);
        assert_eq!(kept.iter().any(|number| (300..400).contains(number)), at_quota == "thin_out");
    }
}

#[test]
fn a_reload_lets_a_full_queue_make_room() {
    let mut running = outage("quota: 1 MB", "hold");
    (0..400).for_each(|number| running.feed(item(number)));
    running.wait_until("the store is full", |flow| flow.status().store.full);
    assert!(running.status().ledger.dropped.is_empty());
    running.reload(&flow("quota: 1 MB", "drop_oldest"));
    running.wait_until("all is taken in", |flow| flow.status().ledger.accepted == 400);
}

#[test]
fn a_spent_flash_budget_holds_sources_while_the_queue_drains() {
    let mut running = outage("flash_budget: 1 MB", "hold");
    (0..600).for_each(|number| running.feed(item(number)));
    running.wait_for_fault("the flash budget is spent");
    running.unblock();
    running.wait_until("the queue drains", |flow| flow.status().ledger.queued == 0);
    let status = running.status();
    assert!(status.store.flash.state == FlashState::Spent && status.ledger.accepted < 600);
    running.reload(&flow("flash_budget: 1 GB", "hold"));
    assert!(delivered(&mut running).into_iter().eq(0..600));
}
