//! Reads a file as a table: finds its header, and gives each row as a record of text.

use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Record, Schema, Text, TextInput, Type, Value, table};

use crate::CsvInput;
use crate::lexer::{Lexer, Row, excerpt};
use crate::sample::{Sample, skip_line, take_separator_line};
use crate::syntax::Trim;

/// Where the names of the columns come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Header {
    /// From a header.
    Present,
    /// From a header, which with `Detect Layout` must look like one. Given a schema, there need be none.
    Likely,
    /// From the schema, though there is a header.
    Ignored,
    /// From the schema, or else they are numbered.
    Absent,
}

/// Which cell is which field.
#[derive(Default)]
struct Columns {
    /// Without repeats, all strings.
    schema: Arc<Schema>,
    /// What the schema was made from.
    names: Vec<Option<Text>>,
    fields: Vec<Option<usize>>,
    /// The numbers of cells that a row may have: up to the last name, as in the header, and as in all sampled rows.
    widths: [usize; 3],
    header: Vec<Value>,
}

/// Reads one file after another.
pub struct RowReader {
    settings: Arc<CsvInput>,
    input: TextInput,
    lexer: Option<Lexer>,
    sample: Sample,
    /// The first row of the sample that is data.
    body: usize,
    columns: Columns,
    keeps_extra_values: bool,
    row: Row,
}

impl RowReader {
    pub fn new(settings: Arc<CsvInput>) -> Self {
        let input = TextInput::new(settings.format.character_set, settings.detect_layout);
        let (sample, columns, row) = Default::default();
        Self { settings, input, lexer: None, sample, body: 0, columns, keeps_extra_values: false, row }
    }

    /// Starts on a file whose header names the columns, and returns them as string fields.
    pub fn open_file(&mut self, file: impl std::io::Read + Send + 'static) -> Result<Arc<Schema>> {
        self.input.open_stream(Box::new(file))?;
        self.start(&NoAttributes, Header::Present, None)
    }

    /// Starts on content, and returns its columns as string fields. `item` serves the expressions.
    pub fn open(
        &mut self,
        content: &Content,
        item: &dyn Subject,
        header: Header,
        schema: Option<&Schema>,
    ) -> Result<Arc<Schema>> {
        self.input.open(content)?;
        self.start(item, header, schema)
    }

