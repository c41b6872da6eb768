//! One column of a row group, decoded a batch of rows at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use jiff::{SignedDuration, Timestamp};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit as Unit, Type as Physical};
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::{ColumnDescPtr, Type as Stored};
use weir_api::prelude::*;
use weir_record::avro::{self, Scalar, TimeUnit};
use weir_record::{Type, Value};

use super::source::{Pages, damaged};
use crate::{JULIAN_EPOCH, SECONDS_PER_DAY};

/// What the values of a column mean.
pub enum Meaning {
    Scalar(Scalar),
    Unsigned32,
    Unsigned64,
    Half,
}

impl Meaning {
    /// Old files have only a converted type. For the others the library derives it, where there is one.
    pub fn of(stored: &Stored) -> Result<Self> {
        let info = stored.get_basic_info();
        let unit = |unit: &Unit| match unit {
            Unit::MILLIS => TimeUnit::Millis,
            Unit::MICROS => TimeUnit::Micros,
            Unit::NANOS => TimeUnit::Nanos,
        };
        Ok(Self::Scalar(match (info.logical_type_ref(), info.converted_type()) {
            (Some(LogicalType::Timestamp(it)), _) if it.is_adjusted_to_u_t_c => Scalar::Timestamp(unit(&it.unit)),
            (Some(LogicalType::Timestamp(it)), _) => Scalar::LocalTimestamp(unit(&it.unit)),
            (Some(LogicalType::Time(it)), _) => Scalar::Time(unit(&it.unit)),
            (Some(LogicalType::Uuid), _) => Scalar::BinaryUuid,
            (Some(LogicalType::Float16), _) => return Ok(Self::Half),
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) => Scalar::String,
            (_, ConvertedType::DECIMAL) => {
                avro::decimal(stored.get_precision() as u32, stored.get_scale() as u32, None)?
            }
            (_, ConvertedType::DATE) => Scalar::Date,
            (_, ConvertedType::TIME_MILLIS) => Scalar::Time(TimeUnit::Millis),
            (_, ConvertedType::TIME_MICROS) => Scalar::Time(TimeUnit::Micros),
            (_, ConvertedType::TIMESTAMP_MILLIS) => Scalar::Timestamp(TimeUnit::Millis),
            (_, ConvertedType::TIMESTAMP_MICROS) => Scalar::Timestamp(TimeUnit::Micros),
            (_, ConvertedType::UINT_32) => return Ok(Self::Unsigned32),
            (_, ConvertedType::UINT_64) => return Ok(Self::Unsigned64),
            _ => match stored.get_physical_type() {
                Physical::BOOLEAN => Scalar::Boolean,
                Physical::INT32 => Scalar::Int,
                Physical::INT64 => Scalar::Long,
                // Nanoseconds in a long would not reach its years.
                Physical::INT96 => Scalar::Timestamp(TimeUnit::Micros),
                Physical::FLOAT => Scalar::Float,
                Physical::DOUBLE => Scalar::Double,
                Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => Scalar::Bytes(None),
            },
        }))
    }

    pub fn kind(&self) -> Type {
        match self {
            Self::Scalar(scalar) => scalar.kind(),
            Self::Unsigned32 => Type::Long,
            Self::Unsigned64 => Type::BigInt,
            Self::Half => Type::Float,
        }
    }

    #[inline]
    fn integer(&self, whole: i64) -> Result<Value> {
        match self {
            Self::Scalar(Scalar::Int | Scalar::Long) => Ok(Value::Int(whole)),
            Self::Scalar(scalar) => scalar.load_integer(whole),
            Self::Unsigned32 => Ok(Value::Int((whole as u32).into())),
            _ if whole < 0 => Ok(Value::Number((whole as u64).to_string().into())),
            _ => Ok(Value::Int(whole)),
        }
    }

    #[inline]
    fn bytes(&self, bytes: &[u8], value: &mut Value) -> Result<()> {
        match (self, bytes) {
            (Self::Scalar(scalar), _) => return scalar.load_bytes(bytes, value),
            (_, &[low, high]) => *value = Value::Float(half::f16::from_le_bytes([low, high]).into()),
            _ => return Err(damaged("a value does not have its column's type")),
        }
        Ok(())
    }
}

