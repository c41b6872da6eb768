use weir_api::Dialect;
use weir_processors_caches::{Notify, Wait};

use crate::support::*;

#[test]
fn a_signal_releases_its_own_item_with_its_attributes() {
    let mut running = signalling("", "attribute_cache_regex: 'c.*', signal_counter_name: parts", "", "");
    running.feed_with("other", &[("id", "x")]);
    running.feed_with("mine", &[("id", "y"), ("color", "red")]);
    running.wait_until_safe();
    running.crash();
    running.feed_with("", &[("go", "y"), ("color", "blue"), ("city", "Oslo"), ("size", "7")]);
    let out = running.wait_for("released", 1);
    let item = out.one("released");
    let values = ["color", "city", "size", "wait.counter.parts", "wait.counter.total"].map(|name| item.get(name));
    assert_eq!((&*item.text(), values), ("mine", [Some("red"), Some("Oslo"), None, Some("1"), Some("1")]));
    running.feed_with("too late", &[("id", "y")]);
    assert_eq!(running.settle().ledger.queued, 2);
    running.wait_until_silent();
}

#[test]
fn one_signal_pays_for_several_items() {
    let mut running = signalling("releasable_flowfile_count: 700", "", "", "");
    running.feed_with("", &[("go", "s")]);
    (0..1000).for_each(|number| running.feed_with(number.to_string(), &[("id", "s")]));
    running.wait_for("released", 700);
    assert_eq!(running.settle().texts("released"), Vec::from_iter((0..700).map(|number| number.to_string())));
}

#[test]
fn a_gate_opens_and_closes() {
    let mut running = signalling("releasable_flowfile_count: 0", "signal_counter_delta: '${delta}'", "", "");
    for (delta, released) in [("1", 2), ("0", 2), ("1", 6)] {
        running.feed_with("", &[("go", "gate"), ("delta", delta)]);
        running.settle();
        (0..2).for_each(|_| running.feed_with("", &[("id", "gate")]));
        assert_eq!(running.settle().on("released").len(), released);
    }
}

#[test]
fn items_go_round_until_they_expire() {
    let wait = rig(Wait::DESCRIPTOR).dialect(Dialect::Java).set("release-signal-id", "${id}");
    let out = wait.clone().input_with("", &[("id", "s")]).input("no id").run();
    assert!(out.one("wait").attribute("wait.start.timestamp").parse::<u64>().is_ok());
    assert_eq!(out.texts("failure"), ["no id"]);
    let wait = wait.looped("wait").set("Expiration Duration", "200 ms").set("Wait Penalty Duration", "50 ms");
    let running = wait.input_with("", &[("id", "s")]).start();
    assert_eq!(running.wait_for("expired", 1).one("expired").get("wait.start.timestamp"), None);
}

#[test]
fn a_bad_delta_is_not_notified() {
    let notify = rig(Notify::DESCRIPTOR).set("Release Signal Identifier", "s").set("Signal Counter Delta", "${delta}");
    let out = notify.input_with("", &[("delta", "many")]).input_with("", &[("delta", "-2")]).run();
    assert_eq!([out.one("failure").attribute("notified"), out.one("success").attribute("notified")], ["false", "true"]);
}
