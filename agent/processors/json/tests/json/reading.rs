use serde_json::{Value, json};

use crate::{Settings, outcome, rig};

const LENIENT: Settings<'_> = &[("Parsing Strategy", "Lenient")];
const AS_IT_CAME: Settings<'_> = &[("Suppress Null Values", "suppress-missing")];

fn read(settings: Settings<'_>, input: impl AsRef<[u8]>) -> Result<String, String> {
    outcome(rig(settings, AS_IT_CAME), input)
}

#[test]
fn every_layout_gives_the_same_records() {
    let (one, two) = (r#"{"a":994.40,"b":"é"}"#, r#"{"a":123456789012345678901234}"#);
    let utf16 = format!("\u{feff}{one}\r\n{two}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("[{one},{two}]"),
        format!("{one}{two}"),
        format!("\u{feff}\r\n{one}\r\n\r\n\u{feff}{two}\r\n"),
        format!("[[{one}],null,[]] [ {two} ]"),
    ];
    for input in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(read(&[], input), Ok(format!("[{one},{two}]")));
    }
    assert_eq!(read(&[], "").unwrap(), "[]");
}

#[test]
fn bad_input_is_named() {
    let (deep, long) = (format!("{{\"a\":{}", "[".repeat(100_000)), format!("{{\"a\":\"{}\"}}", "x".repeat(17 << 20)));
    for (input, cause) in [
        (&b"{}\n{\"a\":1,}"[..], "record 2: line 2, column 8: invalid JSON: a trailing comma"),
        (b"[{},]", "a trailing comma"),
        (b"// note\n{}", "a comment"),
        (b"[{}", "ends too early"),
        (b"[{} {}]", "expected `,` or a closing bracket, not '{'"),
        (b"[1,2]", "a record must be a JSON object"),
        (b"{}\n{\"a\":\"\xE9\"}", "record 2: line 2, column 7: the text is not UTF-8"),
        (b"{\0}\0", "UTF-16"),
        (deep.as_bytes(), "nested more than 256"),
        (&deep.as_bytes()[5..], "nested more than 256"),
        (long.as_bytes(), "larger than 16 MiB"),
    ] {
        let error = read(&[], input).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(read(&[("Max String Length", "2 B")], r#"{"a":"abc"}"#).unwrap_err().contains("Max String Length"));
}

#[test]
fn lenient_parsing_mends_what_people_write() {
    let input = "# title\n[{a: +007, /* b */ 'b': 'it\\'s \"x\"\t//', c: [1.,,-0.5,], // end\n},]";
    assert_eq!(read(LENIENT, input).unwrap(), r#"[{"a":7,"b":"it's \"x\"\t//","c":[1.0,null,-0.5]}]"#);
    assert!(read(&[("Allow Comments", "true")], "{} /* open {}").is_err());
}

#[test]
fn records_may_lie_in_a_nested_field() {
    let nested = [("starting-field-strategy", "NESTED_FIELD"), ("starting-field-name", "rows")];
    let input = r#"{"n":2,"page":{"rows":[{"a":1},{"a":2}],"next":{"b":0}}} {"rows":{"a":3}} {"rows":null}"#;
    assert_eq!(read(&nested, input).unwrap(), r#"[{"a":1},{"a":2},{"a":3}]"#);
    assert!(read(&nested[1..], r#"{"error":"busy"}"#).unwrap_err().contains("no field `rows`"));
    let row = json!({ "type": "record", "name": "row", "fields": [{ "name": "a", "type": "string" }] });
    let rows = json!({ "name": "rows", "type": { "type": "array", "items": row } });
    let whole = json!({ "type": "record", "name": "page", "fields": [rows] }).to_string();
    let typed = [nested[1], ("Schema Text", &whole), ("Schema Application Strategy", "WHOLE_JSON")];
    assert_eq!(read(&typed, r#"{"rows":[{"a":1}]}"#).unwrap(), r#"[{"a":"1"}]"#);
}

#[test]
fn tokens_may_straddle_the_window_anywhere() {
    let record = r#"{"é":[-12.5e3,true,null,"\ud83d\ude00€"]}"#;
    let document = format!(r#"{{"skipped":123456,"rows":[{record},{record}]}}"#);
    let written = r#"{"é":[-12.5e3,true,null,"😀€"]}"#;
    for settings in [&[][..], LENIENT] {
        let start = rig(&[settings, &[("Starting Field Name", "rows")]].concat(), &[]);
        let cuts = 1..document.len();
        let out = cuts.clone().fold(start, |rig, cut| rig.input(" ".repeat(64 * 1024 - cut) + &document)).run();
        assert_eq!(out.texts("success"), vec![format!("[{written},{written}]"); cuts.len()]);
    }
}

#[test]
fn large_content_passes_unchanged() {
    let mut random = fastrand::Rng::with_seed(2);
    let record = |id| {
        let length = if random.u8(..100) == 0 { 100_000 } else { random.usize(..200) };
        json!({ "id": id, "list": vec![0.5; random.usize(..4)], "text": "é\n".repeat(length / 3) })
    };
    let input = Value::from_iter((0..1000).map(record)).to_string();
    assert!(input.len() > weir_api::LARGE_CONTENT && read(&[], &input).unwrap() == input);
}

#[test]
fn the_samples_keep_their_values() {
    fn flatten(value: Value) -> Vec<Value> {
        if let Value::Array(elements) = value { elements.into_iter().flat_map(flatten).collect() } else { vec![value] }
    }
    let records = |text: &str| -> Vec<Value> {
        serde_json::Deserializer::from_str(text).into_iter().flat_map(|value| flatten(value.unwrap())).collect()
    };
    let Some(samples) = weir_testkit::corpus("records/json") else { return };
    for path in samples.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&path).unwrap();
        match path.extension().unwrap().to_str() {
            Some("json") => assert_eq!(records(&read(&[], &text).unwrap()), records(&text), "{path:?}"),
            Some("jsonc") => assert!(read(&[], &text).is_err() && records(&read(LENIENT, &text).unwrap()).len() == 2),
            _ => assert!(!weir_record::Schema::from_avro(&text).unwrap().fields().is_empty()),
        }
    }
}
