//! Gathers a sheet's cells into rows, leaving out the empty ones.

use calamine::Dimensions;
use weir_api::prelude::*;
use weir_record::{MAX_RECORD_SIZE, Value, table};

use crate::cell::{self, Bad, BadCells, column_letters};
use crate::workbook::Workbook;

const MAX_COLUMNS: u32 = 16_384;

#[derive(Default)]
pub struct Row {
    /// As Excel shows it, from 1.
    pub number: u32,
    /// Up to the last that is not null.
    pub cells: Vec<Value>,
    /// It counts only if the row turns out to be part of the table.
    pub fault: Option<Error>,
}

impl AsRef<[Value]> for Row {
    fn as_ref(&self) -> &[Value] {
        &self.cells
    }
}

pub struct Rows {
    bad_cells: BadCells,
    /// Those that span rows and have not begun, the first one last.
    merges: Vec<Dimensions>,
    /// Those that have, with their value.
    spanning: Vec<(Dimensions, Value)>,
    /// The first cell of the next row.
    ahead: Option<(u32, u32, Result<Value, Bad>)>,
    is_at_end: bool,
}

impl Rows {
    pub fn new(merges: &[Dimensions], bad_cells: BadCells) -> Self {
        let mut merges: Vec<_> = merges.iter().filter(|merge| merge.end.0 > merge.start.0).copied().collect();
        merges.sort_unstable_by_key(|merge| std::cmp::Reverse(merge.start));
        Self { bad_cells, merges, spanning: Vec::new(), ahead: None, is_at_end: false }
    }

    /// Overwrites `row` with the next one. False at the end.
    pub fn read(&mut self, book: &mut Workbook, row: &mut Row) -> Result<bool> {
        while !self.is_at_end {
            self.gather(book, row)?;
            if !table::is_blank(&row.cells) || row.fault.is_some() {
                self.fill_merged(row);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn gather(&mut self, book: &mut Workbook, row: &mut Row) -> Result<()> {
        row.cells.clear();
        row.fault = None;
        let (mut index, mut size) = (None, 0);
        loop {
            let next = match self.ahead.take() {
                None => book.next_cell(|cell| (cell.row, cell.column, cell::value(cell)))?,
                ahead => ahead,
            };
            self.is_at_end = next.is_none();
            let Some((down, column, value)) = next else { return Ok(()) };
            if *index.get_or_insert(down) != down {
                self.ahead = Some((down, column, value));
                return Ok(());
            }
            row.number = down.saturating_add(1);
            let value = value.unwrap_or_else(|bad| self.settle(bad, column, row));
            // One shared text may stand in every cell.
            size += value.as_str().map_or(0, str::len);
            if column >= MAX_COLUMNS || size > MAX_RECORD_SIZE {
                let (number, limit) = (row.number, MAX_RECORD_SIZE >> 20);
                return Err(Error::invalid(format!("row {number} has over {MAX_COLUMNS} columns or {limit} MiB")));
            } else if !value.is_null() {
                *place(row, column) = value;
            }
        }
    }

    #[cold]
    fn settle(&self, Bad(cause, kept): Bad, column: u32, row: &mut Row) -> Value {
        if self.bad_cells == BadCells::Fail && row.fault.is_none() {
            let cell = format!("{}{}", column_letters(column as usize), row.number);
            row.fault = Some(Error::invalid(format!("{cell} has {cause}; `bad_cells` can let it pass")));
        }
        if self.bad_cells == BadCells::Null { Value::Null } else { kept }
    }

    /// A value that is merged down holds for each of its rows.
    fn fill_merged(&mut self, row: &mut Row) {
        let index = row.number - 1;
        self.spanning.retain(|(merge, _)| merge.end.0 >= index);
        for (merge, value) in &self.spanning {
            place(row, merge.start.1).clone_from(value);
        }
        while let Some(merge) = self.merges.pop_if(|merge| merge.start.0 <= index) {
            let value =
                row.cells.get(merge.start.1 as usize).filter(|value| merge.start.0 == index && !value.is_null());
            self.spanning.extend(value.map(|value| (merge, value.clone())));
        }
    }
}

#[inline]
fn place(row: &mut Row, column: u32) -> &mut Value {
    let column = column as usize;
    if row.cells.len() <= column {
        row.cells.resize(column + 1, Value::Null);
    }
    &mut row.cells[column]
}
