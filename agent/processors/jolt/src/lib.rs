//! The Jolt language, and the processors that reshape JSON and records with it.

mod language;
mod specification;
mod transform_json;
mod transform_record;

pub use language::{Jolt, Operation};
pub use transform_json::JoltTransformJson;
pub use transform_record::JoltTransformRecord;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[JoltTransformJson::DESCRIPTOR, JoltTransformRecord::DESCRIPTOR];
