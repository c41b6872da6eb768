use serde_json::json;
use weir_processors_metering::AggregateRecord;
use weir_testkit::{Outputs, Rig};

use crate::{readings, records, shown};

fn rig() -> Rig {
    crate::rig(AggregateRecord::DESCRIPTOR).set("Window", "10 min")
}

fn results(out: &Outputs) -> Vec<String> {
    shown(out, "success", &["name", "time", "count", "mean", "late"])
}

#[test]
fn sums_up_the_good_readings_of_each_series() {
    let input = r#"{"name":"v","unit":"V","time":"1970-01-01T00:10:05Z","value":3}
        {"name":"v","time":601000,"value":1.5,"quality":"good"} {"name":"v","time":602000,"value":99,"quality":"stale"}
        {"name":"dead","time":600000,"value":null,"quality":"no-answer"}
        {"name":"v","time":1200000,"value":7} {"name":"dead","time":1200000,"value":1}"#;
    let out = rig().set("Key Fields", "name").input(input).run();
    let expected = [
        json!({"name": "v", "unit": "V", "time": 600_000, "end": 1_200_000, "count": 2, "bad": 1, "mean": 2.25,
            "min": 1.5, "max": 3, "last": 3, "quality": "good", "late": false}),
        json!({"name": "dead", "unit": null, "time": 600_000, "end": 1_200_000, "count": 0, "bad": 1, "mean": null,
            "min": null, "max": null, "last": null, "quality": "no-answer", "late": false}),
    ];
    assert_eq!(records(&out, "success"), expected);
}

#[test]
fn late_data_follows_its_rule() {
    let input =
        readings(&[("a", 0, 1.0), ("a", 610, 2.0), ("a", 5, 3.0), ("a", 700, 2.0), ("a", 9, 8.0), ("a", 710, 2.0)]);
    let run = |rule| rig().set("Allowed Lateness", "1 min").set("Late Data", rule).input(&input).run();
    assert_eq!(results(&run("separate")), ["a 0 2 2.0 false", "a 0 1 8.0 true"]);
    assert_eq!(results(&run("drop")), ["a 0 2 2.0 false"]);
    assert_eq!(shown(&run("route"), "late", &["time", "value"]), ["9 8.0"]);
}

#[test]
fn a_clock_that_steps_by_years_either_way_loses_nothing() {
    const YEARS: i64 = 1_800_000_000;
    let times = [0, YEARS, YEARS + 600, 1200, 1210, 1800, 2400];
    let out = rig().set("Late Data", "drop").input(readings(&times.map(|time| ("a", time, 1.0)))).run();
    assert_eq!(shown(&out, "success", &["time", "count"]), ["0 1", "1800000000 1", "1200 2", "1800 1"]);
}

#[test]
fn an_open_window_survives_a_power_cut_and_a_bad_item_leaves_no_trace() {
    let mut agent = rig().start();
    agent.feed(readings(&[("a", 0, 1.0)]));
    agent.wait_until_safe();
    agent.crash();
    agent.feed(r#"{"device":"m","name":"a","time":1000,"value":50} {"device":"m","name":"a","time":"noon","value":1}"#);
    agent.feed(readings(&[("a", 2, 3.0)]));
    agent.settle();
    agent.restart();
    agent.feed(readings(&[("a", 600, 0.0)]));
    let out = agent.settle();
    assert_eq!(results(&out), ["a 0 2 2.0 false"]);
    assert!(out.one("failure").attribute("record.error.message").contains("the Time Field `time` has"));
}

#[test]
fn a_silent_series_is_closed_and_makes_room_for_another() {
    let agent = rig().set("Window", "50 ms").set("Maximum Keys", 1).start();
    agent.feed(readings(&[("a", 0, 1.0), ("b", 0, 1.0)]));
    assert!(agent.wait_for("failure", 1).one("failure").attribute("record.error.message").contains("Maximum Keys"));
    agent.feed(readings(&[("a", 0, 1.0)]));
    agent.wait_for("success", 1);
    agent.feed(readings(&[("b", 0, 2.0)]));
    assert_eq!(results(&agent.wait_for("success", 2)), ["a 0 1 1.0 false", "b 0 1 2.0 false"]);
}

#[test]
fn every_reading_is_counted_once_whatever_its_order() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut rows: Vec<_> =
        (0..3000).map(|_| (["a", "b"][random.usize(..2)], random.i64(-90_000..90_000), 0.1)).collect();
    rows.extend([("a", 200_000, 0.0), ("b", 200_000, 0.0)]);
    let out = rows.chunks(70).fold(rig(), |rig, rows| rig.input(readings(rows))).run();
    let results = records(&out, "success");
    assert_eq!(results.iter().map(|result| result["count"].as_i64().unwrap()).sum::<i64>(), 3000);
    assert!(results.iter().all(|result| result["mean"] == 0.1));
}
