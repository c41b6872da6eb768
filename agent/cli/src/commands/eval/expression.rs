//! Expression Language for `weir eval`.

use std::collections::BTreeMap;

use serde_json::Value;
use weir_expr::{Expression, Scope};

#[derive(serde::Deserialize)]
struct Line {
    expression: String,
    attributes: Option<BTreeMap<String, Value>>,
}

/// A missing attribute is not looked for in the environment, so the result is the same on every machine.
pub fn evaluate(text: &str, attributes: &BTreeMap<String, String>) -> Result<String, String> {
    let expression = Expression::parse(text, &Scope::default());
    expression.and_then(|it| Ok(it.evaluate(attributes)?.into_owned())).map_err(|error| error.to_string())
}

pub fn answer(line: &[u8]) -> Result<String, String> {
    let Line { expression, attributes } = serde_json::from_slice(line).map_err(|error| error.to_string())?;
    let attributes = attributes.into_iter().flatten().filter_map(|(name, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((name, text)),
        other => Some((name, other.to_string())),
    });
    Ok(Value::String(evaluate(&expression, &attributes.collect())?).to_string())
}
