//! The Avro reader and writer, and SplitAvro.
//!
//! Values go straight between bytes and a reused record, guided by the schema that `weir-record` has parsed anyway.
//! `apache-avro` builds a tree with owned field names for each record, and it and `serde_avro_fast` would each add a
//! second schema parser, with rules of its own for choosing a union's branch.

mod codec;
mod datums;
mod decode;
mod encode;
mod reader;
mod split_avro;
mod writer;

pub use codec::Codec;
pub use reader::AvroReader;
pub use split_avro::SplitAvro;
pub use writer::{AvroRecordSetWriter, file_writer};

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[AvroReader::DESCRIPTOR, AvroRecordSetWriter::DESCRIPTOR, SplitAvro::DESCRIPTOR];
