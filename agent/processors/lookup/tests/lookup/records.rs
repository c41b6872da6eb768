use weir_processors_lookup::CsvRecordLookupService;
use weir_testkit::Rig;

use crate::support::{Pairs, TableFile, assert_has, by_record};

const APART: (&str, &str) = ("Routing Strategy", "route-to-matched-unmatched");

fn sites() -> TableFile {
    TableFile::new("id,name,floor\n1,Mill,02\n2,Kiln,\n")
}

fn rig(table: &TableFile, properties: Pairs<'_>, coordinates: Pairs<'_>) -> Rig {
    let service = [("CSV File", table.path.as_str()), ("Lookup Key Column", "id")];
    by_record(CsvRecordLookupService::DESCRIPTOR, &service).set_all(properties).dynamic_all(coordinates)
}

#[test]
fn puts_a_result_where_the_settings_say() {
    let (table, fields) = (sites(), ("Record Result Contents", "record-fields"));
    let rows: [(Pairs<'_>, &str); _] = [
        (&[("Result RecordPath", "/at")], r#""at":{"name":"Mill","floor":"02"}"#),
        (&[("Result RecordPath", "/at"), fields], r#""at":{"x":1.50,"name":"Mill","floor":"02"}"#),
        (&[("Result RecordPath", "/new"), fields], r#""at":{"x":1.50},"new":{"name":"Mill","floor":"02"}"#),
        (&[("Result RecordPath", "/"), fields], r#""at":{"x":1.50},"name":"Mill","floor":"02""#),
        (&[("Result RecordPath", "/")], r#""at":{"x":1.50},"name":"Mill","floor":"02""#),
        (&[("Result RecordPath", "/${to}/y")], r#""at":{"x":1.50,"y":{"name":"Mill","floor":"02"}}"#),
        (&[], r#""at":{"x":1.50}"#),
    ];
    for (properties, expected) in rows {
        let rig = rig(&table, properties, &[("key", "/site")]);
        let out = rig.input_with(r#"{"site":1,"at":{"x":1.50}}"#, &[("to", "at")]).run();
        assert_eq!(out.texts("success"), [format!(r#"[{{"site":1,{expected}}}]"#)], "{properties:?}");
    }
}

#[test]
fn parts_the_records_that_match_from_the_rest() {
    let input = r#"[{"k":[1]},{"k":[9]},{"k":[1,2]},{"k":[null,2]},{"k":[]}]"#;
    let out = rig(&sites(), &[APART], &[("key", "/k[*]")]).input_with(input, &[("a", "b")]).run();
    assert_eq!(out.texts("matched"), [r#"[{"k":[1]},{"k":[null,2]}]"#]);
    assert_eq!(out.texts("unmatched"), [r#"[{"k":[9]},{"k":[1,2]},{"k":[]}]"#]);
    let attributes = ["record.count", "mime.type", "a"].map(|name| out.one("unmatched").attribute(name));
    assert_eq!(attributes, ["3", "application/json", "b"]);
}

#[test]
fn a_header_has_the_fields_that_only_later_records_get() {
    let settings = [("Record Writer", "csv"), ("Result RecordPath", "/")];
    let out = rig(&sites(), &settings, &[("key", "/site")]).input(r#"[{"site":9},{"site":1}]"#).run();
    assert_eq!(out.texts("success"), ["site,name,floor\n9,,\n1,Mill,02\n"]);
}

#[test]
fn looks_up_each_inner_record_of_the_root_path() {
    let settings = [APART, ("Root Record Path", "/stops"), ("Result RecordPath", "/")];
    let input = r#"[{"stops":[{"s":1},{"s":2}]},{"stops":[{"s":9},{"s":1}]},{"stops":[]}]"#;
    let out = rig(&sites(), &settings, &[("key", "/s")]).input(input).run();
    let mill = r#"{"s":1,"name":"Mill","floor":"02"}"#;
    assert_eq!(out.texts("matched"), [format!(r#"[{{"stops":[{mill},{{"s":2,"name":"Kiln","floor":""}}]}}]"#)]);
    assert_eq!(out.texts("unmatched"), [format!(r#"[{{"stops":[{{"s":9}},{mill}]}},{{"stops":[]}}]"#)]);
}

#[test]
fn replaces_existing_values() {
    let flow = r#"
services:
  words: { type: SimpleKeyValueLookupService, dynamic: { "1": one, "2": "${literal('two')}" } }
processors:
  feed: { type: Feed }
  lookup:
    type: LookupRecord
    from: feed
    record_reader: json
    record_writer: json
    lookup_service: words
    routing_strategy: route-to-matched-unmatched
    record_update_strategy: replace-existing-values
    dynamic: { first: /a, others: "/b[*]" }
  matched: { type: Collect, from: lookup.matched, route: matched, drop: [success] }
  unmatched: { type: Collect, from: lookup.unmatched, route: unmatched, drop: [success] }
"#;
    let types = [weir_processors_lookup::COMPONENTS, weir_processors_json::COMPONENTS].concat();
    let mut running = weir_testkit::Running::flow(flow, &types);
    running.feed(r#"[{"a":1,"b":[2,1]},{"a":2,"b":[]},{"a":1,"b":[3,2]},{"a":null,"b":[1]}]"#);
    let out = running.settle();
    assert_eq!(out.texts("matched"), [r#"[{"a":"one","b":["two","one"]},{"a":"two","b":[]}]"#]);
    assert_eq!(out.texts("unmatched"), [r#"[{"a":"one","b":[3,"two"]},{"a":null,"b":["one"]}]"#]);
}

#[test]
fn bad_content_fails_unchanged_and_alone() {
    let (table, input) = (sites(), r#"{"site":1} {"site":"#);
    let out = rig(&table, &[("Result RecordPath", "/at")], &[("key", "/site")]).input(input).input("[]").run();
    assert_eq!((out.routes(), out.texts("failure")), (vec!["failure"], vec![input.to_owned()]));
}

#[test]
fn check_names_the_missing_coordinate() {
    assert_has(&rig(&sites(), &[], &[("id", "/site")]).problems(), "needs the coordinate `key`");
    assert_has(&rig(&sites(), &[], &[("key", "/site")]).warnings(), "change neither the records nor their route");
}
