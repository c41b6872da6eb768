use super::*;

const SAMPLE: &str =
    r#"{"z":994.44,"a":[1.0,-0,1E+5,12345678901234567890123],"s":"é\n\"\u0001","n":{"t":true,"x":null}}"#;

#[test]
fn order_and_spelling_survive() {
    assert_eq!(Json::parse(SAMPLE).unwrap().to_string(), SAMPLE);
    assert_eq!(Json::parse(r#" "\ud83d\ude00\ud83d\u0041\/" "#), Ok(Json::String("😀\u{fffd}A/".into())));
}

#[test]
fn the_last_of_a_repeated_member_counts() {
    let members: Vec<String> = (0..100).map(|index| format!("\"{}\":{index}", index % 50)).collect();
    let text = format!("{{{}}}", members.join(","));
    let values: Vec<String> = Json::parse(&text).unwrap().children().map(Json::to_string).collect();
    assert_eq!(values, (50..100).map(|value| value.to_string()).collect::<Vec<_>>());
}

#[test]
fn pretty_text_has_jacksons_layout() {
    let mut out = Vec::new();
    Json::parse(r#"{"a":[1,{"b":{}}],"c":[]}"#).unwrap().write_pretty(&mut out);
    assert_eq!(str::from_utf8(&out), Ok("{\n  \"a\" : [ 1, {\n    \"b\" : { }\n  } ],\n  \"c\" : [ ]\n}"));
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(Json::parse(&nested(MAX_DEPTH)).is_ok());
    assert!(validate(&nested(100_000)).unwrap_err().to_string().contains("nested"));
}

#[test]
fn damaged_documents_are_judged_as_serde_json_judges_them() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..5000 {
        let mut letters: Vec<char> = SAMPLE.chars().collect();
        let at = random.usize(..letters.len());
        let stray = random.choice("{}[]\",:\\0.- \né".chars().collect::<Vec<_>>());
        letters.splice(at..at + random.usize(..2), stray.filter(|_| random.bool()));
        let text: String = letters.into_iter().collect();
        let expected = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
        assert_eq!((validate(&text).is_ok(), Json::parse(&text).is_ok()), (expected, expected), "{text}");
    }
}

#[test]
fn any_string_is_written_as_valid_json() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..2000 {
        let text: String = (0..random.usize(..40)).map(|_| random.char('\0'..'\u{180}')).collect();
        let mut out = Vec::new();
        write_string(&mut out, &text);
        assert_eq!(serde_json::from_slice::<String>(&out).unwrap(), text);
    }
}

#[test]
fn a_picker_finds_places_in_one_pass() {
    let name = |name: &str| Key::Name(name.into());
    let (mut picker, mut found) = (Picker::default(), Vec::new());
    let places = [vec![name("a"), Key::Index(1)], vec![name("a")], vec![name("b"), name("c")], vec![name("a")]];
    let results = places.map(|keys| picker.add(keys));
    let text = r#"{"b": {"c": 1}, "a": [0, "x" ], "b": 2}"#;
    picker.pick(text, &mut found).unwrap();
    let picked = results.map(|result| found[result].clone().map(|range| &text[range]));
    assert_eq!(picked, [Some(r#""x""#), Some(r#"[0, "x" ]"#), None, Some(r#"[0, "x" ]"#)]);
    assert!(picker.pick(r#"{"a": [0, 1], oops}"#, &mut found).is_err());
}
