//! Rows of text by their key, written once and then only read.
//!
//! A row is packed with postcard: its key, then each cell as optional text.

mod disk;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use hashbrown::HashTable;
use serde::{Deserialize, Serialize};
use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Entries, Record, Schema, Text, Value};

use self::disk::{DiskRows, DiskRowsBuilder};
use crate::KEY;

pub struct Table {
    /// The names of the cells. Without, a row is one value.
    columns: Option<Arc<Schema>>,
    hasher: RandomState,
    rows: Rows,
}

enum Rows {
    Memory(MemoryRows),
    Disk(DiskRows),
}

#[derive(Default)]
struct MemoryRows {
    packed: Vec<u8>,
    starts: HashTable<usize>,
}

impl Table {
    pub fn is_on_disk(&self) -> bool {
        matches!(self.rows, Rows::Disk(_))
    }

    pub fn get(&self, key: &str) -> Result<Option<Value>> {
        let hash = self.hasher.hash_one(key);
        match &self.rows {
            Rows::Memory(MemoryRows { packed, starts }) => {
                let start = starts.find(hash, |&start| key_of(&packed[start..]) == key.as_bytes());
                start.map(|&start| self.value(&packed[start..])).transpose()
            }
            Rows::Disk(rows) => rows.find(hash, key.as_bytes(), |row| self.value(row)),
        }
    }

    fn value(&self, mut row: &[u8]) -> Result<Value> {
        unpack::<&[u8]>(&mut row)?;
        let mut cell = || unpack::<Option<&str>>(&mut row).map(Value::from);
        let Some(columns) = &self.columns else { return cell() };
        let mut record = Record::new(Arc::clone(columns));
        for value in record.values_mut() {
            *value = cell()?;
        }
        Ok(record.into())
    }
}

impl Entries for Table {
    fn find(&self, coordinates: &Record, _item: &dyn Subject) -> Result<Option<Value>> {
        self.get(&coordinates.get(KEY).to_text())
    }
}

/// Of two rows with one key, the later counts.
pub struct TableBuilder {
    hasher: RandomState,
    memory: MemoryRows,
    disk: Option<DiskRowsBuilder>,
    repeated_key: Option<Text>,
}

impl TableBuilder {
    pub fn new(disk: Option<&Contents>) -> Self {
        let (hasher, memory, repeated_key) = Default::default();
        Self { hasher, memory, disk: disk.map(DiskRowsBuilder::new), repeated_key }
    }

    pub fn push<'a>(&mut self, key: &str, cells: impl IntoIterator<Item = Option<&'a str>>) -> Result<()> {
        let MemoryRows { packed, starts } = &mut self.memory;
        let (hash, start) = (self.hasher.hash_one(key), packed.len());
        pack(key, packed);
        cells.into_iter().for_each(|cell| pack(cell, packed));
        if let Some(disk) = &mut self.disk {
            return disk.push(hash, packed);
        }
        if let Some(earlier) = starts.find_mut(hash, |&other| key_of(&packed[other..]) == key.as_bytes()) {
            *earlier = start;
            self.repeated_key.get_or_insert_with(|| key.into());
        } else {
            let rehash = |&other: &usize| self.hasher.hash_one(&*String::from_utf8_lossy(key_of(&packed[other..])));
            starts.insert_unique(hash, start, rehash);
        }
        Ok(())
    }

    /// Also returns a key that came twice, if any did.
    pub fn finish(mut self, columns: Option<Arc<Schema>>) -> Result<(Table, Option<Text>)> {
        self.memory.packed.shrink_to_fit();
        let rows = match self.disk {
            Some(disk) => Rows::Disk(disk.finish(&mut self.repeated_key)?),
            None => Rows::Memory(self.memory),
        };
        Ok((Table { columns, hasher: self.hasher, rows }, self.repeated_key))
    }
}

fn pack(value: impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(&value, out).expect("writing to memory succeeds");
}

fn unpack<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T> {
    let value;
    (value, *bytes) = postcard::take_from_bytes(bytes).or_unavailable("the index of the table is damaged")?;
    Ok(value)
}

fn key_of(mut row: &[u8]) -> &[u8] {
    unpack(&mut row).unwrap_or_default()
}
