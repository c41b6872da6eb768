//! The result of a subquery, or the right side of a join, in memory.

use std::cell::RefCell;
use std::collections::HashMap;

use weir_api::{Error, Result};
use weir_record::Value;

use crate::eval::{Context, Expr, key};
use crate::plan::Stored;

const MAX_SIZE: usize = 16 * 1024 * 1024;
/// About what an entry of a hash table takes beside its key.
pub const ENTRY_SIZE: usize = 96;

#[derive(Default)]
pub struct Table {
    pub rows: Vec<Box<[Value]>>,
    /// Positions in `rows`. Without keys, all are under the empty one.
    index: HashMap<Box<[u8]>, Vec<usize>>,
    has_null_key: bool,
    size: usize,
    key: RefCell<Vec<u8>>,
}

impl Table {
    pub fn add(&mut self, stored: &Stored, row: &[Value], context: &Context) -> Result<()> {
        let key = self.key.get_mut();
        if make_key(&stored.keys, row, context, key)? {
            if !self.index.contains_key(&key[..]) {
                self.size += ENTRY_SIZE + key.len();
            }
            self.index.entry(key[..].into()).or_default().extend(stored.keeps_rows.then_some(self.rows.len()));
        } else {
            self.has_null_key = true;
        }
        if stored.keeps_rows {
            self.size += size_of::<Value>() + row.iter().map(footprint).sum::<usize>();
            self.rows.push(row.into());
        }
        if self.size > MAX_SIZE {
            let limit = MAX_SIZE >> 20;
            return Err(Error::invalid(format!(
                "a subquery, or the right side of a join, takes more than {limit} MiB"
            )));
        }
        Ok(())
    }

    /// The positions of the rows whose keys equal those of `row`.
    pub fn find(&self, keys: &[Expr], row: &[Value], context: &Context) -> Result<&[usize]> {
        let key = &mut *self.key.borrow_mut();
        let found = make_key(keys, row, context, key)?.then(|| self.index.get(&key[..])).flatten();
        Ok(found.map_or(&[], Vec::as_slice))
    }

    /// SQL's `IN`.
    pub fn contains(&self, value: &Value) -> Option<bool> {
        let key = &mut *self.key.borrow_mut();
        key::of_all(std::slice::from_ref(value), key);
        let is_unknown = self.has_null_key || value.is_null() && !self.index.is_empty();
        if self.index.contains_key(&key[..]) { Some(true) } else { (!is_unknown).then_some(false) }
    }
}

/// False if a part is null, which equals nothing.
fn make_key(keys: &[Expr], row: &[Value], context: &Context, key: &mut Vec<u8>) -> Result<bool> {
    key.clear();
    for part in keys {
        let value = part.value(row, context)?;
        if value.is_null() {
            return Ok(false);
        }
        key::append(&value, key);
    }
    Ok(true)
}

/// About how much memory a value takes.
pub fn footprint(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) | Value::Number(text) if text.is_heap_allocated() => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Array(elements) => elements.iter().map(footprint).sum(),
            Value::Map(entries) => entries.iter().map(|(name, value)| name.len() + footprint(value)).sum(),
            Value::Record(record) => record.values().iter().map(footprint).sum(),
            _ => 0,
        }
}
