mod files;
mod records;
mod support;

use weir_processors_avro::{AvroReader, AvroRecordSetWriter};

use crate::support::Format;

const AVRO_IN: Format<'_> = (AvroReader::DESCRIPTOR, &[]);
const AVRO_OUT: Format<'_> = (AvroRecordSetWriter::DESCRIPTOR, &[]);
