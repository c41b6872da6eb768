//! Panics, outages, refusals and bad items.

use weir_testkit::{Rig, Running};

use crate::parts::{Bundle, Judge, Post, numbers, server, start};

fn posting(to: &str, extra: &str) -> Running {
    start(&format!(
        "processors:\n  in: {{ type: Feed }}\n  out: {{ type: Post, from: in, to: {to}, yield: 1 ms, {extra} }}"
    ))
}

#[test]
fn an_item_that_causes_a_panic_is_dead_lettered_and_its_neighbours_flow_on() {
    let inputs = numbers(0..500).into_iter().map(|number| if number == "321" { "boom".to_owned() } else { number });
    let out = inputs.fold(Rig::new(Judge::DESCRIPTOR), Rig::input).run();
    assert_eq!(out.texts("success"), [numbers(0..321), numbers(322..500)].concat());
    let [letter] = out.dead_letters() else { panic!("{:?}", out.dead_letters()) };
    assert_eq!((letter.text().as_str(), letter.get("judged")), ("boom", None));
    assert!(letter.attribute("dead.letter.reason").contains("it went boom"));
}

#[test]
fn a_panic_in_a_sink_repeats_nothing_that_was_delivered() {
    let mut flow = posting("panic", "");
    ["a", "b", "boom", "c", "boom", "d"].iter().for_each(|text| flow.feed(text));
    flow.settle();
    assert_eq!(server("panic").lock().received, ["a", "b", "c", "d"]);
    assert_eq!(flow.stop().dead_letters().len(), 2);
}

#[test]
fn a_panic_in_a_worker_returns_what_it_held() {
    let rig = Rig::new(Bundle::DESCRIPTOR).set("size", 8);
    let out = ["a", "b", "c", "boom", "d", "e", "f", "g", "h"].into_iter().fold(rig, Rig::input).run();
    assert_eq!(out.texts("success").join(","), "a,b,c,d,e,f,g,h");
    assert_eq!(out.dead_letters().iter().map(|letter| letter.text()).collect::<Vec<_>>(), ["boom"]);
}

#[test]
fn an_invalid_item_takes_failure_unchanged_or_becomes_a_dead_letter() {
    let rig = Rig::new(Judge::DESCRIPTOR).input("bad").input("good");
    assert_eq!(rig.run().one("failure").get("judged"), None);
    let out = rig.unwired("failure").run();
    assert_eq!(out.texts("success"), ["good"]);
    assert_eq!(out.dead_letters()[0].attribute("dead.letter.reason"), "it is bad");
    assert_eq!(out.dead_letters()[0].attribute("dead.letter.processor"), "subject");
}

#[test]
fn an_outage_is_a_pause_that_keeps_the_order_across_a_power_cut() {
    server("outage").lock().is_down = true;
    let mut flow = posting("outage", "");
    numbers(0..20_000).iter().for_each(|number| flow.feed(number));
    flow.wait_until_safe();
    flow.wait_for_fault("the server is down");
    flow.crash();
    server("outage").lock().is_down = false;
    assert_eq!(flow.settle().ledger.delivered, 20_000);
    assert_eq!(server("outage").lock().received, numbers(0..20_000));
}

#[test]
fn an_item_that_is_always_refused_is_set_aside_and_kept() {
    let flow = posting("poison", "penalty: 50 ms");
    ["a", "poison 1", "poison 2", "poison 3", "b", "c", "d", "e", "f"].iter().for_each(|text| flow.feed(text));
    let server = server("poison");
    flow.wait_until("the rest is delivered", |_| server.lock().received.len() == 6);
    let tries = || server.lock().attempts.iter().filter(|text| *text == "poison 1").count();
    let before = tries();
    flow.wait_until("it is retried alone", |_| tries() > before + 1);
    flow.feed("g");
    flow.wait_until("later items flow", |_| server.lock().received.len() == 7);
    let ledger = flow.stop().ledger;
    assert_eq!((ledger.delivered, ledger.queued, ledger.dead_lettered), (7, 3, 0));
}

