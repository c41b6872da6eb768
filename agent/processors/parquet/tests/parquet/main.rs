mod put;
mod records;
#[path = "../../../avro/tests/avro/support.rs"]
mod support;

use weir_processors_parquet::{ParquetReader, ParquetRecordSetWriter};

use crate::support::Format;

const PARQUET_IN: Format<'_> = (ParquetReader::DESCRIPTOR, &[]);
const PARQUET_OUT: Format<'_> = (ParquetRecordSetWriter::DESCRIPTOR, &[]);
