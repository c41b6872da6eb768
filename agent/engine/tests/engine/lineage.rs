//! Traces.

use weir_api::ItemId;
use weir_api::prelude::*;
use weir_engine::provenance::Trace;
use weir_testkit::Running;

use crate::parts::Judge;

/// Makes a child for each byte.
#[derive(Processor)]
#[processor(shape = Splitter)]
#[route(success, "The children.")]
struct Bytes {}

impl Splitter for Bytes {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        (0..input.len()).try_for_each(|_| parts.push(input.child(), Self::SUCCESS)).map(|()| None)
    }
}

/// Merges a hundred items.
#[derive(Processor)]
#[processor(shape = Worker)]
#[route(success, "The merge.")]
struct Hundred {
    merged: Item,
    held: Vec<Held>,
}

impl Worker for Hundred {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        for item in session.take(100 - self.held.len()) {
            self.merged.descend_from(&item);
            self.held.push(session.hold(item));
        }
        if self.held.len() == 100 {
            session.send(std::mem::take(&mut self.merged), Self::SUCCESS);
            self.held.drain(..).for_each(|held| session.consume(held));
        }
        Ok(())
    }
}

fn run(processors: &str, inputs: &[&str]) -> Running {
    let flow = format!("processors:\n  feed: {{ type: Feed }}\n{processors}");
    let mut agent = Running::flow(&flow, &[Judge::DESCRIPTOR, Bytes::DESCRIPTOR, Hundred::DESCRIPTOR]);
    inputs.iter().for_each(|input| agent.feed(input));
    agent.settle();
    agent
}

fn collected(agent: &Running, route: &str, index: usize) -> ItemId {
    agent.outputs().on(route)[index].attribute("uuid").parse().unwrap()
}

/// The events that name the item itself.
fn story(trace: &Trace) -> String {
    let own = trace.events.iter().filter(|event| event.uuid == trace.uuid || event.children.contains(&trace.uuid));
    own.map(|event| format!("{} {}", event.kind.name(), event.processor)).collect::<Vec<_>>().join(", ")
}

#[test]
fn items_that_alternate_between_routes_keep_their_own_stories() {
    let flow = "  judge: { type: Judge, from: feed, drop: failure }
  success: { type: Collect, from: judge.success }
  copy: { type: Collect, from: judge.success }";
    let agent = run(flow, &["good", "bad"].repeat(100));
    let good = collected(&agent, "success", 70);
    let trace = agent.monitor().trace(good);
    assert_eq!(story(&trace), "RECEIVE feed, CLONE judge, ROUTE judge, SEND success, DROP success");
    let copy = agent.monitor().trace(collected(&agent, "copy", 70));
    assert_eq!(story(&copy), "CLONE judge, SEND copy, DROP copy");
    assert!(trace.complete && copy.complete && copy.events[0].uuid == trace.uuid);
    let bad = agent.monitor().trace(ItemId { serial: good.serial + 1, ..good });
    let end = bad.events.last().unwrap();
    assert_eq!((end.route.as_deref(), end.details.as_deref()), (Some("failure"), Some("dropped by the flow")));
}

#[test]
fn a_trace_follows_forks_and_joins_both_ways() {
    let flow = "  split: { type: Bytes, from: feed }
  merge: { type: Hundred, from: split }
  success: { type: Collect, from: merge }";
    let agent = run(flow, &[&"x".repeat(100)]);
    let merged = agent.monitor().trace(collected(&agent, "success", 0));
    assert_eq!(story(&merged), "JOIN merge, ROUTE merge, SEND success, DROP success");
    let join = merged.events.iter().find(|event| event.kind.name() == "JOIN").unwrap();
    assert_eq!((join.parents.len(), merged.relatives_left_out), (100, 81));
    let part = agent.monitor().trace(join.parents[99].parse().unwrap());
    assert_eq!(story(&part), "FORK split, DROP merge");
    assert_eq!((&*part.events[0].processor, &part.events.last().unwrap().uuid), ("feed", &merged.uuid));
    assert_eq!(part.events[1].children, join.parents);
}

#[test]
fn the_ring_forgets_the_oldest_events() {
    let flow = "  split: { type: Bytes, from: feed }\n  success: { type: Collect, from: split }";
    let agent = run(flow, &["x"; 4000]);
    let trace = |index| agent.monitor().trace(collected(&agent, "success", index));
    assert!(!trace(0).complete && trace(0).held_since.is_some());
    assert_eq!(story(&trace(3999)), "FORK split, SEND success, DROP success");
}
