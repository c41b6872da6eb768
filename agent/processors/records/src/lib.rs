//! Processors that convert, change, split and merge records.

mod convert_record;
mod fragments;
mod merge_record;
mod sample_record;
mod split_record;
mod validate_record;

pub use convert_record::ConvertRecord;
pub use merge_record::MergeRecord;
pub use sample_record::SampleRecord;
pub use split_record::SplitRecord;
pub use validate_record::ValidateRecord;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    ConvertRecord::DESCRIPTOR,
    MergeRecord::DESCRIPTOR,
    SampleRecord::DESCRIPTOR,
    SplitRecord::DESCRIPTOR,
    ValidateRecord::DESCRIPTOR,
];