/// Of the lists of values, only the one for its type is used.
#[derive(Default)]
struct Values {
    truths: Vec<bool>,
    ints: Vec<i32>,
    longs: Vec<i64>,
    int96s: Vec<Int96>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    arrays: Vec<ByteArray>,
    fixed: Vec<FixedLenByteArray>,
}

pub struct Column {
    reader: ColumnReader,
    levels_read: Option<Arc<AtomicUsize>>,
    /// Each is empty if the column has no such levels.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    values: Values,
    next_level: usize,
    next_value: usize,
}

impl Column {
    pub fn new(descriptor: ColumnDescPtr, pages: Pages) -> Self {
        let (definitions, repetitions, values) = Default::default();
        let levels_read = pages.levels.clone();
        let reader = get_column_reader(descriptor, Box::new(pages));
        Self { reader, levels_read, definitions, repetitions, values, next_level: 0, next_value: 0 }
    }

    /// Returns how many of the rows there were.
    pub fn read(&mut self, rows: usize) -> ParquetResult<usize> {
        self.definitions.clear();
        self.repetitions.clear();
        self.levels_read.iter().for_each(|count| count.store(0, Relaxed));
        (self.next_level, self.next_value) = (0, 0);
        macro_rules! read {
            ($($variant:ident => $list:ident),+) => {
                match &mut self.reader {$(
                    ColumnReader::$variant(reader) => {
                        self.values.$list.clear();
                        let (definitions, repetitions) = (&mut self.definitions, &mut self.repetitions);
                        reader.read_records(rows, Some(definitions), Some(repetitions), &mut self.values.$list)
                    }
                )+}
            };
        }
        let (rows, ..) = read!(
            BoolColumnReader => truths, Int32ColumnReader => ints, Int64ColumnReader => longs,
            Int96ColumnReader => int96s, FloatColumnReader => floats, DoubleColumnReader => doubles,
            ByteArrayColumnReader => arrays, FixedLenByteArrayColumnReader => fixed
        )?;
        Ok(rows)
    }

    /// In the current batch.
    pub fn levels(&self) -> usize {
        self.definitions.len()
    }

    #[inline]
    pub fn definition(&self) -> i16 {
        self.definitions.get(self.next_level).copied().unwrap_or(0)
    }

    #[inline]
    pub fn repetition(&self) -> i16 {
        self.repetitions.get(self.next_level).copied().unwrap_or(0)
    }

    /// Passes a level that has no value.
    #[inline]
    pub fn pass(&mut self) {
        self.next_level += 1;
    }

    #[inline]
    pub fn take(&mut self, meaning: &Meaning, value: &mut Value) -> Result<()> {
        #[inline]
        fn get<T>(list: &[T], at: usize) -> Result<&T> {
            list.get(at).ok_or_else(|| damaged("its columns do not agree"))
        }
        let (values, at) = (&self.values, self.next_value);
        self.next_level += 1;
        self.next_value += 1;
        *value = match self.reader {
            ColumnReader::BoolColumnReader(_) => Value::Bool(*get(&values.truths, at)?),
            ColumnReader::Int32ColumnReader(_) => meaning.integer((*get(&values.ints, at)?).into())?,
            ColumnReader::Int64ColumnReader(_) => meaning.integer(*get(&values.longs, at)?)?,
            ColumnReader::Int96ColumnReader(_) => from_int96(get(&values.int96s, at)?),
            ColumnReader::FloatColumnReader(_) => Value::Float(*get(&values.floats, at)?),
            ColumnReader::DoubleColumnReader(_) => Value::Double(*get(&values.doubles, at)?),
            ColumnReader::ByteArrayColumnReader(_) => return meaning.bytes(get(&values.arrays, at)?.data(), value),
            ColumnReader::FixedLenByteArrayColumnReader(_) => {
                return meaning.bytes(get(&values.fixed, at)?.data(), value);
            }
        };
        Ok(())
    }
}

fn from_int96(stored: &Int96) -> Value {
    let words = stored.data();
    let days = i64::from(words[2].cast_signed()) - JULIAN_EPOCH;
    let nanos = i64::from(words[1].cast_signed()) << 32 | i64::from(words[0]);
    let since = SignedDuration::from_secs(days * SECONDS_PER_DAY) + SignedDuration::from_nanos(nanos);
    Timestamp::from_duration(since).map_or(Value::Int(since.as_millis() as i64), Value::Timestamp)
}
