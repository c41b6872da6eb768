mod assembly;
mod column;
mod footer;
mod source;

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::file::serialized_reader::ReadOptionsBuilder;
use parquet::schema::types::TypePtr;
use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{ReaderService, Record, RecordReader, Schema};

use self::assembly::{Assembly, Conventions};
use self::column::Column;
use self::source::{Pages, Source, damaged};

const BATCH_ROWS: u64 = 1024;
const BATCH_SIZE: u64 = 256 * 1024;
/// A file may have this many values for each of its bytes, or the second if that is more.
const MAX_VALUES_PER_BYTE: u64 = 10_000;
const MIN_ALLOWANCE: u64 = 100_000_000;

/// Reads a Parquet file, with the schema that it states.
///
/// Groups become records, and lists and maps are read in their standard and their older layouts. INT96 becomes a
/// timestamp, and a timestamp without a zone is taken to be in the device's. Files compressed with LZO or Brotli, and
/// encrypted ones, are refused.
///
/// The footer and one page of each column are in memory, and may have 64 MiB each. A record may have 2,000,000 values,
/// nested 100 deep. Past 100 million values a file may have 10,000 for each of its bytes. It is tested against Apache
/// Parquet's Java library.
#[derive(Service)]
#[service(short = "parquet")]
#[inert("Avro Read Compatibility", "it chooses between Java classes")]
pub struct ParquetReader {
    /// Whether each element of a standard list is wrapped in a record, unless the file has an Avro schema.
    #[property(name = "Avro Add List Element Records", default = "true", native_default = "false")]
    wraps_elements: bool,
    /// Whether to read only the part that the attributes of NiFi's CalculateParquetOffsets and
    /// CalculateParquetRowGroupOffsets name: `record.offset` with `record.count`, and `parquet.file.range.*`.
    #[property(default = "true", native_default = "false")]
    use_offset_attributes: bool,
}

impl Provide for ParquetReader {
    type Service = ReaderService;

    fn provide(self, _: &mut Setup<'_>) -> Result<ReaderService> {
        let Self { wraps_elements, use_offset_attributes } = self;
        Ok(ReaderService::new(move || Reading { wraps_elements, use_offset_attributes, plan: None, file: None }))
    }
}

struct Reading {
    wraps_elements: bool,
    use_offset_attributes: bool,
    /// Kept for the next file, which is likely to have the same schema.
    plan: Option<((TypePtr, Conventions), Assembly)>,
    file: Option<File>,
}

struct File {
    source: Source,
    reader: SerializedFileReader<Source>,
    groups: Range<usize>,
    columns: Vec<Column>,
    batch_rows: u64,
    left_in_group: u64,
    left_in_batch: u64,
    /// The numbers of the rows to hand out.
    wanted: Range<u64>,
    row: u64,
    /// How many more values it may have.
    allowance: u64,
}

impl File {
    fn open(content: &Content, offsets: &dyn Subject) -> Result<Self> {
        let number = |name: &str| {
            let text = offsets.attribute(name);
            text.map(|text| text.trim().parse::<u64>().or_invalid(format_args!("the attribute `{name}`"))).transpose()
        };
        let source = Source::new(content)?;
        let magic = |at| source.call(|| source.get_bytes(at, content.len().min(4) as usize));
        match (&*magic(0)?, &*magic(content.len().saturating_sub(4))?) {
            (b"PAR1", b"PAR1") => {}
            (b"PAR1", _) => return Err(Error::invalid("the Parquet file is cut short: it has no footer")),
            (b"PARE", _) => return Err(Error::invalid("the Parquet file is encrypted")),
            _ => return Err(Error::invalid("the content is not a Parquet file: it does not start with `PAR1`")),
        }
        footer::check_nesting(&source)?;
        let range = (number("parquet.file.range.startOffset")?, number("parquet.file.range.endOffset")?);
        let reader = source.call(|| {
            let mut options = ReadOptionsBuilder::new();
            if range != (None, None) {
                options = options.with_range(range.0.unwrap_or(0) as i64, range.1.map_or(i64::MAX, |end| end as i64));
            }
            SerializedFileReader::new_with_options(source.clone(), options.build())
        })?;
        let wanted = match number("record.offset")? {
            Some(start) => start..start.saturating_add(number("record.count")?.unwrap_or(u64::MAX)),
            None => 0..u64::MAX,
        };
        let (groups, columns) = (0..reader.num_row_groups(), Vec::new());
        let allowance = content.len().saturating_mul(MAX_VALUES_PER_BYTE).max(MIN_ALLOWANCE);
        let (batch_rows, left_in_group, left_in_batch, row) = Default::default();
        Ok(Self { source, reader, groups, columns, batch_rows, left_in_group, left_in_batch, wanted, row, allowance })
    }

