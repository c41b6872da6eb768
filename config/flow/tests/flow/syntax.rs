//! YAML itself, and the limits on files.

use std::fs;

use weir_flow::read_text;

use crate::{properties, read, refused, valid};

#[test]
fn scalars_stay_as_written() {
    let flow = valid("processors:\n  a: { type: T, mode: 0644, n: 1.10, on: yes, none: ~, empty: '', \"blank\" : }");
    assert_eq!(properties(&flow), [("mode", "0644"), ("n", "1.10"), ("on", "yes"), ("empty", "")]);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let flow = valid("\u{feff}---\r\nprocessors:\r\n  a:\r\n    é:\r\n    type: T\r\n    x: y\r\n");
    assert_eq!(properties(&flow), [("x", "y")]);
    assert_eq!(flow.processors[0].component.properties[0].line, 6);
}

#[test]
fn merged_keys_yield_to_a_mapping_s_own() {
    let flow = valid("services:\n  s: &base { type: T, x: 1, y: 2 }\nprocessors:\n  a: { <<: *base, y: 3 }");
    assert_eq!(properties(&flow), [("y", "3"), ("x", "1")]);
}

#[test]
fn what_yaml_would_silently_change_is_refused() {
    for (value, advice) in [
        ("x: #{name}", "put the value in quotes"),
        ("x: a #{name}", "put the value in quotes"),
        ("x: !tag a", "tags are not read"),
        ("x: { list: a,b }", "quote a value that has a comma"),
        ("type: U", "given twice, first on line 3"),
        ("x:\u{a0}y", "no-break space"),
    ] {
        refused(&format!("processors:\n  a:\n    type: T\n    {value}\n"), 4, advice);
    }
    refused("processors: { a: { type: T } }\n---\nprocessors: { b: { type: T } }", 3, "second YAML document");
    refused("```yaml\nprocessors: { a: { type: T } }\n```", 1, "Markdown fence");
}

#[test]
fn a_repeated_key_with_the_same_value_is_only_a_warning() {
    assert_eq!(properties(&valid("processors:\n  a: { type: T, x: 1, x: 1 }")), [("x", "1")]);
}

#[test]
fn nesting_is_limited() {
    refused(&format!("name: {}{}", "[".repeat(100), "]".repeat(100)), 1, "nested more than 64");
    refused(&"- ".repeat(100_000), 1, "nested more than 64");
    refused("name: &a [*a]", 1, "cannot contain itself");
}

#[test]
fn the_expansion_of_aliases_is_limited() {
    let levels = (1..12).map(|level| format!("&a{level} [{}]", format!("*a{}, ", level - 1).repeat(10)));
    refused(&format!("name: [&a0 x, {}]", levels.collect::<Vec<_>>().join(", ")), 1, "expand to over 64 MiB");
}

#[test]
fn the_expansion_of_parameters_is_limited() {
    let (value, uses) = ("x".repeat(1 << 16), "#{p}".repeat(200));
    refused(&format!("parameters: {{ p: {value} }}\nprocessors: {{ a: {{ type: T, x: '{uses}' }} }}"), 2, "over 8 MiB");
}

#[test]
fn a_file_that_is_no_flow_is_refused_with_the_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (bytes, cause) in [
        (&vec![b' '; (16 << 20) + 1][..], "over the limit of 16 MiB"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"name: a\nx: \xe9", "not UTF-8 text, from line 2"),
    ] {
        fs::write(&file, bytes).unwrap();
        assert!(read_text(file.path()).unwrap_err().contains(cause), "{cause}");
    }
    assert!(read("# nothing\n").1[0].message.contains("no processors"));
}

#[test]
fn a_damaged_flow_gives_a_model_or_a_finding_inside_the_file() {
    let samples =
        [include_str!("../../../examples/mqtt-to-http.yml"), include_str!("../../../examples/minifi-config.yml")];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..1000 {
        let mut characters: Vec<_> = samples[round % 2].chars().collect();
        for _ in 0..random.usize(1..6) {
            let at = random.usize(..characters.len());
            characters[at] = random.choice("{}[]:,#&*!'\"\n -é".chars().collect::<Vec<_>>()).unwrap();
        }
        let text: String = characters.into_iter().collect();
        let (flow, findings) = read(&text);
        assert!(flow.is_some() || !findings.is_empty(), "{text}");
        assert!(findings.iter().filter_map(|it| it.line).all(|line| line <= text.lines().count()), "{text}");
    }
}
