//! NiFi's own examples, which are kept outside the repository.

use std::collections::BTreeMap;

use weir_expr::{Expression, Scope};

#[derive(serde::Deserialize)]
struct Vector {
    expression: String,
    attributes: BTreeMap<String, String>,
    /// Absent where parsing or evaluation must fail.
    expected: Option<String>,
}

#[test]
fn every_vector_passes() {
    let Some(path) = weir_testkit::corpus("expression-language.jsonl") else { return };
    let lines = std::fs::read_to_string(path).unwrap();
    let mut failures = Vec::new();
    for line in lines.lines() {
        let Vector { expression, attributes, expected } = serde_json::from_str(line).unwrap();
        let parsed = Expression::parse(&expression, &Scope::default());
        let result = parsed.and_then(|parsed| Ok(parsed.evaluate(&attributes)?.into_owned()));
        if result.as_ref().ok() != expected.as_ref() {
            failures.push(format!("{expression} gave {result:?}, not {expected:?}"));
        }
    }
    assert!(!lines.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}