    fn start_group(&mut self, index: usize) -> Result<()> {
        let metadata = self.reader.metadata().row_group(index);
        for column in metadata.columns() {
            match column.compression() {
                Compression::LZO => return Err(Error::invalid("Parquet compressed with LZO is not supported")),
                Compression::BROTLI(_) => {
                    return Err(Error::invalid("Parquet compressed with Brotli is not supported"));
                }
                _ => {}
            }
        }
        self.left_in_group = u64::try_from(metadata.num_rows()).map_err(|_| damaged("a count is negative"))?;
        let row_size = metadata.total_byte_size().unsigned_abs() / self.left_in_group.max(1);
        self.batch_rows = (BATCH_SIZE / row_size.max(1)).clamp(1, BATCH_ROWS);
        self.columns.clear();
        for chunk in metadata.columns() {
            let pages = self.source.call(|| Pages::new(&self.source, chunk, self.left_in_group))?;
            self.columns.push(Column::new(chunk.column_descr_ptr(), pages));
        }
        Ok(())
    }

    /// False at the end.
    fn read_batch(&mut self) -> Result<bool> {
        while self.left_in_group == 0 {
            let Some(index) = self.groups.next() else { return Ok(false) };
            self.start_group(index)?;
        }
        let rows = self.batch_rows.min(self.left_in_group);
        for column in &mut self.columns {
            self.source.call(|| match column.read(rows as usize)? as u64 == rows {
                true => Ok(()),
                false => Err(ParquetError::General("a column has too few rows".into())),
            })?;
        }
        let values = self.columns.iter().map(Column::levels).sum::<usize>() as u64;
        let message = || format!("the Parquet file has more than {MAX_VALUES_PER_BYTE} values for each of its bytes");
        self.allowance = self.allowance.checked_sub(values + rows).ok_or_else(|| Error::invalid(message()))?;
        self.left_in_group -= rows;
        self.left_in_batch = rows;
        Ok(true)
    }
}

impl RecordReader for Reading {
    fn open(&mut self, content: &Content, item: &dyn Subject, _: bool) -> Result<Arc<Schema>> {
        let file =
            self.file.insert(File::open(content, if self.use_offset_attributes { item } else { &NoAttributes })?);
        let metadata = file.reader.metadata().file_metadata();
        let is_from_avro = metadata.key_value_metadata().into_iter().flatten().any(|it| it.key == crate::AVRO_SCHEMA);
        let conventions = Conventions { is_from_avro, wraps_elements: self.wraps_elements && !is_from_avro };
        let key = (metadata.schema_descr().root_schema_ptr(), conventions);
        let assembly = match self.plan.take() {
            Some((known, assembly)) if known == key => assembly,
            _ => Assembly::new(&key.0, conventions)?,
        };
        Ok(Arc::clone(&self.plan.insert((key, assembly)).1.schema))
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let (Some(file), Some((_, assembly))) = (&mut self.file, &self.plan) else { return Ok(false) };
        while file.row < file.wanted.end && (file.left_in_batch > 0 || file.read_batch()?) {
            assembly.read(&mut file.columns, record)?;
            file.left_in_batch -= 1;
            file.row += 1;
            if file.row > file.wanted.start {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn close(&mut self) {
        self.file = None;
    }
}
