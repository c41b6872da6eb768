use weir_processors_records::ValidateRecord;
use weir_testkit::Rig;

use crate::{rig, rig_with, schema};

fn reading() -> String {
    schema(&[("id", r#""int""#), ("note", r#"["null","string"]"#)])
}

fn by_reader() -> Rig {
    rig_with(ValidateRecord::DESCRIPTOR, &[("Schema Text", &reading())], &[])
}

#[test]
fn sorts_records_and_says_why() {
    let input = r#"{"id":1} {"id":"2"} {"note":"x"} {"id":4,"more":true}"#;
    let rig = by_reader().set("Allow Extra Fields", false).set("Validation Details Attribute Name", "why");
    let out = rig.input(input).run();
    assert_eq!(out.texts("valid"), [r#"[{"id":1}]"#]);
    assert_eq!(out.texts("invalid"), [r#"[{"id":"2"},{"note":"x"},{"id":4,"more":true}]"#]);
    assert_eq!(
        out.one("invalid").attribute("why"),
        "Records in this FlowFile were invalid for the following reasons: The following 1 fields were missing: [/id]; \
         The following 1 fields were present in the Record but not in the schema: [/more]; \
         The following 1 fields had values whose type did not match the schema: [/id]"
    );
}

#[test]
fn lenient_or_forced_types_convert_what_they_can() {
    for (property, value) in [("Strict Type Checking", false), ("coerce-types", true)] {
        let out = by_reader().set(property, value).input(r#"{"id":"2","more":1.50} {"id":"two"} {"id":1.5}"#).run();
        assert_eq!(out.texts("valid"), [r#"[{"id":2,"more":1.50}]"#]);
        assert_eq!(out.texts("invalid"), [r#"[{"id":"two"},{"id":1.5}]"#]);
    }
}

#[test]
fn looks_inside_arrays_maps_and_choices() {
    let list = format!(r#"{{"type":"array","items":{}}}"#, reading());
    let text =
        schema(&[("list", &list), ("map", r#"{"type":"map","values":["long","boolean"]}"#), ("f", r#""float""#)]);
    let good = r#"{"list":[{"id":1,"note":"a"}],"map":{"a":1,"b":true},"f":1.5}"#;
    let rig = rig(ValidateRecord::DESCRIPTOR).set("Schema Text", text).set("Validation Details Attribute Name", "why");
    let out = rig.input(good).input(r#"{"list":[{"id":"x"}],"map":{"a":"x"},"f":1e99}"#).run();
    assert_eq!(out.texts("valid"), [format!("[{good}]")]);
    assert!(out.one("invalid").attribute("why").ends_with("[/f, /list/id, /map]"));
}

#[test]
fn a_writers_own_schema_loses_nothing() {
    let own = [("Schema Text", &*reading()), ("Schema Write Strategy", "full-schema-attribute")];
    let rig = rig_with(ValidateRecord::DESCRIPTOR, &own[..1], &own);
    let out = rig.input(r#"{"id":1} {"id":2,"more":3} {"id":"x"}"#).run();
    assert_eq!(out.texts("valid"), [r#"[{"id":1,"note":null,"more":null},{"id":2,"note":null,"more":3}]"#]);
    assert_eq!(out.texts("invalid"), [r#"[{"id":"x","note":null}]"#]);
}

#[test]
fn the_readers_patterns_make_timestamps() {
    let text = schema(&[("at", r#"{"type":"int","logicalType":"date"}"#)]);
    let settings = [("Schema Text", &*text), ("Date Format", "dd.MM.yyyy")];
    let rig = rig_with(ValidateRecord::DESCRIPTOR, &settings, &[("Date Format", "yyyy-MM-dd")]);
    let out = rig.input(r#"{"at":"02.03.2026"} {"at":"soon"}"#).input("{").run();
    assert_eq!(out.texts("valid"), [r#"[{"at":"2026-03-02"}]"#]);
    assert_eq!(out.texts("invalid"), [r#"[{"at":"soon"}]"#]);
    assert_eq!(out.texts("failure"), ["{"]);
}
