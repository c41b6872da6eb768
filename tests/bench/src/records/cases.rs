//! The table of cases. Processors and services are written as in a flow, and `"@name"` stands for a definition.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub type Attributes = BTreeMap<String, String>;

#[derive(Deserialize)]
pub struct Table {
    pub inputs: HashMap<String, Source>,
    pub cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Source {
    Generated { generator: String, records: Option<usize> },
    Converted { from: String, by: Step },
}

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    pub input: String,
    /// Set on every item.
    #[serde(default)]
    pub attributes: Attributes,
    #[serde(flatten)]
    pub measured: Step,
    /// Turns the output into lines that can be compared. It is not timed.
    pub then: Option<Step>,
    /// `small` or `large`, if the other makes no sense.
    pub only: Option<String>,
    /// The release to compare with. Null where no jar is to be had.
    #[serde(default = "usual_release")]
    pub nifi: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Step {
    pub processor: Value,
    #[serde(default = "usual_output")]
    pub output: String,
}

fn usual_release() -> Option<String> {
    Some("2.6.0".to_owned())
}

fn usual_output() -> String {
    "success".to_owned()
}

impl Table {
    /// `variables` are names such as `$DIR`, and their values.
    pub fn load(variables: &[(&str, &str)]) -> Self {
        let text = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/records/cases.json"));
        let text = text.expect("the table is readable");
        let text = variables.iter().fold(text, |text, (name, value)| text.replace(name, value));
        let mut table: Value = serde_json::from_str(&text).expect("the table is JSON");
        let definitions = table["definitions"].take();
        expand(&mut table, &definitions);
        serde_json::from_value(table).expect("the table is well formed")
    }
}

/// Also turns a schema or a specification, which is written as JSON, into the text that its property takes.
fn expand(value: &mut Value, definitions: &Value) {
    match value {
        Value::String(text) if text.starts_with('@') => {
            if let Some(definition) = definitions.get(&text[1..]) {
                *value = definition.clone();
                expand(value, definitions);
            }
        }
        Value::Array(values) => values.iter_mut().for_each(|value| expand(value, definitions)),
        Value::Object(members) => {
            for (name, member) in members {
                expand(member, definitions);
                if name == "schema_text" || name == "jolt_specification" {
                    *member = member.to_string().into();
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_case_has_its_input_and_its_definitions() {
        let table = Table::load(&[]);
        for case in &table.cases {
            assert!(table.inputs.contains_key(&case.input), "{}", case.name);
            assert!(!case.measured.processor.to_string().contains(":\"@"), "{}", case.name);
        }
    }
}
