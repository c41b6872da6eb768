use std::collections::BTreeMap;

use weir_processors_records::PartitionRecord;

use crate::rig;

#[test]
fn groups_by_every_path_and_names_the_scalars() {
    let input = r#"{"a":"x","b":1.5} {"a":"x","b":[1]} {"a":"x","b":1.50} {"b":"1.5"} {"a":null,"b":"1.5"} {"b":1.5}"#;
    let rig = rig(PartitionRecord::DESCRIPTOR).dynamic("first", "/a").dynamic("second", "/${field}");
    let out = rig.input_with(input, &[("field", "b"), ("filename", "all")]).run();
    let groups = out.on("success");
    let found = groups.iter().map(|group| (group.get("first"), group.get("second"), group.attribute("record.count")));
    let expected =
        [(Some("x"), Some("1.5"), "2"), (Some("x"), None, "1"), (None, Some("1.5"), "2"), (None, Some("1.5"), "1")];
    assert_eq!(Vec::from_iter(found), expected);
    assert_eq!(out.texts("success")[0], r#"[{"a":"x","b":1.5},{"a":"x","b":1.50}]"#);
    let names = ["fragment.index", "fragment.count", "segment.original.filename", "fragment.identifier"];
    let original = out.one("original");
    assert_eq!(names.map(|name| groups[3].attribute(name)), ["3", "4", "all", original.attribute("uuid")]);
    assert_eq!(out.texts("original"), [input]);
}

#[test]
fn several_values_group_records_but_set_no_attribute() {
    let out =
        rig(PartitionRecord::DESCRIPTOR).dynamic("v", "/v[*]").input(r#"{"v":[1,2]} {"v":[12]} {"v":[1,2]}"#).run();
    assert_eq!(Vec::from_iter(out.on("success").iter().map(|group| group.get("v"))), [None, Some("12")]);
}

#[test]
fn a_bad_record_leaves_no_group() {
    let out = rig(PartitionRecord::DESCRIPTOR).dynamic("a", "/a").input(r#"{"a":1} {"a":"#).run();
    assert_eq!(out.routes(), ["failure"]);
}

#[test]
fn many_groups_go_through_the_disk_and_keep_their_order() {
    let (mut random, padding) = (fastrand::Rng::with_seed(1), "x".repeat(200));
    let (mut input, mut expected) = (String::new(), BTreeMap::<String, Vec<String>>::new());
    for number in 0..30_000 {
        let key = random.u32(..3000);
        let record = format!(r#"{{"key":{key},"number":{number},"padding":"{padding}"}}"#);
        input += &record;
        expected.entry(key.to_string()).or_default().push(record);
    }
    let out = rig(PartitionRecord::DESCRIPTOR).dynamic("key", "/key").input(input).run();
    assert_eq!(out.on("success").len(), expected.len());
    for (group, text) in out.on("success").iter().zip(out.texts("success")) {
        assert_eq!(text, format!("[{}]", expected[group.attribute("key")].join(",")));
    }
}
