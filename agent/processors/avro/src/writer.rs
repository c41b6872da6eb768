use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::avro::AvroSchema;
use weir_record::avro::container::{Header, MIME_TYPE};
use weir_record::{Encoder, Formats, Record, Schema, WriteSchema, WriterService};

use crate::codec::{Blocks, Codec};
use crate::encode::Pen;

/// Writes an Avro file, or bare records end to end if `Schema Write Strategy` does not embed the schema.
///
/// Records that came with an Avro schema keep it. For others one is made, in which a name that Avro forbids gets
/// underscores. A decimal is rounded half up to its scale. A value that its type cannot hold, or a null where the
/// schema has none and no default, is an error. It is tested against Apache Avro's Java library.
#[derive(Service)]
#[service(short = "avro")]
#[inert("Cache Size", "each schema is compiled once")]
#[inert("Encoder Pool Size", "encoders are always reused")]
pub struct AvroRecordSetWriter {
    #[property(flatten)]
    schema: WriteSchema,
    /// How the blocks of a file are compressed.
    #[property(default = "NONE")]
    compression_format: Codec,
}

impl Provide for AvroRecordSetWriter {
    type Service = WriterService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<WriterService> {
        let (codec, is_embedded) = (self.compression_format, self.schema.is_embedded());
        if codec != Codec::Null && !is_embedded {
            return Err(Error::property("Compression Format", "only a file with an embedded schema can be compressed"));
        }
        self.schema.service(setup, Formats::default(), move || Writing::new(codec, is_embedded))
    }
}

/// Writes Avro files, for a processor that has no Record Writer.
pub fn file_writer(codec: Codec) -> WriterService {
    WriterService::inheriting(move || Writing::new(codec, true))
}

struct Writing {
    codec: Codec,
    /// Absent for bare records.
    blocks: Option<Blocks>,
    stored: Option<Arc<AvroSchema>>,
    scratch: Vec<u8>,
}

impl Writing {
    fn new(codec: Codec, is_embedded: bool) -> Self {
        Self { codec, blocks: is_embedded.then(Blocks::default), stored: None, scratch: Vec::new() }
    }
}

impl Encoder for Writing {
    const NEEDS_SCHEMA: bool = true;
    const CAN_EMBED_SCHEMA: bool = true;

    fn mime_type(&self) -> &str {
        MIME_TYPE
    }

    fn begin(&mut self, schema: &Arc<Schema>, _: &dyn Subject, out: &mut Vec<u8>) -> Result<()> {
        let stored = self.stored.insert(Arc::clone(schema.stored()?));
        let Some(blocks) = &mut self.blocks else { return Ok(()) };
        // This copy has the text ready.
        let text = stored.records()?.to_avro().into_owned();
        blocks.begin(Header::new(text, self.codec.name_in_header()), out)
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        let schema = self.stored.as_ref().expect("a set begins before its records");
        let mut encode = |out: &mut Vec<u8>| Pen { schema, scratch: &mut self.scratch, out }.root(record);
        match &mut self.blocks {
            Some(blocks) => blocks.add(out, encode),
            None => encode(out),
        }
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.blocks.as_mut().map_or(Ok(()), |blocks| blocks.flush(out))
    }
}
