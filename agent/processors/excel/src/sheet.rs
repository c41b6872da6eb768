//! Reads a sheet as a table: finds its header, and gives each row as a record.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use calamine::Dimensions;
use weir_api::prelude::*;
use weir_record::table::{self, Aside};
use weir_record::{Record, Schema, Text, Type, Value};

use crate::cell::{BadCells, column_letters};
use crate::rows::{Row, Rows};
use crate::workbook::Workbook;

/// How the sheets of one item are laid out.
#[derive(Clone)]
pub struct Layout {
    pub detects: bool,
    pub starting_row: Option<u32>,
    pub columns: Columns,
    pub bad_cells: BadCells,
    pub units_and_totals: Aside,
}

/// Where the names of the columns come from.
#[derive(Clone)]
pub enum Columns {
    Header,
    /// There is a header, but the first sheet's names hold.
    Like(Arc<Schema>),
    Numbered,
    Given(Arc<Schema>),
}

pub struct Sheet {
    layout: Layout,
    rows: Rows,
    /// Rows that were read ahead.
    waiting: VecDeque<Row>,
    row: Row,
    header: Vec<Value>,
    /// The field of each column.
    fields: Vec<Option<usize>>,
    pub schema: Arc<Schema>,
    /// The columns in which a date is a timestamp at midnight.
    has_timestamps: Vec<bool>,
}

impl Sheet {
    pub fn enter(book: &mut Workbook, name: &str, layout: &Layout) -> Result<Self> {
        let merges = book.enter(name, layout.detects)?;
        let (mut rows, mut sample, mut row) = (Rows::new(&merges, layout.bad_cells), Vec::new(), Row::default());
        while sample.len() < table::SAMPLE_ROWS && rows.read(book, &mut row)? {
            if row.number >= layout.starting_row.unwrap_or(1) {
                sample.push(std::mem::take(&mut row));
            }
        }
        let (body, names) = if sample.is_empty() { (0, Vec::new()) } else { layout.names(&sample, &merges)? };
        let mut waiting = VecDeque::from(sample);
        let header = waiting.drain(..body).next_back().unwrap_or_default();
        if let Some(fault) = header.fault {
            return Err(fault);
        }
        if let [first, rest @ ..] = &*waiting.make_contiguous()
            && body > 0
            && layout.looks_for_asides()
            && table::is_units(&first.cells, rest)
        {
            layout.units_and_totals.pass_over(format_args!("row {}", first.number), "units")?;
            waiting.pop_front();
        }
        let schema = Schema::of_names(names.iter().flatten(), &Type::Any)?;
        let fields = names.iter().map(|name| schema.position(name.as_ref()?)).collect();
        let has_timestamp = |column, row: &Row| matches!(row.cells.get(column), Some(Value::Timestamp(_)));
        let has_timestamps = (0..names.len()).map(|at| waiting.iter().any(|row| has_timestamp(at, row))).collect();
        // In a single column, a value may well equal the name.
        let header = if layout.detects && names.len() > 1 { header.cells } else { Vec::new() };
        Ok(Self { layout: layout.clone(), rows, waiting, row, header, fields, schema, has_timestamps })
    }

    /// That of the last record, or 0.
    pub fn row_number(&self) -> u32 {
        self.row.number
    }

    pub fn read(&mut self, book: &mut Workbook, record: &mut Record) -> Result<bool> {
        loop {
            match self.waiting.pop_front() {
                Some(row) => self.row = row,
                None if self.rows.read(book, &mut self.row)? => {}
                None => return Ok(false),
            }
            if self.row.cells != self.header || self.row.fault.is_some() {
                break;
            }
        }
        if self.layout.looks_for_asides() && table::is_total(&self.row.cells) && self.is_at_last_row(book)? {
            return self.layout.units_and_totals.pass_over("it", "totals").map(|()| false);
        }
        self.row.fault.take().map_or_else(|| self.fill(record).map(|()| true), Err)
    }

    fn is_at_last_row(&mut self, book: &mut Workbook) -> Result<bool> {
        let mut next = Row::default();
        if self.waiting.is_empty() && self.rows.read(book, &mut next)? {
            self.waiting.push_back(next);
        }
        Ok(self.waiting.is_empty())
    }

