//! Readers and writers of JSON records, and the services that serve every format.

mod avro_schema_registry;
mod compression;
mod lenient;
mod objects;
mod tree_reader;
mod window;
mod writer;

pub use avro_schema_registry::AvroSchemaRegistry;
pub use tree_reader::JsonTreeReader;
pub use writer::{JsonLinesWriter, JsonRecordSetWriter};

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    AvroSchemaRegistry::DESCRIPTOR,
    JsonLinesWriter::DESCRIPTOR,
    JsonRecordSetWriter::DESCRIPTOR,
    JsonTreeReader::DESCRIPTOR,
];
