//! Validation by JSON Schema.

mod validate_json;

pub use validate_json::ValidateJson;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[ValidateJson::DESCRIPTOR];
