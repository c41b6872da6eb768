use weir_api::Dialect;
use weir_processors_control::{AttributeRollingWindow, UpdateCounter};
use weir_testkit::{Output, Rig, Running};

#[test]
fn counters_show_in_the_status_and_agree_with_the_items_after_a_power_cut() {
    let rig = Rig::new(UpdateCounter::DESCRIPTOR).set("counter-name", "${door}").set("delta", "${step}");
    let mut running = rig.connected().start();
    running.block();
    for (door, step) in [("east", "5"), ("west", "-2"), ("east", "1"), ("east", "many")] {
        running.feed_with("", &[("door", door), ("step", step)]);
    }
    running.wait_for_fault("was not counted");
    running.wait_until_safe();
    running.crash();
    running.unblock();
    assert_eq!(running.settle().on("success").len(), 4);
    let counters: Vec<_> = running.status().counters.into_iter().map(|it| (it.name, it.value)).collect();
    assert_eq!(counters, [("east".to_owned(), 6), ("west".to_owned(), -2)]);
}

fn rolling() -> Rig {
    Rig::new(AttributeRollingWindow::DESCRIPTOR).set("Value to track", "${n}").connected()
}

fn last_of(running: &mut Running, values: &[&str]) -> Output {
    values.iter().for_each(|value| running.feed_with(value, &[("n", value)]));
    running.settle().on("success").last().unwrap().clone()
}

#[test]
fn a_time_window_outlasts_a_restart() {
    for subwindow in ["0 sec", "1 min"] {
        let mut running = rolling().set("Time window", "1 hour").set("Sub-window length", subwindow).start();
        last_of(&mut running, &["1", "NaN", "2", "two"]);
        running.restart();
        let last = last_of(&mut running, &["6"]);
        let names = ["count", "value", "mean", "variance", "min", "max"];
        let statistics = names.map(|name| last.attribute(&format!("rolling_window_{name}")));
        assert_eq!(statistics, ["3", "9.0", "3.0", "7.0", "1.0", "6.0"]);
        assert_eq!(running.stop().texts("failure"), ["NaN", "two"]);
    }
    assert!(rolling().problems().contains("Window Length"));
}

#[test]
fn old_values_leave() {
    let mut running = rolling().set("Time Window", "5 ms").start();
    last_of(&mut running, &["1"]);
    std::thread::sleep(std::time::Duration::from_millis(10));
    assert_eq!(last_of(&mut running, &["2"]).attribute("rolling_window_value"), "2.0");
}

#[test]
fn minifi_cpp_counts_values_and_has_a_median() {
    let mut running = rolling().dialect(Dialect::Cpp).set("Window length", 4).start();
    last_of(&mut running, &["100", "8", "2"]);
    running.restart();
    let last = last_of(&mut running, &["4", "2"]);
    let statistics = ["count", "median", "variance"].map(|name| last.attribute(&format!("rolling.window.{name}")));
    assert_eq!(statistics, ["4.000000", "3.000000", "6.000000"]);
}