    fn fill(&mut self, record: &mut Record) -> Result<()> {
        record.reuse(&self.schema).fill(Value::Null);
        for (column, mut cell) in self.row.cells.drain(..).enumerate() {
            if let Some(&Some(field)) = self.fields.get(column) {
                match cell {
                    Value::Timestamp(_) => self.has_timestamps[column] = true,
                    Value::Date(_) if self.has_timestamps[column] => {
                        cell = cell.to_moment().map_or(cell, Value::Timestamp)
                    }
                    _ => {}
                }
                record.values_mut()[field] = cell;
            } else if table::is_filled(&cell) {
                let name = match self.layout.columns {
                    Columns::Given(_) => format!("unknown_field_index_{column}").into(),
                    Columns::Header if self.layout.detects => table::column_name(column),
                    _ => numbered(column),
                };
                match record.entry(&name)? {
                    free @ Value::Missing => *free = cell,
                    _ => return Err(Error::invalid(format!("column {} has no name", column_letters(column)))),
                }
            }
        }
        Ok(())
    }
}

type Names = Vec<Option<Text>>;

impl Layout {
    fn looks_for_asides(&self) -> bool {
        self.detects && self.units_and_totals != Aside::Keep
    }

    /// The index of the first record among a sheet's first rows, and the names of the columns.
    fn names(&self, sample: &[Row], merges: &[Dimensions]) -> Result<(usize, Names)> {
        let is_searched = self.detects && self.starting_row.is_none();
        let at = if is_searched { table::find_header(sample).unwrap_or(0) } else { 0 };
        let (header, below) = (&sample[at], &sample[at + 1..]);
        let width = sample.iter().map(|row| row.cells.len()).max().unwrap_or(0);
        let by_position =
            |schema: &Schema| schema.fields().iter().map(|field| Some(Text::from(&*field.name))).collect();
        let mut names = match &self.columns {
            Columns::Numbered => return Ok((0, (0..width).map(|column| Some(numbered(column))).collect())),
            Columns::Like(first) => return Ok((1, by_position(first))),
            Columns::Header if !self.detects => return Ok((1, names_as_in_nifi(&header.cells))),
            Columns::Header if is_searched && table::is_data(&header.cells, below) => return Err(undecided(header)),
            Columns::Header => table::column_names(&header.cells, below),
            Columns::Given(schema) => {
                let field = |name: &str| table::field_named(schema, name).map(|at| &*schema.fields()[at].name);
                let known = header.cells.iter().filter_map(|cell| field(cell.as_str()?)).count();
                if !self.detects || 2 * known < schema.fields().len().min(header.cells.len()) {
                    let is_in_doubt = is_searched && (at > 0 || !table::is_data(&header.cells, below));
                    return if is_in_doubt { Err(undecided(header)) } else { Ok((0, by_position(schema))) };
                }
                let names = table::column_names(&header.cells, below).into_iter();
                names.map(|name| name.map(|name| field(&name).map_or(name, Text::from))).collect()
            }
        };
        check_merges(header, below, merges)?;
        table::make_distinct(&mut names);
        Ok((at + 1, names))
    }
}

fn undecided(row: &Row) -> Error {
    let advice =
        "give the first row as `starting_row`, or for columns without a header use the strategy `infer-schema`";
    Error::invalid(format!("row {} may be a header or a record; {advice}", row.number))
}

/// A name over several columns that have values is the upper half of a header.
fn check_merges(header: &Row, below: &[Row], merges: &[Dimensions]) -> Result<()> {
    for merge in merges.iter().filter(|merge| merge.start.0 == header.number - 1) {
        let (first, last) = (merge.start.1 as usize, merge.end.1 as usize);
        if below.iter().any(|row| row.cells.iter().take(last.saturating_add(1)).skip(first + 1).any(table::is_filled)) {
            let (row, first, last) = (header.number, column_letters(first), column_letters(last));
            let advice = "give the row that names each column as `starting_row`";
            return Err(Error::invalid(format!("row {row} has one name for the columns {first} to {last}; {advice}")));
        }
    }
    Ok(())
}

fn numbered(column: usize) -> Text {
    format!("column_{column}").into()
}

/// The second `a` is `a_1`.
fn names_as_in_nifi(header: &[Value]) -> Names {
    let mut repeats = HashMap::new();
    let name = |(column, cell): (usize, &Value)| {
        let name = if cell.is_null() { numbered(column) } else { cell.to_text().into() };
        match *repeats.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0) {
            0 => Some(name),
            count => Some(format!("{name}_{count}").into()),
        }
    };
    header.iter().enumerate().map(name).collect()
}
