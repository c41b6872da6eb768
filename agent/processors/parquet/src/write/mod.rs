mod column;
mod layout;

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::file::writer::SerializedFileWriter;
use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Encoder, Formats, Record, Schema, WriteSchema, WriterService};

use self::layout::Table;

const CANNOT_WRITE: &str = "cannot write Parquet";

/// Writes a Parquet file, laid out as NiFi's is and with the Avro schema in its footer.
///
/// Names, decimals and values that do not fit are treated as by `AvroRecordSetWriter`. A choice of types becomes a
/// group of `member0`, `member1` and so on. Parquet cannot hold a record without fields or a type that contains
/// itself. It is tested against Apache Parquet's Java library.
#[derive(Service)]
#[service(short = "parquet")]
#[inert("Cache Size", "each schema is compiled once")]
pub struct ParquetRecordSetWriter {
    #[property(flatten)]
    schema: WriteSchema,
    #[property(flatten)]
    options: Options,
    /// Fields to store as INT96, for old versions of Hive and Impala: timestamps, or 12 fixed bytes. Dots join the
    /// names of nested fields.
    #[property(name = "INT96 Fields")]
    int96_fields: Option<Vec<String>>,
}

#[derive(Clone, Properties)]
#[inert("Max Padding Size", "it applies only to HDFS")]
#[inert("Enable Validation", "records are always checked")]
#[inert("Avro Add List Element Records", "it applies only to reading")]
pub struct Options {
    /// How pages are compressed.
    #[property(default = "UNCOMPRESSED")]
    compression_type: Codec,
    /// A row group ends when its values have this size, before encoding. It is in memory until then.
    #[property(default = "4 MB")]
    row_group_size: Expr<Size>,
    /// A page ends at about this size.
    #[property(default = "1 MB")]
    page_size: Expr<Size>,
    /// Past this size a column's dictionary takes no more values.
    #[property(default = "1 MB")]
    dictionary_page_size: Expr<Size>,
    /// Whether to store each distinct value of a column once.
    #[property(default = "true")]
    enable_dictionary_encoding: bool,
    /// The generation of pages and encodings.
    #[property(default = "PARQUET_1_0")]
    writer_version: Version,
    /// Whether lists have the two levels of early Parquet, which cannot hold a null, rather than the standard three.
    #[property(name = "Avro Write Old List Structure", default = "true", native_default = "false")]
    has_old_lists: bool,
}

#[derive(Choice, Clone, Copy)]
enum Codec {
    /// None.
    #[choice(name = "UNCOMPRESSED", alias = "NONE")]
    Uncompressed,
    /// Snappy.
    #[choice(name = "SNAPPY")]
    Snappy,
    /// gzip.
    #[choice(name = "GZIP")]
    Gzip,
    /// Zstandard.
    #[choice(name = "ZSTD")]
    Zstd,
    /// LZ4 in Hadoop's frames.
    #[choice(name = "LZ4")]
    Lz4,
    /// LZ4.
    #[choice(name = "LZ4_RAW")]
    Lz4Raw,
    /// Not supported.
    #[choice(name = "LZO")]
    Lzo,
    /// Not supported.
    #[choice(name = "BROTLI")]
    Brotli,
}

#[derive(Choice, Clone, Copy)]
enum Version {
    /// What every reader knows.
    #[choice(name = "PARQUET_1_0")]
    One,
    /// Pages of version 2, and delta encodings.
    #[choice(name = "PARQUET_2_0")]
    Two,
}

impl Options {
    pub fn encoders(self, int96_fields: Vec<String>) -> Result<impl Fn() -> Writing + Send + Sync + 'static> {
        let unsupported = |name| Err(Error::property("Compression Type", format!("`{name}` is not supported")));
        let compression = match self.compression_type {
            Codec::Uncompressed => Compression::UNCOMPRESSED,
            Codec::Snappy => Compression::SNAPPY,
            Codec::Gzip => Compression::GZIP(Default::default()),
            Codec::Zstd => Compression::ZSTD(Default::default()),
            Codec::Lz4 => Compression::LZ4,
            Codec::Lz4Raw => Compression::LZ4_RAW,
            Codec::Lzo => return unsupported("LZO"),
            Codec::Brotli => return unsupported("BROTLI"),
        };
        let settings = Arc::new(Settings { options: self, compression, int96_fields });
        Ok(move || Writing { settings: Arc::clone(&settings), file: None })
    }
}

impl Provide for ParquetRecordSetWriter {
    type Service = WriterService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<WriterService> {
        self.schema.service(setup, Formats::default(), self.options.encoders(self.int96_fields.unwrap_or_default())?)
    }
}

struct Settings {
    options: Options,
    compression: Compression,
    int96_fields: Vec<String>,
}

pub struct Writing {
    settings: Arc<Settings>,
    file: Option<File>,
}

struct File {
    writer: SerializedFileWriter<Vec<u8>>,
    table: Table,
    row_group_size: usize,
}

impl File {
    fn end_row_group(&mut self, out: &mut Vec<u8>) -> parquet::errors::Result<()> {
        if self.table.rows > 0 {
            let mut group = self.writer.next_row_group()?;
            self.table.drain_into(&mut group)?;
            group.close()?;
        }
        self.hand_over(out);
        Ok(())
    }

    fn hand_over(&mut self, out: &mut Vec<u8>) {
        out.append(self.writer.inner_mut());
    }
}

impl Encoder for Writing {
    const NEEDS_SCHEMA: bool = true;

    fn mime_type(&self) -> &str {
        "application/parquet"
    }

    fn begin(&mut self, schema: &Arc<Schema>, item: &dyn Subject, _: &mut Vec<u8>) -> Result<()> {
        let Settings { options, compression, int96_fields } = &*self.settings;
        let stored = schema.stored()?;
        let (table, message) = Table::new(stored, options.has_old_lists, int96_fields)?;
        let avro_schema = KeyValue::new(crate::AVRO_SCHEMA.to_owned(), stored.records()?.to_avro().into_owned());
        let mut properties = WriterProperties::builder()
            .set_compression(*compression)
            .set_data_page_size_limit(options.page_size.get(item)?.as_usize().max(1))
            .set_dictionary_page_size_limit(options.dictionary_page_size.get(item)?.as_usize().max(1))
            .set_dictionary_enabled(options.enable_dictionary_encoding)
            .set_writer_version(match options.writer_version {
                Version::One => WriterVersion::PARQUET_1_0,
                Version::Two => WriterVersion::PARQUET_2_0,
            })
            // An index of pages would stay in memory until the end of the file.
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_key_value_metadata(Some(vec![avro_schema]));
        for path in column::without_statistics(&message) {
            properties = properties.set_column_statistics_enabled(path, EnabledStatistics::None);
        }
        let writer = SerializedFileWriter::new(Vec::new(), message, properties.build().into());
        let row_group_size = options.row_group_size.get(item)?.as_usize();
        self.file = Some(File { writer: writer.or_invalid(CANNOT_WRITE)?, table, row_group_size });
        Ok(())
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        let file = self.file.as_mut().expect("a set begins before its records");
        file.table.add(record)?;
        if file.table.size() >= file.row_group_size { file.end_row_group(out).or_invalid(CANNOT_WRITE) } else { Ok(()) }
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let mut file = self.file.take().expect("a set begins before it ends");
        file.end_row_group(out).and_then(|()| file.writer.finish()).or_invalid(CANNOT_WRITE)?;
        file.hand_over(out);
        Ok(())
    }
}
