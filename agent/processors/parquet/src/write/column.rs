//! The values of one column, until their row group is written.

use bytes::Bytes;
use parquet::basic::ConvertedType;
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType, Int96};
use parquet::errors::Result;
use parquet::schema::types::{ColumnPath, SchemaDescriptor, TypePtr};
use weir_record::avro::Datum;

/// Byte arrays are handed over about this many at a time, since the library wants 32 bytes for each.
const BATCH: usize = 1024;

/// Of the lists of values, only those for its type are used.
#[derive(Default)]
pub struct Column {
    definitions: Vec<i16>,
    /// Empty outside lists and maps.
    repetitions: Vec<i16>,
    is_repeated: bool,
    /// The definition level of a value that is present.
    full: i16,
    /// Also truth values, and the bits of floats.
    integers: Vec<i64>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

/// Binary decimals are not ordered as their bytes are; see [`Column::write_arrays`].
pub fn without_statistics(message: &TypePtr) -> Vec<ColumnPath> {
    let schema = SchemaDescriptor::new(message.clone());
    let decimals = schema.columns().iter().filter(|column| column.converted_type() == ConvertedType::DECIMAL);
    decimals.map(|column| column.path().clone()).collect()
}

impl Column {
    pub fn new(full: i16, is_repeated: bool) -> Self {
        Self { full, is_repeated, ..Self::default() }
    }

    /// Returns the bytes that it takes.
    #[inline]
    pub fn mark(&mut self, definition: i16, repetition: i16) -> usize {
        self.definitions.push(definition);
        if self.is_repeated {
            self.repetitions.push(repetition);
        }
        size_of::<i16>() << u8::from(self.is_repeated)
    }

    /// Returns the bytes that it takes.
    #[inline]
    pub fn push(&mut self, datum: &Datum<'_>, repetition: i16) -> usize {
        let size = self.mark(self.full, repetition) + size_of::<i64>();
        self.integers.push(match *datum {
            Datum::Bool(truth) => truth.into(),
            Datum::Integer(whole) => whole,
            Datum::Float(float) => float.to_bits().into(),
            Datum::Double(double) => double.to_bits() as i64,
            Datum::Bytes(bytes) => {
                self.bytes.extend_from_slice(bytes);
                self.ends.push(self.bytes.len());
                return size + bytes.len();
            }
        });
        size
    }

    /// Forgets a row that was begun after `rows` whole ones.
    pub fn truncate(&mut self, rows: usize) {
        let mut starts = self.repetitions.iter().enumerate().filter(|(_, level)| **level == 0).map(|(at, _)| at);
        let levels = if self.is_repeated { starts.nth(rows).unwrap_or(self.definitions.len()) } else { rows };
        self.definitions.truncate(levels);
        self.repetitions.truncate(levels);
        let values = self.count_values(&self.definitions);
        self.integers.truncate(values);
        self.ends.truncate(values);
        self.bytes.truncate(self.ends.last().copied().unwrap_or(0));
    }

    fn count_values(&self, definitions: &[i16]) -> usize {
        definitions.iter().filter(|level| **level == self.full).count()
    }

    pub fn drain_into(&mut self, writer: &mut ColumnWriter<'_>) -> Result<()> {
        let bytes = Bytes::from(std::mem::take(&mut self.bytes));
        let integer = |at: usize| self.integers[at];
        let range = |at: usize| at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at];
        let array = |at| ByteArray::from(bytes.slice(range(at)));
        let int96 = |at| {
            let words = bytes[range(at)].as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
            Int96::from(words.collect::<Vec<_>>())
        };
        let all = (0..self.ends.len()).map(|at| &bytes[range(at)]);
        let bounds = all.clone().min().zip(all.max());
        match writer {
            ColumnWriter::BoolColumnWriter(writer) => self.write(writer, |at| integer(at) != 0, None),
            ColumnWriter::Int32ColumnWriter(writer) => self.write(writer, |at| integer(at) as i32, None),
            ColumnWriter::Int64ColumnWriter(writer) => self.write(writer, integer, None),
            ColumnWriter::FloatColumnWriter(writer) => {
                self.write(writer, |at| f32::from_bits(integer(at) as u32), None)
            }
            ColumnWriter::DoubleColumnWriter(writer) => {
                self.write(writer, |at| f64::from_bits(integer(at) as u64), None)
            }
            ColumnWriter::Int96ColumnWriter(writer) => self.write(writer, int96, None),
            ColumnWriter::ByteArrayColumnWriter(writer) => self.write_arrays(writer, array, bounds),
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => self.write_arrays(writer, array, bounds),
        }?;
        *self = Self::new(self.full, self.is_repeated);
        Ok(())
    }

    /// The footer keeps the least and the greatest value. Were they not copies, they would keep all `bytes` alive.
    fn write_arrays<T: DataType<T: From<ByteArray>>>(
        &self,
        writer: &mut ColumnWriterImpl<'_, T>,
        array: impl Fn(usize) -> ByteArray,
        bounds: Option<(&[u8], &[u8])>,
    ) -> Result<()> {
        let bounds = bounds.filter(|_| writer.get_descriptor().converted_type() != ConvertedType::DECIMAL);
        let copies = bounds.map(|bounds| <[_; 2]>::from(bounds).map(|bound| ByteArray::from(bound).into()));
        self.write(writer, |at| array(at).into(), copies)
    }

    fn write<T: DataType>(
        &self,
        writer: &mut ColumnWriterImpl<'_, T>,
        value: impl Fn(usize) -> T::T,
        bounds: Option<[T::T; 2]>,
    ) -> Result<()> {
        let (least, greatest) = bounds.as_ref().map(|[least, greatest]| (least, greatest)).unzip();
        let (mut start, mut written, mut values) = (0, 0, Vec::new());
        while start < self.definitions.len() {
            let mut end = self.definitions.len().min(start + BATCH);
            end += self.repetitions.iter().skip(end).take_while(|level| **level != 0).count();
            let definitions = &self.definitions[start..end];
            values.clear();
            values.extend((written..written + self.count_values(definitions)).map(&value));
            let repetitions = self.repetitions.get(start..end);
            writer.write_batch_with_statistics(&values, Some(definitions), repetitions, least, greatest, None)?;
            (start, written) = (end, written + values.len());
        }
        Ok(())
    }
}
