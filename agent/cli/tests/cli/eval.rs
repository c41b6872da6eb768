//! `weir eval`.

use std::fs::File;

use serde_json::{Value, json};

use crate::{Desk, Finished};

#[test]
fn an_expression_sees_the_given_attributes() {
    let desk = Desk::new();
    assert_eq!(desk.weir(&["eval", "${a:toUpper()}-${b}", "-a", "a=x", "-a", "b=y=z"]).out, "X-y=z\n");
    desk.weir(&["eval", "${a:toUper()}"]).fails_with("did you mean `toUpper`?");
}

#[test]
fn a_batch_answers_each_line_and_ignores_the_environment() {
    let desk = Desk::new();
    let lines = [
        "\u{feff}{\"id\":1,\"expression\":\"${n:plus(1)}\",\"attributes\":{\"n\":\"41\"}}",
        "not JSON",
        "",
        r#"{"expression":"${a:nonesuch()}"}"#,
        r#"{"other":1}"#,
        r#"{"expression":"<${PATH}>"}"#,
    ];
    desk.write("in", &lines.join("\r\n"));
    let out =
        Finished::of(desk.command(&["eval", "--batch"]).stdin(File::open(desk.path("in")).unwrap())).succeeds().out;
    let answers: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [first, errors @ .., last] = &answers[..] else { panic!("{out}") };
    assert_eq!((first, last), (&json!({ "result": "42" }), &json!({ "result": "<>" })));
    assert!(errors.len() == 3 && errors.iter().all(|answer| answer["error"].is_string()), "{out}");
}

#[test]
fn a_record_path_selects_from_the_given_record() {
    let desk = Desk::new();
    assert_eq!(desk.weir(&["eval", "/a[*]", "--record", r#"{"a":[1.50,"x"]}"#]).out, "1.50\n\"x\"\n");
    desk.weir(&["eval", "/a[", "--record", "{}"]).fails_with("at character 4");
    desk.write("in", r#"{"path":"//a","record":{"b":{"a":4.0}}}"#);
    let batch = Finished::of(desk.command(&["eval", "--batch"]).stdin(File::open(desk.path("in")).unwrap()));
    assert_eq!(batch.out, "{\"result\":[4.0]}\n");
}

#[test]
#[cfg(feature = "jolt")]
fn a_jolt_specification_keeps_order_and_digits() {
    let desk = Desk::new();
    let shift = |spec| desk.weir(&["eval", "--jolt", "shift", "--input", r#"{"b": 1.50, "a": 2}"#, spec]);
    assert_eq!(shift(r#"{"*": "x.&"}"#).out, "{\"x\":{\"b\":1.50,\"a\":2}}\n");
    shift(r#"{"a": 1}"#).fails_with("the specification: `a`");
    desk.write("in", r#"{"operation": "sort", "spec": null, "input": {"b": 1.50, "a": 2}}"#);
    let batch = Finished::of(desk.command(&["eval", "--batch"]).stdin(File::open(desk.path("in")).unwrap()));
    assert_eq!(batch.out, "{\"result\":{\"a\":2,\"b\":1.50}}\n");
}
