use weir_api::NoAttributes;

use super::*;
use crate::{Formats, json};

fn record(text: &str) -> Record {
    std::mem::take(json::parse(text).unwrap().make_record())
}

fn spelt(value: impl Into<Value>) -> String {
    json::to_string(&value.into(), &Formats::default())
}

fn path(text: &str) -> RecordPath {
    RecordPath::new(text).unwrap()
}

#[test]
fn every_vector_of_the_corpus_passes() {
    let Some(path) = weir_testkit::corpus("record-path.jsonl") else { return };
    let lines = std::fs::read_to_string(path).unwrap();
    let meaning = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let wrong = lines.lines().filter_map(|line| {
        let mut vector = record(line);
        let input = std::mem::take(vector.entry("record").unwrap().make_record());
        let (text, expected) = (vector.get("path").to_text(), spelt(vector.get("expected").clone()));
        let found = RecordPath::new(&text).and_then(|path| path.values(&input)).map(spelt);
        let is_right = found.as_ref().is_ok_and(|found| meaning(found) == meaning(&expected));
        (!is_right).then(|| format!("{text}: {found:?}, not {expected}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
    assert!(lines.lines().count() > 400);
}

#[test]
fn selects_what_the_corpus_leaves_out() {
    let input = record(r#"{"a":{"k":1.5},"on":true,"l":[{"x":1},{"x":2}],"t":"2027-01-04 13:00 +0100","1st":7}"#);
    for (text, expected) in [
        ("/a['k', 'z']", "[1.5,null]"),
        ("/a/k[. > 1.25]", "[1.5]"),
        ("/1st[/on='true']", "[7]"),
        ("/l[*][./x!=1]/x", "[2]"),
        ("/l[-2..-1]/x", "[1,2]"),
        ("/l[-3]", "[]"),
        ("anchored(/l, /x)", "[1,2]"),
        ("count(//*)", "[8]"),
        ("fieldName(//x/../..)", r#"["root","root"]"#),
        ("format(toDate(/t, 'yyyy-MM-dd HH:mm Z'), 'HH:mm', 'UTC')", r#"["12:00"]"#),
        ("toString(base64Decode(base64Encode(toBytes('é', 'UTF-16LE'))), 'UTF-16LE')", r#"["é"]"#),
    ] {
        assert_eq!(spelt(path(text).values(&input).unwrap()), expected, "{text}");
    }
    assert!(matches!(path("/a/k").first(&input).unwrap(), Some(Cow::Borrowed(Value::Number(_)))));
}

#[test]
fn changes_fields_in_place() {
    let mut input = record(r#"{"l":[{"x":1},{"x":2},{"x":3}],"s":"text"}"#);
    assert_eq!(path("/l[*][./x > 1]/y").set(&mut input, true.into()).unwrap(), 2);
    path("/new/inner").set(&mut input, 5.into()).unwrap();
    assert!(path("/s/inner").set(&mut input, 5.into()).unwrap_err().to_string().contains("not a record"));
    assert_eq!(path("/l[0, 2, 0]").remove(&mut input).unwrap().map(spelt).unwrap(), r#"{"x":1}"#);
    assert!(path("//x").locate(&input).unwrap()[0].rename(&mut input, "z").unwrap());
    assert_eq!(spelt(input.clone()), r#"{"l":[{"z":2,"y":true}],"s":"text","new":{"inner":5}}"#);
    let inner = path("/new").values(&input).unwrap().remove(0);
    path("/").set(&mut input, inner).unwrap();
    assert_eq!(spelt(input), r#"{"inner":5}"#);
}

#[test]
fn a_relative_path_starts_at_a_selected_field() {
    let (input, relative) = (record(r#"{"id":9,"l":[{"a":1,"b":"x"}]}"#), path("concat(., ../b, /id)"));
    assert!(!relative.is_absolute() && path("/l[*][./a = 1]").is_absolute());
    path("/l[*]/a").locate(&input).unwrap()[0].visit(&input, |field| {
        let mut found = Vec::new();
        let collect = |it: Selected<'_>| {
            found.push(it.value().into_owned());
            Ok(())
        };
        relative.each_from(field, collect).unwrap();
        assert_eq!(found, ["1x9".into()]);
        let expression = weir_api::Expr::<String>::parse("${field.name} ${field.type} ${field.value}").unwrap();
        assert_eq!(expression.text(&field.variables(&NoAttributes)).unwrap(), "a INT 1");
        assert_eq!(field.ancestors().filter_map(Selected::record).count(), 2);
    });
}

#[test]
fn errors_name_the_cause() {
    let (deep, long) = ("trim(".repeat(10_000), "/a".repeat(10_000));
    for (text, cause) in [
        ("name", "starts with `/`"),
        ("/my field", "needs quotes, as in /'my field' (at character 5)"),
        ("/a[. = 'x]", "never closed (at character 8)"),
        ("/a[./b]", "a comparison"),
        ("touppercase(/a)", "did you mean `toUpperCase`?"),
        ("substring(/a, 1)", "takes 3 arguments, not 2"),
        ("hash(/a, 'ROT13')", "unknown digest"),
        ("divide(1, 0)", "divide: division by zero"),
        ("add('x', 1)", "`x` is not a number"),
        ("padLeft('', 99999999999)", "16 MiB"),
        (&deep, "nested more than 32"),
        (&long, "over 500 parts"),
    ] {
        let error = RecordPath::new(text).and_then(|path| path.values(&Record::default())).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn no_text_causes_a_panic() {
    let pieces =
        ["/", "//", "a", "é", "[", "]", "*", ".", "..", "-", "1", "'", "\\", ",", "=", "!=", "trim(", "not(", ")"];
    let (mut random, input) = (fastrand::Rng::with_seed(5), record(r#"{"a":[{"a":1,"é":[]},null]}"#));
    let mut compiled = 0;
    for _ in 0..20_000 {
        let text: String = (0..random.usize(1..7)).map(|_| random.choice(pieces).unwrap()).collect();
        let Ok(path) = RecordPath::new(&text) else { continue };
        compiled += 1;
        assert_eq!(path.first(&input).unwrap().map(Cow::into_owned), path.values(&input).unwrap().into_iter().next());
        path.remove(&mut input.clone()).unwrap();
    }
    assert!(compiled > 500);
}
