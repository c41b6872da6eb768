//! The Parquet reader and writer, and PutParquet.
//!
//! The `parquet` crate does pages, encodings and the footer. Rows are put together from its columns here, into a reused
//! record, since its own row reader allocates for each value and Arrow is too large.

mod put_parquet;
mod read;
mod write;

pub use put_parquet::PutParquet;
pub use read::ParquetReader;
pub use write::ParquetRecordSetWriter;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[ParquetReader::DESCRIPTOR, ParquetRecordSetWriter::DESCRIPTOR, PutParquet::DESCRIPTOR];

/// The key in the footer under which NiFi's library keeps the Avro schema.
const AVRO_SCHEMA: &str = "parquet.avro.schema";
/// The Julian day of 1 January 1970. An INT96 timestamp counts such days, and nanoseconds.
const JULIAN_EPOCH: i64 = 2_440_588;
const SECONDS_PER_DAY: i64 = 86_400;
const MAX_DEPTH: usize = 100;
