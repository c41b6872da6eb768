use std::time::{Duration, Instant};

use weir_processors_control::{ControlRate, MonitorActivity};
use weir_testkit::Rig;

fn limited(count: u32, period: &str) -> Rig {
    let rig = Rig::new(ControlRate::DESCRIPTOR).set("Rate Control Criteria", "flowfile count");
    rig.set("Maximum Rate", count).set("Time Duration", period)
}

#[test]
fn items_wait_their_turn_in_order_and_a_drain_waits_for_them() {
    for rig in [limited(2, "60 ms"), limited(2, "60 ms").set("Grouping Attribute", "none")] {
        let start = Instant::now();
        let out = "abcdefg".chars().fold(rig, |rig, it| rig.input(it.to_string())).run();
        assert_eq!(out.texts("success").concat(), "abcdefg");
        assert!(start.elapsed() >= Duration::from_millis(178));
    }
}

#[test]
fn a_spent_rate_is_silent_and_outlasts_a_restart() {
    let mut running = limited(2, "1 hour").input("a").input("b").input("c").start();
    running.wait_for("success", 2);
    running.restart();
    running.wait_until_silent();
    let out = running.stop();
    assert_eq!((out.texts("success").concat(), out.ledger.queued), ("ab".into(), 1));
}

#[test]
fn a_group_overtakes_one_that_waits() {
    let rig = limited(1, "1 hour").set("Grouping Attribute", "site");
    let running = ["a", "a", "a", "b"].iter().fold(rig, |rig, it| rig.input_with(it, &[("site", it)])).start();
    running.wait_for("success", 2);
    let out = running.stop();
    assert_eq!((out.texts("success").concat(), out.ledger.queued), ("ab".into(), 2));
}

#[test]
fn bytes_and_attributes_beyond_the_rate_can_be_routed() {
    let rig = || Rig::new(ControlRate::DESCRIPTOR).set("Rate Exceeded Strategy", "Route to 'rate exceeded'");
    let out = rig().set("Maximum Rate", "4 B").input("abc").input("def").input("g").run();
    assert_eq!(out.texts("rate exceeded"), ["g"]);
    let both = rig().set("Rate Control Criteria", "data rate or flowfile count").set("Maximum Data Rate", "1 MB");
    assert_eq!(both.set("Maximum FlowFile Rate", 1).input("a").input("b").run().texts("rate exceeded"), ["b"]);
    let sums = || rig().set("Rate Control Criteria", "attribute value").set("Maximum Rate", 10);
    let fed = ["9", "x", "1", "2"].iter().fold(sums(), |rig, it| rig.input_with(it, &[("n", it)]));
    let out = fed.set("Rate Controlled Attribute", "n").run();
    assert_eq!(["success", "failure", "rate exceeded"].map(|it| out.texts(it).concat()), ["91", "x", "2"]);
    assert!(sums().connected().problems().contains("need it"));
    assert!(rig().set("Maximum Rate", 100).connected().problems().contains("give a unit"));
}

fn monitor() -> Rig {
    Rig::new(MonitorActivity::DESCRIPTOR).set("Threshold Duration", "30 ms").connected()
}

#[test]
fn a_silence_is_reported_once_and_its_end_even_after_a_restart() {
    let mut running = monitor().set("Copy Attributes", true).start();
    let out = running.wait_for("inactive", 1);
    assert!(out.one("inactive").text().ends_with("minutes"));
    assert!(out.one("inactive").attribute("inactivityDurationMillis").parse::<u64>().unwrap() >= 30);
    running.settle();
    running.restart();
    running.wait_until_silent();
    assert_eq!(running.outputs().on("inactive").len(), 1);
    running.feed_with("x", &[("site", "7")]);
    let out = running.wait_for("activity.restored", 1);
    assert_eq!(out.one("activity.restored").attribute("site"), "7");
    assert_eq!(running.wait_for("success", 1).texts("success"), ["x"]);
}

#[test]
fn reports_can_wait_for_a_first_item_and_repeat() {
    let rig = monitor().set("Wait for Activity", true).set("Continually Send Messages", true);
    let running = rig.set("Inactivity Message", "quiet").start();
    running.wait_until_silent();
    assert!(running.outputs().on("inactive").is_empty());
    running.feed("x");
    assert_eq!(running.wait_for("inactive", 3).texts("inactive")[..3], ["quiet"; 3]);
    assert!(monitor().set("Threshold Duration", "0 sec").problems().contains("1 ms"));
}
