use weir_processors_metering::FilterChanges;
use weir_testkit::Rig;

use crate::{readings, shown};

fn rig() -> Rig {
    crate::rig(FilterChanges::DESCRIPTOR)
}

#[test]
fn each_series_has_its_dead_band_and_a_drift_is_reported() {
    let rows = [230.3, 230.4, 230.5, 260.0].map(|value| ["a", "b", "c"].map(|name| (name, 0, value)));
    let rig = rig().set("Dead Band", "0.1").dynamic_all(&[("b", "10%"), ("c", "0"), ("m/c", "100")]);
    let out = rig.input(readings(rows.as_flattened())).run();
    assert_eq!(
        shown(&out, "success", &["name", "value"]),
        ["a 230.3", "b 230.3", "c 230.3", "a 230.5", "a 260.0", "b 260.0"]
    );
}

#[test]
fn silence_is_limited_even_if_the_clock_is_set_back() {
    let out = rig().input(readings(&[5000, 5899, 5900, 10, 20, 910].map(|time| ("a", time, 1.0)))).run();
    assert_eq!(shown(&out, "success", &["time"]), ["5000", "5900", "10", "910"]);
}

#[test]
fn a_change_of_quality_of_text_or_of_a_large_counter_passes() {
    let values =
        [r#""on""#, r#""on""#, r#""on","quality":"stale""#, r#""off""#, "9007199254740992", "9007199254740993"];
    let rig = values
        .iter()
        .fold(rig().set("Time Field", ""), |rig, value| rig.input(format!(r#"{{"name":"a","value":{value}}}"#)));
    assert_eq!(shown(&rig.run(), "success", &["value"]), ["on", "on", "off", "9007199254740992", "9007199254740993"]);
}

#[test]
fn what_passed_is_remembered_across_a_power_cut_but_not_from_a_bad_item() {
    let mut agent = rig().start();
    agent.block();
    agent.feed(readings(&[("a", 0, 1.0)]));
    agent.wait_until_safe();
    agent.crash();
    agent.unblock();
    agent.feed(r#"{"device":"m","name":"a","time":0,"value":2} {"time":0,"value":2}"#);
    agent.feed(readings(&[("a", 1, 1.0), ("a", 2, 2.0)]));
    let out = agent.settle();
    assert_eq!(shown(&out, "success", &["time", "value"]), ["0 1.0", "2 2.0"]);
    assert!(out.one("failure").attribute("record.error.message").contains("none of the Key Fields"));
}

#[test]
fn series_beyond_the_limit_pass_unfiltered_and_a_misspelt_field_fails() {
    let agent = rig().set("Maximum Keys", 1).input(readings(&["a", "b", "a", "b"].map(|name| (name, 0, 1.0)))).start();
    assert_eq!(shown(&agent.wait_for("success", 1), "success", &["name"]), ["a", "b", "b"]);
    agent.wait_for_fault("Maximum Keys");
    let misspelt = rig().set("Value Field", "valeu").input(readings(&[("a", 0, 1.0)])).outcome();
    assert!(misspelt.unwrap_err().contains("lacks the Value Field `valeu`"));
}
