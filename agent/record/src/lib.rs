//! Records: what readers make, writers take and record processors change. `docs/writing-a-record-processor.md` is
//! the guide.
//!
//! A [`Record`] is a [`Schema`] and one [`Value`] for each of its fields. Readers overwrite the same record again and
//! again, so a steady stream allocates nothing. Values may be changed freely: the schema says what is expected, and
//! is widened when a [`RecordSet`] needs one that describes what is there.

mod access;
mod arrange;
pub mod avro;
mod conform;
mod formats;
mod infer;
pub mod json;
pub mod lenient;
mod lookup;
pub mod path;
mod reader;
mod recoder;
mod record;
mod registry;
mod scalar;
mod schema;
mod shapes;
mod spill;
pub mod table;
#[cfg(test)]
mod tests;
mod text;
mod value;
mod writer;

pub use access::{By, GivenSchema, ReadStrategy, SchemaSource, WriteSchema};
pub use conform::{Conformer, Mode};
pub use formats::{DatePattern, Formats};
pub use infer::infer_from_text;
pub use lookup::{Entries, Lookup, LookupService};
pub use path::RecordPath;
pub use reader::{Decoder, Reader, ReaderService, RecordReader, Records, Schemas, Typed};
pub use recoder::{Joined, Joining, OptionalRecordIo, Recoder};
pub use record::Record;
pub use registry::{ConfluentEncoding, RemoteRegistry, SchemaRegistry};
pub use schema::{Field, MAX_FIELDS, Schema, Type};
pub use shapes::Filler;
pub use spill::{Sorted, Sorter};
pub use text::{TextInput, append_encoded};
pub use value::{Text, Value};
pub use writer::{Encoder, Layout, RecordIo, RecordSet, RecordWriter, Writer, WriterService};

/// The most bytes that one record may take in any format. Readers refuse a larger one before it is whole in memory.
pub const MAX_RECORD_SIZE: usize = 16 * 1024 * 1024;
