//! Readers and writers of JSON records, processors that split and flatten JSON, and the services that serve every format.

mod avro_schema_registry;
mod choosers;
mod compression;
mod flatten_json;
mod objects;
mod path_reader;
mod split_json;
mod tree_reader;
mod window;
mod writer;

pub use avro_schema_registry::AvroSchemaRegistry;
pub use choosers::{ReaderLookup, RecordSetWriterLookup};
pub use flatten_json::FlattenJson;
pub use path_reader::JsonPathReader;
pub use split_json::SplitJson;
pub use tree_reader::JsonTreeReader;
pub use writer::{JsonLinesWriter, JsonRecordSetWriter};

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    AvroSchemaRegistry::DESCRIPTOR,
    FlattenJson::DESCRIPTOR,
    JsonLinesWriter::DESCRIPTOR,
    JsonPathReader::DESCRIPTOR,
    JsonRecordSetWriter::DESCRIPTOR,
    JsonTreeReader::DESCRIPTOR,
    ReaderLookup::DESCRIPTOR,
    RecordSetWriterLookup::DESCRIPTOR,
    SplitJson::DESCRIPTOR,
];
