//! Window functions. The records are sorted, and so is a copy of the function's argument, which is read ahead to the
//! end of each frame. So no partition is ever in memory.

use std::collections::VecDeque;
use std::sync::Arc;

use weir_api::{Contents, Result};
use weir_record::{Record, Schema, Sorted, Sorter, Type, Value};

use super::fold::Tally;
use super::{Emit, Holding};
use crate::eval::{Context, assign, key};
use crate::plan::{Direction, Fold, FrameEnd, Measure, Window, Windowing};

pub struct Windower<'a> {
    windowing: &'a Windowing,
    context: &'a Context,
    records: Sorter,
    arguments: Sorter,
    argument: Record,
    key: Vec<u8>,
}

impl<'a> Windower<'a> {
    pub fn new(windowing: &'a Windowing, context: &'a Context, contents: &Contents) -> Self {
        let argument = Record::new(Schema::of_names([""], &Type::Any).unwrap_or_default());
        let sorter = || Sorter::new(contents.clone());
        Self { windowing, context, records: sorter(), arguments: sorter(), argument, key: Vec::new() }
    }
}

/// The key is the partition's, the order's, and the length of the partition's.
fn partition_of(key: &[u8]) -> &[u8] {
    &key[..key.last_chunk().map_or(0, |length| u32::from_be_bytes(*length) as usize)]
}

impl Holding for Windower<'_> {
    fn push(&mut self, record: &Record, _: Emit<'_>) -> Result<()> {
        let (Windowing { window, arguments, .. }, row) = (self.windowing, record.values());
        let (partition, order) = arguments[2..].split_at(arguments.len() - 2 - window.order.len());
        self.key.clear();
        key::append_ordered(partition.iter().map(|it| (it, Direction::default())), row, self.context, &mut self.key)?;
        let length = self.key.len() as u32;
        key::append_ordered(order.iter().zip(window.order.iter().copied()), row, self.context, &mut self.key)?;
        self.key.extend(length.to_be_bytes());
        if matches!(window.measure, Measure::Fold(_)) {
            arguments[0].store(row, self.context, &mut self.argument.values_mut()[0])?;
            self.arguments.push(&self.key, &self.argument)?;
        }
        self.records.push(&self.key, record)
    }

    fn finish(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let Windowing { window, arguments, schema } = self.windowing;
        let (mut records, mut ahead) = (self.records.finish()?, Lookahead::new(self.arguments.finish()?)?);
        let (mut place, mut last_key) = (Place::default(), Vec::new());
        while let Some((key, record)) = records.next()? {
            if partition_of(key) != partition_of(&last_key) {
                while ahead.key().is_some_and(|it| partition_of(it) != partition_of(key)) {
                    ahead.advance()?;
                }
                place = Place::default();
            }
            place.row += 1;
            if key != last_key {
                (place.rank, place.dense_rank) = (place.row, place.dense_rank + 1);
                key.clone_into(&mut last_key);
            }
            let value = match &window.measure {
                Measure::RowNumber => place.row.into(),
                Measure::Rank => place.rank.into(),
                Measure::DenseRank => place.dense_rank.into(),
                Measure::Fold(fold) => match place.fold_frame(window, fold, key, &mut ahead)? {
                    Some(value) => value,
                    None => arguments[1].value(record.values(), self.context)?.into_owned(),
                },
            };
            let own = Arc::clone(record.schema());
            record.reuse(schema)[own.fields().len()] = value;
            emit(record)?;
            record.reuse(&own);
        }
        Ok(())
    }
}

/// Where in its partition the current record is.
#[derive(Default)]
struct Place {
    row: i64,
    rank: i64,
    dense_rank: i64,
    /// How many of the partition's arguments were read.
    read: i64,
    /// Of a frame that starts with the partition.
    tally: Tally,
    /// Of a frame that slides.
    recent: VecDeque<Value>,
}

impl Place {
    /// `None` if the frame is empty.
    fn fold_frame(&mut self, window: &Window, fold: &Fold, key: &[u8], ahead: &mut Lookahead) -> Result<Option<Value>> {
        let is_within = |next: &[u8], read: i64| match window.end {
            FrameEnd::Peers => next == key,
            FrameEnd::Partition => partition_of(next) == partition_of(key),
            FrameEnd::Row(offset) => read < self.row + offset && partition_of(next) == partition_of(key),
        };
        while ahead.key().is_some_and(|next| is_within(next, self.read)) {
            match window.start {
                None => self.tally.add(fold, &ahead.value)?,
                Some(_) => self.recent.push_back(std::mem::take(&mut ahead.value)),
            }
            self.read += 1;
            ahead.advance()?;
        }
        let Some(start) = window.start else { return (self.read > 0).then(|| self.tally.result(fold)).transpose() };
        let length = (self.read + 1 - (self.row + start)).max(0) as usize;
        self.recent.drain(..self.recent.len().saturating_sub(length));
        let mut tally = Tally::default();
        self.recent.iter().try_for_each(|value| tally.add(fold, value))?;
        (!self.recent.is_empty()).then(|| tally.result(fold)).transpose()
    }
}

/// The next argument that no frame has reached.
struct Lookahead {
    sorted: Sorted,
    /// Empty at the end.
    key: Vec<u8>,
    value: Value,
}

impl Lookahead {
    fn new(sorted: Sorted) -> Result<Self> {
        let mut ahead = Self { sorted, key: Vec::new(), value: Value::Null };
        ahead.advance().map(|()| ahead)
    }

    fn key(&self) -> Option<&[u8]> {
        (!self.key.is_empty()).then_some(&self.key)
    }

    fn advance(&mut self) -> Result<()> {
        self.key.clear();
        if let Some((key, record)) = self.sorted.next()? {
            self.key.extend_from_slice(key);
            assign(&mut self.value, &record.values()[0]);
        }
        Ok(())
    }
}