    /// Overwrites `record` with the next row, whose values are strings or null. False at the end.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        let Some(lexer) = &mut self.lexer else { return Ok(false) };
        let (row, columns, settings) = (&mut self.row, &self.columns, &*self.settings);
        loop {
            if !next_row(lexer, &mut self.input, row)? {
                return Ok(false);
            }
            let is_layout = settings.detect_layout && (row.is_blank() || row.cells == columns.header);
            if !is_layout && !row.cells.is_empty() {
                break;
            }
            self.input.take(row.length);
        }
        if settings.looks_for_asides() && table::is_total(&row.cells) {
            if self.input.text().len() < row.length + 4096 {
                self.input.extend()?;
            }
            if self.input.is_all() && !self.input.text()[row.length..].contains(char::is_alphanumeric) {
                return settings.pass_over(self.input.take(row.length), "totals").map(|()| false);
            }
        }
        let line = self.input.take(row.length);
        if !settings.allow_ragged_rows && !columns.widths.contains(&row.cells.len()) {
            return Err(ragged(line, row.cells.len(), columns.widths[0]));
        }
        let values = record.reuse(&columns.schema);
        if row.cells.len() < columns.fields.len() {
            values.fill(Value::Missing);
        }
        let mut has_extra = false;
        for (index, cell) in row.cells.iter_mut().enumerate() {
            match columns.fields.get(index) {
                Some(&Some(field)) => std::mem::swap(&mut values[field], cell),
                _ => has_extra |= table::is_filled(cell),
            }
        }
        if has_extra && !settings.allow_ragged_rows {
            return Err(Error::invalid(format!("{} has a value in a column without a name", excerpt(line))));
        }
        if has_extra && self.keeps_extra_values {
            let is_extra = |(index, _): &(usize, &Value)| columns.fields.get(*index).is_none_or(Option::is_none);
            for (index, cell) in row.cells.iter().enumerate().filter(is_extra) {
                record.set(&format!("unknown_field_index_{index}"), cell.clone())?;
            }
        }
        Ok(true)
    }

    pub fn close(&mut self) {
        self.input.close();
    }

    pub(crate) fn separator(&self) -> &str {
        self.lexer.as_ref().map_or("", |lexer| &lexer.syntax.separator)
    }

    /// Whether the sample has all the rows, and `is_true` of each of their values.
    pub(crate) fn is_true_of_all(&self, is_true: impl Fn(&str) -> bool) -> bool {
        let rows = &self.sample.rows()[self.body..];
        self.input.is_all()
            && rows.iter().map(|row| row.length).sum::<usize>() == self.input.text().len()
            && rows.iter().flat_map(|row| &row.cells).filter_map(Value::as_str).all(is_true)
    }

    /// The texts of a field in the first rows, if the layout was detected.
    pub(crate) fn first_values(&self, field: usize) -> impl Iterator<Item = &str> {
        let cell = self.columns.fields.iter().rposition(|known| *known == Some(field));
        self.sample.rows()[self.body..].iter().filter_map(move |row| row.cells.get(cell?)?.as_str())
    }

    fn start(&mut self, item: &dyn Subject, header: Header, schema: Option<&Schema>) -> Result<Arc<Schema>> {
        self.keeps_extra_values = self.settings.detect_layout || schema.is_some();
        self.take_sample(item).map_err(|error| error.context("the first row"))?;
        let at = self.find_header(header, schema)?;
        self.body = at.map_or(0, |at| at + 1);
        let (above, below) = self.sample.rows().split_at(self.body);
        let cells = above.last().map_or(&[][..], |row| &row.cells);
        let mut widths = below.iter().filter(|row| !row.is_blank()).map(|row| row.cells.len());
        let first_width = widths.next();
        let names = match (schema, at.is_none() || header == Header::Ignored) {
            (Some(schema), true) => schema.fields().iter().map(|field| Some(Text::from(&*field.name))).collect(),
            (None, true) => (0..first_width.unwrap_or(0)).map(|column| Some(table::column_name(column))).collect(),
            (_, false) => self.names(cells, below, schema)?,
        };
        let extent = names.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let is_padded = below.iter().all(|row| table::extent(&row.cells) <= extent);
        let usual = first_width.filter(|&first| first > extent && is_padded && widths.all(|width| width == first));
        self.columns.widths = [extent, names.len(), usual.unwrap_or(extent)];
        self.columns.header.clear();
        // In a single column, a value may well equal the name.
        self.columns.header.extend_from_slice(if extent > 1 { cells } else { &[] });
        self.input.take(above.iter().map(|row| row.length).sum());
        if let Some((first, rest)) = below.split_first()
            && at.is_some()
            && self.settings.looks_for_asides()
            && table::is_units(&first.cells, rest)
        {
            self.settings.pass_over(
                self.input.take(first.length),
                "units or names (`skip_lines` passes over an upper header)",
            )?;
            self.body += 1;
        }
        if names != self.columns.names {
            self.name_columns(names)?;
        }
        Ok(Arc::clone(&self.columns.schema))
    }

    fn take_sample(&mut self, item: &dyn Subject) -> Result<()> {
        let (settings, input) = (&*self.settings, &mut self.input);
        let trim = match (settings.trim_fields, settings.detect_layout) {
            (false, _) => Trim::Nothing,
            (true, true) => Trim::OutsideQuotes,
            (true, false) => Trim::Everything,
        };
        let mut syntax = settings.format.syntax(item, trim, settings.detect_layout)?;
        for _ in 0..settings.skip_lines.unwrap_or(0) {
            skip_line(input)?;
        }
        let mut is_open = settings.detect_layout && syntax.is_separator_open;
        if settings.detect_layout
            && let Some(named) = take_separator_line(input)?
            && std::mem::take(&mut is_open)
        {
            syntax.separator = Text::from_iter([named]);
        }
        loop {
            if is_open {
                self.sample.find_separator(&mut syntax, input);
            }
            let lexer = self.lexer.insert(Lexer::new(syntax.clone()));
            self.sample.read(lexer, input, if settings.detect_layout { table::SAMPLE_ROWS } else { 1 });
            let rows = self.sample.rows();
            if rows.iter().any(|row| if settings.detect_layout { !row.is_blank() } else { !row.cells.is_empty() }) {
                return Ok(());
            }
            input.take(rows.iter().map(|row| row.length).sum());
            if !next_row(lexer, input, &mut self.row)? {
                self.sample.read(lexer, input, 0);
                return Ok(());
            }
        }
    }

    /// The header's place in the sample.
    fn find_header(&self, header: Header, schema: Option<&Schema>) -> Result<Option<usize>> {
        let rows = self.sample.rows();
        if header == Header::Absent {
            return Ok(None);
        } else if !self.settings.detect_layout {
            return Ok(rows.iter().position(|row| !row.cells.is_empty()));
        }
        let found = match self.settings.skip_lines {
            None => table::find_header(rows),
            Some(_) => rows.iter().position(|row| !row.is_blank()),
        };
        let Some(at) = found.filter(|_| header == Header::Likely) else { return Ok(found) };
        let cells = &rows[at].cells;
        if let Some(schema) = schema {
            let names = cells.iter().filter_map(Value::as_str).filter_map(|name| table::field_named(schema, name));
            if 2 * names.count() >= schema.fields().len().min(table::extent(cells)) {
                return Ok(found);
            } else if rows[..at].iter().all(Row::is_blank) {
                return Ok(None);
            }
        } else if !table::is_data(cells, &rows[at + 1..]) {
            return Ok(found);
        }
        let line = excerpt(&self.input.text()[rows[..at].iter().map(|row| row.length).sum()..]);
        Err(Error::invalid(format!("{line} may be a header or a record; say which with `treat_first_line_as_header`")))
    }

    fn names(&self, header: &[Value], below: &[Row], schema: Option<&Schema>) -> Result<Vec<Option<Text>>> {
        if !self.settings.detect_layout {
            return Ok(header.iter().map(|cell| Some(cell.to_text().into())).collect());
        }
        let mut names = table::column_names(header, below);
        let Some(schema) = schema else { return Ok(names) };
        let mut is_any_known = false;
        for name in names.iter_mut().flatten() {
            if let Some(field) = table::field_named(schema, name) {
                (*name, is_any_known) = (Text::from(&*schema.fields()[field].name), true);
            }
        }
        is_any_known.then_some(names).ok_or_else(|| {
            Error::invalid("the header names no field of the schema; `ignore_csv_header_column_names` goes by position")
        })
    }

    fn name_columns(&mut self, names: Vec<Option<Text>>) -> Result<()> {
        let mut distinct = names.clone();
        table::make_distinct(&mut distinct);
        let repeat = names.iter().zip(&distinct).find_map(|(name, new)| name.as_ref().filter(|_| name != new));
        if let Some(name) = repeat.filter(|_| !self.settings.allow_duplicate_header_names) {
            return Err(Error::invalid(format!("the header has two columns named `{name}`")));
        }
        let used = if self.settings.detect_layout { &distinct } else { &names };
        let firsts = used.iter().zip(&distinct).filter_map(|(name, new)| name.as_ref().filter(|_| name == new));
        let schema = Schema::of_names(firsts, &Type::String)?;
        self.columns.fields = used.iter().map(|name| schema.position(name.as_ref()?)).collect();
        (self.columns.schema, self.columns.names) = (schema, names);
        Ok(())
    }
}

/// Reads the row at the front of the input, and leaves it there.
#[inline]
fn next_row(lexer: &mut Lexer, input: &mut TextInput, row: &mut Row) -> Result<bool> {
    while !lexer.row(input.text(), input.is_all(), row)? {
        if input.is_all() {
            return Ok(false);
        }
        let is_in_quotes = row.has_quotes && input.text().len() > weir_record::MAX_RECORD_SIZE;
        input.extend().map_err(|error| if is_in_quotes { error.context("a quote may be unclosed") } else { error })?;
    }
    Ok(true)
}

#[cold]
fn ragged(line: &str, count: usize, expected: usize) -> Error {
    let advice = match count < expected {
        true => "if only the last ones are left out, set `allow_ragged_rows`",
        false => "quote a value that has a separator or a decimal comma, or pass over a title with `skip_lines`",
    };
    Error::invalid(format!("{} has {count} values where the table has {expected} columns; {advice}", excerpt(line)))
}
