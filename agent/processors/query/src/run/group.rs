//! `GROUP BY` and `DISTINCT`. The first groups are tallied in memory. The records of any others are sorted, so that
//! those are tallied one at a time.

use std::collections::HashMap;

use weir_api::{Contents, Result};
use weir_record::{Record, Sorter, Value};

use super::fold::Tally;
use super::table::{ENTRY_SIZE, footprint};
use super::{Emit, Holding, start_with};
use crate::eval::key;
use crate::plan::{Aggregate, Fold, Grouping};

const BUDGET: usize = 2 * 1024 * 1024;

pub struct Grouper<'a> {
    grouping: &'a Grouping,
    positions: HashMap<Box<[u8]>, usize>,
    groups: Vec<Group>,
    room: usize,
    overflow: Sorter,
    key: Vec<u8>,
}

struct Group {
    keys: Box<[Value]>,
    tallies: Box<[Tally]>,
}

impl Group {
    fn new(grouping: &Grouping, row: &[Value]) -> Self {
        Self { keys: row[..grouping.keys].into(), tallies: vec![Tally::default(); grouping.aggregates.len()].into() }
    }

    /// Feeds the one distinct aggregate at `only`, or else all that are not distinct.
    #[inline]
    fn add(&mut self, grouping: &Grouping, row: &[Value], only: Option<usize>) -> Result<()> {
        for (index, (aggregate, tally)) in grouping.aggregates.iter().zip(&mut self.tallies).enumerate() {
            if aggregate.is_distinct.then_some(index) == only {
                tally.add(&aggregate.fold, &row[grouping.keys + index])?;
            }
        }
        Ok(())
    }

    fn emit(&self, grouping: &Grouping, record: &mut Record, emit: Emit<'_>) -> Result<()> {
        let slots = start_with(record, &grouping.schema, &self.keys);
        for ((aggregate, tally), slot) in grouping.aggregates.iter().zip(&self.tallies).zip(slots) {
            *slot = tally.result(&aggregate.fold)?;
        }
        emit(record)
    }
}

impl<'a> Grouper<'a> {
    pub fn new(grouping: &'a Grouping, contents: &Contents) -> Self {
        let grows = |it: &Aggregate| it.is_distinct || matches!(it.fold, Fold::List(_) | Fold::Collect);
        let room = if grouping.aggregates.iter().any(grows) { 0 } else { BUDGET };
        let (positions, groups, key) = Default::default();
        Self { grouping, positions, groups, room, overflow: Sorter::new(contents.clone()), key }
    }

    /// A record is sorted once under its group's key. For each distinct aggregate it is sorted again, with that one's
    /// position and value added, so that repeats come together.
    fn spill(&mut self, record: &Record) -> Result<()> {
        self.overflow.push(&self.key, record)?;
        let length = self.key.len();
        for (index, _) in self.grouping.aggregates.iter().enumerate().filter(|(_, it)| it.is_distinct) {
            self.key.truncate(length);
            self.key.extend((index as u16).to_be_bytes());
            key::append(&record.values()[self.grouping.keys + index], &mut self.key);
            self.overflow.push(&self.key, record)?;
        }
        Ok(())
    }
}

impl Holding for Grouper<'_> {
    fn push(&mut self, record: &Record, _: Emit<'_>) -> Result<()> {
        let row = record.values();
        key::of_all(&row[..self.grouping.keys], &mut self.key);
        let position = match self.positions.get(&self.key[..]) {
            Some(position) => *position,
            None if self.room == 0 => return self.spill(record),
            None => {
                let tallies = self.grouping.aggregates.len() * size_of::<Tally>();
                let size = ENTRY_SIZE + self.key.len() + tallies + row.iter().map(footprint).sum::<usize>();
                self.room = self.room.saturating_sub(size);
                self.positions.insert(self.key[..].into(), self.groups.len());
                self.groups.push(Group::new(self.grouping, row));
                self.groups.len() - 1
            }
        };
        self.groups[position].add(self.grouping, row, None)
    }

    fn finish(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let Self { grouping, groups, overflow, key: mut group_key, positions, .. } = *self;
        drop(positions);
        let (mut result, was_empty) = (Record::default(), groups.is_empty());
        groups.into_iter().try_for_each(|group| group.emit(grouping, &mut result, emit))?;

        let (mut sorted, mut current, mut last_key) = (overflow.finish()?, None::<Group>, Vec::new());
        while let Some((key, record)) = sorted.next()? {
            if let Some(ended) = current.take_if(|_| !key.starts_with(&group_key)) {
                ended.emit(grouping, &mut result, emit)?;
            }
            let group = current.get_or_insert_with(|| {
                key.clone_into(&mut group_key);
                Group::new(grouping, record.values())
            });
            let only = key[group_key.len()..].first_chunk().map(|index| usize::from(u16::from_be_bytes(*index)));
            if only.is_none() || key != last_key {
                group.add(grouping, record.values(), only)?;
                key.clone_into(&mut last_key);
            }
        }
        // Aggregates over everything give a row even if there was nothing.
        let of_nothing =
            || (was_empty && grouping.keys == 0 && !grouping.is_distinct).then(|| Group::new(grouping, &[]));
        current.or_else(of_nothing).map_or(Ok(()), |last| last.emit(grouping, &mut result, emit))
    }
}
