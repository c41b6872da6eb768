//! Processors that convert, change and split records.

mod convert_record;

pub use convert_record::ConvertRecord;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[ConvertRecord::DESCRIPTOR];
