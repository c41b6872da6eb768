//! Processors that convert, change, split and merge records.

mod calculate_record_stats;
mod convert_record;
mod editor;
mod fork_record;
mod fragments;
mod infer_avro_schema;
mod merge_record;
mod partition_record;
mod remove_record_field;
mod rename_record_field;
mod sample_record;
mod split_record;
mod update_record;
mod validate_record;

pub use calculate_record_stats::CalculateRecordStats;
pub use convert_record::ConvertRecord;
pub use fork_record::ForkRecord;
pub use infer_avro_schema::InferAvroSchema;
pub use merge_record::MergeRecord;
pub use partition_record::PartitionRecord;
pub use remove_record_field::RemoveRecordField;
pub use rename_record_field::RenameRecordField;
pub use sample_record::SampleRecord;
pub use split_record::SplitRecord;
pub use update_record::UpdateRecord;
pub use validate_record::ValidateRecord;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    CalculateRecordStats::DESCRIPTOR,
    ConvertRecord::DESCRIPTOR,
    ForkRecord::DESCRIPTOR,
    InferAvroSchema::DESCRIPTOR,
    MergeRecord::DESCRIPTOR,
    PartitionRecord::DESCRIPTOR,
    RemoveRecordField::DESCRIPTOR,
    RenameRecordField::DESCRIPTOR,
    SampleRecord::DESCRIPTOR,
    SplitRecord::DESCRIPTOR,
    UpdateRecord::DESCRIPTOR,
    ValidateRecord::DESCRIPTOR,
];
