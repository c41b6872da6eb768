use weir_api::Descriptor;
use weir_processors_csv::CsvRecordSetWriter;
use weir_processors_json::JsonTreeReader;
use weir_processors_records::{RemoveRecordField, RenameRecordField, UpdateRecord};
use weir_testkit::Rig;

use crate::{Pairs, rig};

const RECORD: &str = r#"{"a":1.50,"b":{"a":2,"c":"x"},"list":[1,2,3]}"#;

/// The changed record, or the error.
fn edit(rig: Rig, rules: Pairs<'_>) -> String {
    let out = rig.dynamic_all(rules).input_with(RECORD, &[("site", "7"), ("path", "/b")]).run();
    match out.texts("success").first() {
        Some(array) => array[1..array.len() - 1].to_owned(),
        None => out.one("failure").attribute("record.error.message").to_owned(),
    }
}

#[track_caller]
fn check(rig: impl Fn() -> Rig, rows: &[(Pairs<'_>, &str)]) {
    rows.iter().for_each(|(rules, expected)| assert_eq!(edit(rig(), rules), *expected, "{rules:?}"));
}

#[test]
fn updates_with_text() {
    check(
        || rig(UpdateRecord::DESCRIPTOR),
        &[
            (&[("/b", "x"), ("/new/in", "${site}")], r#"{"a":1.50,"b":"x","list":[1,2,3],"new":{"in":"7"}}"#),
            (
                &[("/list[*]", "${field.value:plus(${record.index})}"), ("/b", "${field.name} ${field.type}")],
                r#"{"a":1.50,"b":"b RECORD","list":["2","3","4"]}"#,
            ),
            (&[("/a[. > 5]", "never")], RECORD),
        ],
    );
}

#[test]
fn updates_from_paths() {
    check(
        || rig(UpdateRecord::DESCRIPTOR).set("Replacement Value Strategy", "Record Path Value"),
        &[
            (&[("/list[*]", "/a"), ("/b/a", "../c")], r#"{"a":1.50,"b":{"a":"x","c":"x"},"list":[1.50,1.50,1.50]}"#),
            (&[("/list", "/b/*"), ("/b", "/none")], r#"{"a":1.50,"b":null,"list":{"a":2,"c":"x"}}"#),
            (&[("/", "${path}")], r#"{"a":2,"c":"x"}"#),
            (&[("/", "/a")], r#"{"a":1.50}"#),
            (&[("/b", "/list[*]")], "record 1: /b: there are two fields named `list`"),
        ],
    );
}

#[test]
fn a_header_has_a_field_that_only_a_later_record_gets() {
    let rig = Rig::new(UpdateRecord::DESCRIPTOR).service("Record Reader", JsonTreeReader::DESCRIPTOR, &[]);
    let rig = rig.service("Record Writer", CsvRecordSetWriter::DESCRIPTOR, &[]);
    let out = rig.dynamic("/late[../n = 2]", "${record.index}").input(r#"{"n":1} {"n":2}"#).run();
    assert_eq!(out.texts("success"), ["n,late\n1,\n2,2\n"]);
}

#[test]
fn removes() {
    check(
        || rig(RemoveRecordField::DESCRIPTOR),
        &[
            (&[("1", "//a"), ("2", "/list[0,-1]"), ("3", "/none")], r#"{"b":{"c":"x"},"list":[2]}"#),
            (&[("1", "${path}"), ("2", "/list[*]")], r#"{"a":1.50,"list":[]}"#),
        ],
    );
}

#[test]
fn renames() {
    check(
        || rig(RenameRecordField::DESCRIPTOR),
        &[
            (&[("//a", "z"), ("/none", "y")], r#"{"z":1.50,"b":{"z":2,"c":"x"},"list":[1,2,3]}"#),
            (&[("/*", "${field.name:toUpper()}")], r#"{"A":1.50,"B":{"a":2,"c":"x"},"LIST":[1,2,3]}"#),
            (&[("/a", "b")], "record 1: /a: there are two fields named `b`"),
            (&[("/a", "${none}")], "record 1: /a: the new name is empty"),
        ],
    );
}

#[test]
fn refuses_useless_settings() {
    let problems = |processor: &'static Descriptor, rules: Pairs<'_>| rig(processor).dynamic_all(rules).problems();
    assert!(problems(UpdateRecord::DESCRIPTOR, &[]).contains("at least one"));
    assert!(!problems(RenameRecordField::DESCRIPTOR, &[("/a[", "b")]).is_empty());
    assert!(problems(RemoveRecordField::DESCRIPTOR, &[("all", "/")]).contains("whole record"));
}
