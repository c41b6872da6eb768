use weir_api::Dialect;
use weir_processors_caches::DeduplicateRecord;
use weir_testkit::Rig;

use crate::support::*;

fn deduplicating() -> Rig {
    rig(DeduplicateRecord::DESCRIPTOR).set("Record Reader", "json").set("Record Writer", "json")
}

#[test]
fn each_item_is_sifted_by_itself() {
    let input = r#"[{"id":1,"v":"a"},{"id":2,"v":"b"},{"id":1,"v":"c"}]"#;
    let out = deduplicating().dynamic("id", "/id").input(input).input(input).run();
    assert_eq!(out.texts("non-duplicate"), [r#"[{"id":1,"v":"a"},{"id":2,"v":"b"}]"#; 2]);
    assert_eq!(out.texts("duplicate"), [r#"[{"id":1,"v":"c"}]"#; 2]);
    assert_eq!(out.on("original").len(), 2);
}

#[test]
fn every_record_of_a_long_item_is_remembered() {
    let input: String = (0..15_000).map(|id| format!("{{\"id\":{}}}\n", id % 8_000)).collect();
    let out = deduplicating().input(&input).run();
    assert_eq!(["non-duplicate", "duplicate"].map(|route| out.one(route).attribute("record.count")), ["8000", "7000"]);
}

#[test]
fn records_that_only_look_alike_are_kept() {
    let inputs = [r#"[{"a":"x~y","b":"z"},{"a":"x","b":"y~z"}]"#, r#"[{"a":1}]"#, r#"[{"b":1}]"#];
    let out = inputs.iter().fold(deduplicating().set("Deduplication Strategy", "multiple"), Rig::input).run();
    assert_eq!((out.texts("non-duplicate"), out.on("duplicate").len()), (inputs.map(str::to_owned).to_vec(), 0));
}

#[test]
fn an_imported_flow_gets_empty_items() {
    let out = deduplicating().dialect(Dialect::Java).input(r#"[{"a":1}]"#).run();
    assert_eq!(out.one("duplicate").attribute("record.count"), "0");
}

#[test]
fn more_keys_than_fit_in_one_commit_are_all_remembered() {
    let input: String = (0..12_000).map(|id| format!("{{\"id\":{id}}}\n")).collect();
    let mut running = deduplicating().set("Deduplication Strategy", "multiple").input(&input).start();
    running.settle();
    running.restart();
    running.feed(&input);
    let out = running.settle();
    assert_eq!(["non-duplicate", "duplicate"].map(|route| out.one(route).attribute("record.count")), ["12000"; 2]);
}

/// Fails an item at its last record, and then sends the mended one.
pub fn a_failed_item_marks_nothing(settings: &str, services: &str) {
    let flow = format!(
        "processors:
  feed: {{ type: Feed }}
  sift: {{ type: DeduplicateRecord, from: feed, record_reader: json, record_writer: json,
          deduplication_strategy: multiple, dynamic: {{ id: /id }}, {settings} }}
  new: {{ type: Collect, from: sift.non-duplicate }}
  duplicate: {{ type: Collect, from: sift.duplicate }}
{services}"
    );
    let mut running = weir_testkit::Running::flow(&flow, &types());
    for input in [r#"{"id":1} {"id":2} {"id"#, r#"{"id":1} {"id":2}"#, r#"{"id":2} {"id":3}"#] {
        running.feed(input);
    }
    running.settle();
    let out = running.stop();
    assert_eq!(out.texts("new"), [r#"[{"id":1},{"id":2}]"#, r#"[{"id":3}]"#]);
    assert_eq!((out.texts("duplicate"), out.dead_letters().len()), (vec![r#"[{"id":2}]"#.to_owned()], 1));
}

#[test]
fn a_failed_item_marks_nothing_locally() {
    a_failed_item_marks_nothing("", "");
}
