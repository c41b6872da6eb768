//! What a server asks of an agent, and how the agent answers.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Description, Directions, Health, Sample};

/// The reply to a heartbeat. An empty body means the same as the default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reply {
    #[serde(alias = "requested_operations", deserialize_with = "or_none", skip_serializing_if = "Vec::is_empty")]
    pub requested_operations: Vec<Operation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weir: Option<Directions>,
}

/// Java servers write `null` for an empty list.
fn or_none<'de, D: serde::Deserializer<'de>>(list: D) -> Result<Vec<Operation>, D::Error> {
    Option::deserialize(list).map(Option::unwrap_or_default)
}

/// It is read in any spelling of either dialect, and written in one that both of MiNiFi's agents read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Map<String, Value>")]
pub struct Operation {
    pub identifier: String,
    /// The verb, in upper case.
    pub operation: String,
    /// In any case: it can be the name of a component.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub operand: String,
    pub args: Map<String, Value>,
}

impl From<Map<String, Value>> for Operation {
    fn from(mut members: Map<String, Value>) -> Self {
        let mut first = |keys: &[&str]| keys.iter().find_map(|key| members.remove(*key).filter(|it| !it.is_null()));
        let mut text = |keys: &[&str]| first(keys).as_ref().and_then(scalar).unwrap_or_default();
        Self {
            identifier: text(&["operationid", "operationId", "identifier"]),
            operation: text(&["operation"]).to_ascii_uppercase(),
            operand: text(&["name", "operand"]),
            args: match first(&["content", "args"]) {
                Some(Value::Object(args)) => args,
                _ => Map::new(),
            },
        }
    }
}

/// The text of a string, a number or a boolean. Servers send any of them for the same argument.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

impl Operation {
    pub fn new(identifier: &str, verb: &str, operand: &str) -> Self {
        let operation = verb.to_ascii_uppercase();
        Self { identifier: identifier.to_owned(), operation, operand: operand.to_owned(), args: Map::new() }
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.args.insert(name.to_owned(), value.into());
        self
    }

    /// An argument that is given and not empty.
    pub fn text(&self, name: &str) -> Option<String> {
        self.args.get(name).and_then(scalar).filter(|text| !text.is_empty())
    }

    pub fn flag(&self, name: &str) -> bool {
        self.text(name).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// Whether an enrolled device runs it only inside a signed [`Order`](crate::Order).
    pub fn needs_signature(&self) -> bool {
        !matches!(&*self.operation, "DESCRIBE" | "TRANSFER") || self.operand.eq_ignore_ascii_case("tap")
    }
}

/// An entry of `resourceList`, in `SYNC resource`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Resource {
    pub resource_id: String,
    pub resource_name: String,
    /// `ASSET` or `EXTENSION`.
    pub resource_type: Option<String>,
    pub resource_path: Option<String>,
    pub url: String,
    pub digest: Option<String>,
    pub hash_type: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Acknowledgement {
    /// `acknowledge`, in the C++ dialect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// The operation's id once more, in the C++ dialect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identifier: Option<String>,
    pub operation_id: String,
    pub operation_state: OperationState,
    #[serde(flatten)]
    pub description: Description,
    /// Answers `DESCRIBE status`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    /// Answers `DESCRIBE tap`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub samples: Option<Vec<Sample>>,
    /// What other descriptions bring, such as `configuration_options`.
    #[serde(flatten)]
    pub results: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OperationState {
    pub state: Applied,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Applied {
    #[serde(rename = "FULLY_APPLIED")]
    Fully,
    #[serde(rename = "PARTIALLY_APPLIED")]
    Partially,
    #[serde(rename = "NO_OPERATION")]
    NothingToDo,
    #[serde(rename = "OPERATION_NOT_UNDERSTOOD")]
    NotUnderstood,
    #[default]
    #[serde(rename = "NOT_APPLIED", other)]
    Not,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_dialects_spell_the_same_operation() {
        let expected = Operation::new("42", "UPDATE", "configuration").with("persist", "true");
        for text in [
            r#"{"requestedOperations": [{"identifier": "42", "operation": "UPDATE", "operand": "configuration",
                "args": {"persist": "true"}, "dependencies": null}]}"#,
            r#"{"requested_operations": [{"operationid": 42, "identifier": "other", "operation": "update",
                "name": "configuration", "content": {"persist": "true"}}]}"#,
        ] {
            let reply: Reply = serde_json::from_str(text).unwrap();
            assert_eq!(reply.requested_operations, std::slice::from_ref(&expected));
        }
        let empty: Reply = serde_json::from_str(r#"{"requestedOperations": null}"#).unwrap();
        assert!(empty.requested_operations.is_empty());
    }
}