#[test]
fn a_server_that_refuses_everything_sets_nothing_aside() {
    let server = server("refusing");
    server.lock().is_refusing = true;
    let mut flow = posting("refusing", "");
    numbers(0..50).iter().for_each(|number| flow.feed(number));
    flow.wait_until("later items were tried", |_| server.lock().attempts.iter().any(|text| text != "0"));
    server.lock().is_refusing = false;
    assert_eq!(flow.settle().ledger.delivered, 50);
    assert!(flow.status().faults.iter().all(|fault| !fault.message.contains("set aside")));
}

#[test]
fn a_connected_retry_route_takes_items_during_an_outage() {
    server("detour").lock().is_down = true;
    let out = Rig::new(Post::DESCRIPTOR).set("to", "detour").set("penalty", "1 ms").input("a").input("b").run();
    assert_eq!(out.texts("retry"), ["a", "b"]);
}

#[test]
fn an_imported_failure_loop_waits_in_place_but_penalises_an_invalid_item_alone() {
    let server = server("loop");
    server.lock().is_down = true;
    let rig = Rig::new(Post::DESCRIPTOR).dialect(weir_api::Dialect::Java).set("to", "loop").set("yield", "1 ms");
    let flow = ["a", "bad", "b"].into_iter().fold(rig.looped("retry").looped("failure"), Rig::input).start();
    flow.wait_until("it tried thrice", |_| server.lock().attempts.len() >= 3);
    assert!(server.lock().attempts.iter().all(|text| text == "a"));
    server.lock().is_down = false;
    assert_eq!(flow.wait_for("success", 2).texts("success"), ["a", "b"]);
    assert_eq!(server.lock().attempts.iter().filter(|text| *text == "bad").count(), 1);
    assert_eq!(flow.stop().ledger.queued, 1);
}

#[test]
fn a_retried_relationship_is_taken_after_the_last_try() {
    for backoff in ["penalize", "yield"] {
        let mut flow = start(&format!(
            "processors:
               in: {{ type: Feed }}
               out:
                 {{ type: Post, from: in, to: {backoff}, penalty: 1 ms, yield: 1 ms,
                    retry: {{ relationships: [failure], count: 3, backoff: {backoff} }} }}
               failed: {{ type: Collect, from: out.failure }}"
        ));
        flow.feed("bad");
        let out = flow.settle();
        assert_eq!(server(backoff).lock().attempts.len(), 4);
        assert!(out.one("failed").attributes.keys().all(|name| !name.starts_with("retryCount")));
    }
}

#[test]
fn full_dead_letters_hold_only_their_feeders() {
    let flow = start(
        "agent: { dead_letter_quota: 1 B }
processors:
  in: { type: Feed }
  judge: { type: Judge, from: in }
  judged: { type: Collect, from: judge }
  plain: { type: Collect, from: in }",
    );
    flow.feed("bad");
    let held = |flow: &Running| flow.status().processors.into_iter().filter(|it| it.held.is_some()).collect::<Vec<_>>();
    flow.wait_until("the feeder is held", |flow| !held(flow).is_empty());
    flow.feed("good");
    assert!(flow.wait_for("plain", 2).on("judged").is_empty());
    assert_eq!(held(&flow).iter().map(|processor| &processor.name).collect::<Vec<_>>(), ["judge"]);
}

#[test]
fn nothing_is_acknowledged_while_the_disk_fails() {
    let mut flow = start("processors:\n  in: { type: Feed }\n  out: { type: Collect, from: in, yield: 1 ms }");
    flow.block();
    flow.disk().fail_with_probability(1.0);
    flow.feed("a");
    flow.wait_for_fault("cannot write a checkpoint");
    assert!(flow.status().store.full);
    flow.disk().fail_with_probability(0.0);
    flow.wait_until_safe();
    flow.crash();
    flow.unblock();
    assert_eq!(flow.settle().texts("out"), ["a"]);
}
