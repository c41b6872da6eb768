//! SplitJson and FlattenJson.

use serde_json::{Value, json};
use weir_api::Dialect;
use weir_processors_json::{FlattenJson, SplitJson};
use weir_testkit::Rig;

use crate::Settings;

const PLANT: &str = "\u{feff}{\"skip\": [{\"r\": [9]}],\r\n \"r\": [ {\"v\": 994.440, \"s\": \"a \\\" b\"}, \"z\\u00f6e\", null, [1, 1e3] ], \"o\": {\"a\": 1, \"b\": [2, 3]}}\r\n";

fn split(path: &str) -> Rig {
    Rig::new(SplitJson::DESCRIPTOR).set("JsonPath Expression", path)
}

#[test]
fn splits_by_plain_and_other_paths() {
    let all: &[&str] = &[r#"{"v":994.440,"s":"a \" b"}"#, "zöe", "", "[1,1e3]"];
    let rows: &[(&str, &[&str])] = &[
        ("$.r", all),
        ("$.r[*]", all),
        ("$.r[0:]", all),
        ("$.r[3]", &["1", "1e3"]),
        ("$.o.*", &["1", "[2,3]"]),
        ("$..v", &["994.440"]),
        ("$..none", &[]),
    ];
    for (path, expected) in rows {
        let out = split(path).input_with(PLANT, &[("filename", "p.json")]).run();
        assert_eq!(out.texts("split"), *expected, "{path}");
        assert_eq!(out.one("original").attribute("fragment.count"), expected.len().to_string());
        for (index, part) in out.on("split").iter().enumerate() {
            assert_eq!(part.attribute("fragment.index"), index.to_string());
            assert_eq!(part.attribute("segment.original.filename"), "p.json");
        }
    }
    let null = split("$").set("Null Value Representation", "the string 'null'").input("[null]").run();
    assert_eq!(null.texts("split"), ["null"]);
    assert_eq!(split("$.a").input(r#"{"a":[1],"a":[2]}"#).run().texts("split"), ["2"]);
    let cpp = split("$..b").dialect(Dialect::Cpp).input_with(PLANT, &[("filename", "p.json")]).run();
    assert_eq!(cpp.texts("split"), ["2", "3"]);
    assert_ne!(cpp.on("split")[0].attribute("filename"), cpp.on("split")[1].attribute("filename"));
}

#[test]
fn splits_across_the_edges_of_the_window() {
    let mut rng = fastrand::Rng::with_seed(7);
    let elements: Vec<_> = (0..3000).map(|_| json!([rng.i64(..), "é\"".repeat(rng.usize(..200))])).collect();
    let content = serde_json::to_string_pretty(&json!({ "before": elements, "rows": elements })).unwrap();
    let out = split("$.rows").input(content).run();
    assert!(out.texts("split") == elements.iter().map(Value::to_string).collect::<Vec<_>>());
}

#[test]
fn bad_content_leaves_no_parts() {
    let deep = format!("{{\"b\":{}", "[".repeat(9000));
    let rows = [
        ("", "invalid JSON"),
        (r#"{"a":[1,2"#, "invalid JSON"),
        (r#"{"a":[1,]}"#, "invalid JSON"),
        ("{\"a\":[1]}\n{}", "line 2"),
        (r#"{"a":{"b":1}}"#, "no array"),
        (r#"{"a":[["toolong"]]}"#, "more than 5 characters"),
        (&deep, "256"),
    ];
    let rig = split("$.a").set("Max String Length", "5 B").unwired("failure");
    let out = rows.iter().fold(rig, |rig, row| rig.input(row.0)).run();
    assert_eq!((out.on("split").len(), out.dead_letters().len()), (0, rows.len()));
    for (letter, (content, cause)) in out.dead_letters().iter().zip(rows) {
        assert!(letter.attribute("dead.letter.reason").contains(cause), "{letter:?}");
        assert_eq!(letter.text(), content);
    }
}

fn flatten(settings: Settings<'_>, content: &str) -> String {
    Rig::new(FlattenJson::DESCRIPTOR).set_all(settings).input(content).outcome().unwrap_or_else(|cause| cause)
}

#[test]
fn flattens_and_restores_in_each_mode() {
    let nested = r#"{"a":{"b":1.50,"c":[1,2],"d":[{"e":{"f":null}}],"g":{},"h":[]}}"#;
    let rows = [
        ("normal", r#"{"a.b":1.50,"a.c[0]":1,"a.c[1]":2,"a.d[0].e.f":null,"a.g":{},"a.h":[]}"#),
        ("keep arrays", r#"{"a.b":1.50,"a.c":[1,2],"a.d":[{"e.f":null}],"a.g":{},"a.h":[]}"#),
        ("dot notation", r#"{"a.b":1.50,"a.c.0":1,"a.c.1":2,"a.d.0.e.f":null,"a.g":{},"a.h":[]}"#),
        ("keep primitive arrays", r#"{"a.b":1.50,"a.c":[1,2],"a.d[0].e.f":null,"a.g":{},"a.h":[]}"#),
    ];
    for (mode, flat) in rows {
        assert_eq!(flatten(&[("Flatten Mode", mode)], nested), flat);
        assert_eq!(flatten(&[("Flatten Mode", mode), ("Return Type", "unflatten")], flat), nested);
    }
    assert_eq!(flatten(&[("Separator", "_")], r#"[{"a":{"b":1}}]"#), r#"[{"a_b":1}]"#);
}

#[test]
fn names_are_never_lost() {
    let (nested, flat) = (r#"{"a":{"b":1,"c.d":3},"a.b":2}"#, r#"{"a.b":1,"a[\"c.d\"]":3,"[\"a.b\"]":2}"#);
    let back = [("Return Type", "unflatten")];
    assert_eq!(flatten(&[], nested), flat);
    assert_eq!(flatten(&back, flat), nested);
    assert!(flatten(&[("Ignore Reserved Characters", "true")], nested).contains("two values"));
    for clashing in [r#"{"a":1,"a.b":2}"#, r#"{"a.b":2,"a":1}"#, r#"{"a":{"b":1},"a.b":2}"#] {
        assert!(flatten(&back, clashing).contains("two values"), "{clashing}");
    }
    assert!(flatten(&back, r#"{"a[4000000000]":1}"#).contains("64 MB"));
    assert!(flatten(&[], "{").contains("invalid JSON"));
}
