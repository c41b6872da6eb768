//! The order of things after an outage, and the limits of a link.

use std::time::Duration;

use weir_api::prelude::*;
use weir_testkit::Running;

use crate::parts::{PARTS, server, start};

/// Puts each item on the wire as a socket would.
#[derive(Processor)]
#[processor(shape = Sink)]
#[route(success, "It was sent.", role = done)]
struct Wire {}

impl Sink for Wire {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        for item in batch.rest() {
            let length = item.len() as usize;
            blocking(move || weir_meter::Meter::current().map(|meter| meter.transferred(length))).await;
            batch.delivered(item, Self::SUCCESS);
        }
        Ok(())
    }
}

fn lanes(sink: &str, order: &str) -> String {
    format!(
        "processors:
  in: {{ type: Feed }}
  judge: {{ type: Judge, from: in }}
  out: {{ {sink}, from: [{{ output: judge.alarm, priority: high }}, {{ output: judge, order: {order} }}] }}\n"
    )
}

fn feed(flow: &Running, kind: &str, numbers: std::ops::Range<usize>) {
    numbers.for_each(|number| flow.feed(format!("{kind} {number:01000}")));
}

fn received(name: &str, kind: &str) -> Vec<(usize, usize)> {
    let number = |(place, text): (usize, &String)| Some((place, text.strip_prefix(kind)?.trim().parse().unwrap()));
    server(name).lock().received.iter().enumerate().filter_map(number).collect()
}

/// Feeds during an outage, and waits until the sink has noticed all of it.
fn outage(flow: &Running, name: &str, numbers: std::ops::Range<usize>) {
    server(name).lock().is_down = true;
    let before = server(name).lock().attempts.len();
    feed(flow, "old", numbers);
    flow.wait_until_safe();
    flow.wait_until("all is judged", |flow| {
        flow.status().queues.iter().any(|queue| queue.id.ends_with("judge") && queue.items == 0)
    });
    let attempts = server(name).lock().attempts.len();
    flow.wait_until("the sink has tried", |_| server(name).lock().attempts.len() > attempts.max(before + 3));
}

fn come_back_slowly(flow: &Running, name: &str) {
    let before = server(name).lock().received.len();
    let link = server(name);
    let mut link = link.lock();
    (link.is_down, link.delay) = (false, Duration::from_millis(20));
    drop(link);
    flow.wait_until("the backlog drains", |_| server(name).lock().received.len() > before);
}

#[test]
fn alarms_go_first_then_live_items_then_the_backlog_through_outages_and_restarts() {
    let name = "live first";
    let mut flow = start(&lanes("type: Post, to: live first, yield: 1 ms", "live_first"));
    for round in 0..3 {
        outage(&flow, name, round * 1500..(round + 1) * 1500);
        if round == 1 {
            flow.restart();
        }
        come_back_slowly(&flow, name);
        feed(&flow, "new", round * 20..(round + 1) * 20);
        feed(&flow, "alarm", round..round + 1);
        flow.wait_until("the live items arrive", |_| received(name, "new").len() == (round + 1) * 20);
        flow.wait_until("the alarm arrives", |_| received(name, "alarm").len() == round + 1);
        assert!(received(name, "old").len() < (round + 1) * 1500);
    }
    server(name).lock().delay = Duration::ZERO;
    flow.settle();
    for (kind, count) in [("old", 4500), ("new", 60), ("alarm", 3)] {
        assert!(received(name, kind).into_iter().map(|(_, number)| number).eq(0..count), "{kind}");
    }
}

#[test]
fn by_default_the_backlog_goes_first() {
    let name = "arrival";
    let mut flow = start(&lanes("type: Post, to: arrival, yield: 1 ms", "arrival"));
    outage(&flow, name, 0..1000);
    come_back_slowly(&flow, name);
    feed(&flow, "new", 0..1);
    flow.wait_until_safe();
    server(name).lock().delay = Duration::ZERO;
    flow.settle();
    assert_eq!(received(name, "new"), [(1000, 0)]);
}

#[test]
fn more_live_items_than_the_link_carries_neither_starve_the_backlog_nor_stay_in_memory() {
    let name = "flooded";
    let mut flow = start(&lanes("type: Post, to: flooded, yield: 1 ms, batch: 1", "live_first"));
    outage(&flow, name, 0..1000);
    come_back_slowly(&flow, name);
    feed(&flow, "new", 0..3000);
    flow.wait_until_safe();
    flow.wait_until("the newest overtake", |_| received(name, "new").iter().any(|&(_, number)| number > 2000));
    let before = received(name, "old").len();
    flow.wait_until("the backlog has turns", |_| received(name, "old").len() > before + 2);
    assert!(received(name, "new").len() < 400, "live items still wait");
    server(name).lock().delay = Duration::ZERO;
    flow.settle();
    // Those that were too many went to the end of the backlog, so the numbers start over just once.
    let mut numbers: Vec<_> = received(name, "new").into_iter().map(|(_, number)| number).collect();
    assert_eq!(numbers.windows(2).filter(|pair| pair[0] > pair[1]).count(), 1);
    numbers.sort_unstable();
    assert!(numbers.into_iter().eq(0..3000));
}

#[test]
fn the_end_of_a_budget_is_kept_for_alarms_and_a_reload_raises_it() {
    let text = |budget| lanes("type: Wire", "arrival") + &format!("links: {{ modem: {{ sinks: out, {budget} }} }}");
    let mut flow = Running::flow(&text("monthly_budget: 100 KB"), &[PARTS, &[Wire::DESCRIPTOR]].concat());
    let wait_for_hold = |flow: &Running, words: &str| {
        let is_held = |flow: &Running| flow.status().processors[2].held.as_ref().is_some_and(|it| it.contains(words));
        flow.wait_until(words, is_held);
        flow.wait_until_safe();
        flow.status().links[0].month_bytes
    };
    feed(&flow, "old", 0..200);
    let used = wait_for_hold(&flow, "the rest of the monthly budget of `modem` is reserved");
    assert!((90 << 10..94 << 10).contains(&used), "{used}");
    feed(&flow, "alarm", 0..50);
    let used = wait_for_hold(&flow, "the monthly budget of `modem` is spent");
    assert!((100 << 10..103 << 10).contains(&used), "{used}");
    flow.restart();
    assert_eq!(wait_for_hold(&flow, "is spent"), used);

    flow.reload(&text("monthly_budget: 1 MB"));
    assert_eq!(flow.settle().ledger.delivered, 250);
    assert_eq!(flow.status().links[0].month_bytes, 200 * 1124 + 50 * 1126);
    flow.wait_until_silent();
}

#[test]
fn only_a_sink_can_be_on_a_link() {
    let text = lanes("type: Post, to: none", "arrival").replace("Feed", "Tick");
    let catalog = weir_engine::check::Catalog::new(PARTS.iter().copied());
    let checked =
        weir_engine::check::check(&(text + "links: { modem: { sinks: judge } }"), ".".as_ref(), None, &catalog);
    assert_eq!(checked.findings[0].message, "`judge` is not a sink; remove it from `sinks`");
}
