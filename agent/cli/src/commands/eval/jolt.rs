//! Jolt for `weir eval`.

use jolt::{Jolt, Operation};
use weir_api::{Error, Result};
use weir_expr::json::Json;

#[derive(clap::Args)]
pub struct Options {
    /// A Jolt operation, such as shift or chain. With it, EXPRESSION is a Jolt specification
    #[arg(long, value_name = "OPERATION", requires_all = ["expression", "input"], conflicts_with_all = ["attributes", "record"])]
    jolt: Option<String>,
    /// The document for --jolt
    #[arg(long, value_name = "JSON", requires = "jolt")]
    input: Option<String>,
}

impl Options {
    /// `None` unless Jolt was asked for.
    pub fn evaluate(&self, spec: &str) -> Option<Result<String, String>> {
        let (operation, input) = self.jolt.as_ref().zip(self.input.as_ref())?;
        let transform = || -> Result<String> {
            let jolt = Jolt::parse(Operation::named(operation)?, spec).map_err(|it| it.context("the specification"))?;
            Ok(jolt.apply(Json::parse(input)?)?.to_string())
        };
        Some(transform().map_err(|error| error.to_string()))
    }
}

pub fn answer(line: &[u8]) -> Result<String, String> {
    let transform = || -> Result<String> {
        let line = Json::parse(str::from_utf8(line).map_err(Error::invalid)?)?;
        let [operation, spec, input] = ["operation", "spec", "input"].map(|key| line.get(key).unwrap_or(&Json::Null));
        Ok(Jolt::new(Operation::named(&operation.to_text())?, spec)?.apply(input.clone())?.to_string())
    };
    transform().map_err(|error| error.to_string())
}
