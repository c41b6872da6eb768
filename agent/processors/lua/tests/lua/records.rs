use weir_processors_lua::{ScriptedPartitionRecord, ScriptedTransformRecord};
use weir_testkit::Rig;

use crate::{assert_has, reason, with_json};

fn transform(script: &str) -> Rig {
    with_json(ScriptedTransformRecord::DESCRIPTOR, script)
}

#[test]
fn what_a_script_leaves_alone_stays_as_it_was() {
    let input = r#"[{"z":994.40,"id":123456789012345678901234,"n":null,"a":[1.0,1.00,null,{"y":1e3,"x":"007"}],"e":[],"o":{}}]"#;
    assert_eq!(transform("return record").input(input).run().texts("success"), [input]);
}

#[test]
fn changes_keep_order_and_spelling() {
    for (script, expected) in [
        ("record.a = record.a * 2 return record", r#"{"z":1.50,"a":4,"in":{"y":1,"x":null}}"#),
        (
            "record.y = record.z record.b = true record.z = nil return record",
            r#"{"a":2,"in":{"y":1,"x":null},"y":1.50,"b":true}"#,
        ),
        (
            "record:setValue('in', nil) record.a = record:getAsString('z') return record",
            r#"{"z":1.50,"a":"1.50","in":null}"#,
        ),
        ("{ record['in'], { z = recordIndex, a = attributes.site } }", r#"{"y":1,"x":null},{"a":"mill","z":0}"#),
        (
            "Record.new('z', Record.number('0.10'), 'n', nil, 'a', { 1, null }, 'r', Record.new())",
            r#"{"z":0.10,"n":null,"a":[1,null],"r":{}}"#,
        ),
        (
            "local names = {} for name in pairs(record) do table.insert(names, name) end return { n = names }",
            r#"{"n":["z","a","in"]}"#,
        ),
        ("return nil", ""),
    ] {
        let out = transform(script).input_with(r#"{"z":1.50,"a":2,"in":{"y":1,"x":null}}"#, &[("site", "mill")]).run();
        assert_eq!(out.texts("success"), [format!("[{expected}]")], "{script}");
    }
}

#[test]
fn a_record_that_is_kept_for_later_keeps_its_order() {
    let out =
        transform("local earlier = last last = record return earlier").input(r#"{"z":1,"a":2}{"z":3,"a":4}"#).run();
    assert_eq!(out.texts("success"), [r#"[{"z":1,"a":2}]"#]);
    assert_eq!(out.one("success").attribute("record.count"), "1");
}

#[test]
fn a_bad_result_fails_the_item() {
    for (script, cause) in [
        ("record.a = 1", "record 1: the script ended without `return`"),
        ("return { a = 1 // record.a }", "record 2: script:1: attempt to"),
        ("'text'", "`text`, which is no record"),
        ("{ a = print }", "a function cannot be part of a record"),
        ("{ a = { 1, b = 2 } }", "a list has a gap or a named field"),
        ("record.me = record return record", "contains itself"),
        ("local t = { 'x' } for _ = 1, 60 do t = { t, t } end return { t = t }", "Memory Limit"),
    ] {
        assert_has(&reason(transform(script).set("Memory Limit", "1 MB"), r#"{"a":1}{"a":0}"#), cause);
    }
}

#[test]
fn partitions_by_what_the_script_returns() {
    let rig = with_json(ScriptedPartitionRecord::DESCRIPTOR, "record.t and record.t > 20");
    let out = rig.input(r#"{"t":20.50}{"t":3}{"t":null}{"t":21}"#).run();
    assert_eq!(out.texts("success"), [r#"[{"t":null}]"#, r#"[{"t":3}]"#, r#"[{"t":20.50},{"t":21}]"#]);
    let names = ["partition", "fragment.index", "fragment.count", "record.count"];
    let attributes: Vec<_> = out.on("success").iter().map(|part| names.map(|name| part.attribute(name))).collect();
    assert_eq!(attributes, [["<null partition>", "0", "3", "1"], ["false", "1", "3", "1"], ["true", "2", "3", "2"]]);
    assert_eq!(out.on("original").len(), 1);
}
