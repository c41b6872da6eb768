//! Tables as people lay them out, in CSV or a spreadsheet: a title above the header, empty rows, unnamed columns.
//!
//! Each function takes rows of cells. [`find_header`] needs only the first [`SAMPLE_ROWS`] that are not blank.

use std::collections::HashSet;

use weir_api::{Choice, Error, Result, normalize};

use crate::{Schema, Text, Value};

/// How many rows that are not blank show a table's layout.
pub const SAMPLE_ROWS: usize = 40;

#[inline]
pub fn is_filled(cell: &Value) -> bool {
    !cell.is_null() && cell.as_str().is_none_or(|text| !text.trim_start().is_empty())
}

#[inline]
pub fn is_blank(row: &[Value]) -> bool {
    !row.iter().any(is_filled)
}

/// How many cells there are up to the last filled one.
pub fn extent(row: &[Value]) -> usize {
    row.iter().rposition(is_filled).map_or(0, |last| last + 1)
}

fn filled(row: &[Value]) -> usize {
    row.iter().filter(|cell| is_filled(cell)).count()
}

/// Whether a cell is a number, a date or the like, as a column's name seldom is.
fn is_figure(cell: &Value) -> bool {
    let Some(text) = cell.as_str() else { return !cell.is_null() };
    text.trim_start_matches([' ', '-', '+']).starts_with(|first: char| first.is_ascii_digit())
        && !text.contains(|next: char| next.is_alphabetic() && !matches!(next, 'e' | 'E' | 'T' | 'Z'))
}

/// Whether some column has a word in `row` and a figure below it.
fn stands_out(row: &[Value], below: &[impl AsRef<[Value]>]) -> bool {
    let has_figure = |column| below.iter().any(|row| row.as_ref().get(column).is_some_and(is_figure));
    row.iter().enumerate().any(|(column, cell)| is_filled(cell) && !is_figure(cell) && has_figure(column))
}

/// The index of the header: the first row that is not blank, unless that is plainly a title or a note.
pub fn find_header(rows: &[impl AsRef<[Value]>]) -> Option<usize> {
    let first = rows.iter().position(|row| !is_blank(row.as_ref()))?;
    let (mut widest_above, mut header) = (filled(rows[first].as_ref()), first);
    for (index, row) in rows.iter().map(AsRef::as_ref).enumerate().skip(first + 1) {
        let (width, below) = (filled(row), &rows[index + 1..]);
        if width > widest_above {
            let is_set_apart = is_blank(rows[index - 1].as_ref());
            let is_under_notes = widest_above <= (width / 2).max(2) || is_set_apart;
            let mut widths = below.iter().map(|row| filled(row.as_ref())).filter(|&width| width > 0).peekable();
            let heads_a_table =
                if widths.peek().is_some() { widths.any(|width| width > widest_above) } else { is_set_apart };
            // A spreadsheet pads a title to the width of the table.
            let is_padded = matches!(rows[index - 1].as_ref(), [title, _, ..] if is_filled(title));
            let is_under_title = widest_above == 1 && (width > 2 || is_padded);
            let is_plain = is_set_apart || is_under_title || stands_out(row, below);
            if is_under_notes && heads_a_table && is_plain && !is_data(row, below) {
                header = index;
            }
            // Notes may be a title and then pairs, but anything wider is the table.
            if width > 2 {
                break;
            }
            widest_above = width;
        }
    }
    Some(header)
}

/// Whether a row that should be the header looks like the rows below it.
pub fn is_data(row: &[Value], below: &[impl AsRef<[Value]>]) -> bool {
    row.iter().any(is_figure) && !stands_out(row, below)
}

/// Whether the first row under the header gives units or more names: it has only words, and either each is above
/// a column of figures, or each such column has one.
pub fn is_units(row: &[Value], below: &[impl AsRef<[Value]>]) -> bool {
    let is_above_figures = |column| {
        let cells = below.iter().filter_map(|row| row.as_ref().get(column)).filter(|cell| is_filled(cell));
        cells.clone().count() > 1 && cells.clone().all(is_figure)
    };
    let fits = |(column, cell): (usize, &Value)| !is_filled(cell) || (!is_figure(cell) && is_above_figures(column));
    let is_name = |text: &str| {
        text.starts_with(char::is_alphabetic)
            && !text.contains(|next: char| next.is_ascii_digit())
            && !["n/a", "na", "nan", "inf", "null", "none", "unknown"].iter().any(|it| it.eq_ignore_ascii_case(text))
    };
    let are_names = row.iter().all(|cell| cell.as_str().is_some_and(is_name)) && (0..row.len()).any(is_above_figures);
    row.len() > 1 && !is_blank(row) && (are_names || row.iter().enumerate().all(fits))
}

/// Whether a row, if it is the last, sums up the others: a word such as `Total`, and then only figures.
#[inline]
pub fn is_total(row: &[Value]) -> bool {
    const WORDS: [&str; 7] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale"];
    let is_word = |text: &str| WORDS.iter().any(|word| word.eq_ignore_ascii_case(text.trim_end_matches(':')));
    let mut cells = row.iter().filter(|cell| !cell.is_null()).peekable();
    cells.next().and_then(Value::as_str).is_some_and(is_word) && cells.peek().is_some() && cells.all(is_figure)
}

/// What becomes of a row of units or totals.
#[derive(Choice, Clone, Copy, PartialEq, Eq)]
pub enum Aside {
    /// It is an error, since it may also be a record.
    Fail,
    /// It is left out.
    Skip,
    /// It is a record.
    Keep,
}

impl Aside {
    /// Fails unless `row`, which looks like a row of `what`, may be left out.
    pub fn pass_over(self, row: impl std::fmt::Display, what: &str) -> Result<()> {
        if self == Self::Fail {
            let advice = "set `units_and_totals` to `skip` or `keep`";
            return Err(Error::invalid(format!("{row} looks like a row of {what}; {advice}")));
        }
        Ok(())
    }
}

/// The field that a cell names, whatever its case and punctuation.
pub fn field_named(schema: &Schema, name: &str) -> Option<usize> {
    schema.resolve(name).or_else(|| {
        let name = Some(normalize(name)).filter(|name| !name.is_empty())?;
        schema.fields().iter().position(|field| normalize(&field.name) == name)
    })
}

/// The name of a column that has none, counted from 0.
pub fn column_name(column: usize) -> Text {
    compact_str::format_compact!("column_{}", column + 1)
}

/// A name for each cell of the header. An unnamed column gets none if it is empty, and otherwise `column_3`.
pub fn column_names(header: &[Value], below: &[impl AsRef<[Value]>]) -> Vec<Option<Text>> {
    let is_used = |column| below.iter().any(|row| row.as_ref().get(column).is_some_and(is_filled));
    let name = |(column, cell): (usize, &Value)| match is_filled(cell) {
        true => Some(cell.to_text().trim().into()),
        false => is_used(column).then(|| column_name(column)),
    };
    header.iter().enumerate().map(name).collect()
}

/// Renames the second `name` to `name_2`, and so on.
pub fn make_distinct(names: &mut [Option<Text>]) {
    let mut taken: HashSet<Text> = names.iter().flatten().cloned().collect();
    let mut counts = std::collections::HashMap::new();
    for name in names.iter_mut().flatten() {
        let count = counts.entry(name.clone()).or_insert(0);
        *count += 1;
        while *count > 1 {
            let numbered = compact_str::format_compact!("{name}_{count}");
            if taken.insert(numbered.clone()) {
                *name = numbered;
                break;
            }
            *count += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_passed_over_only_where_it_plainly_is_one() {
        let cases = [
            ("a,b/1,2", 0),
            ("/,/a,b/1,2", 2),
            ("Report/a,b/1,2", 1),
            ("Report,,//a,b,c/x,y,z", 2),
            ("Report/Site,North/Day,2024-01-02/a,b,c/x,2,z", 3),
            ("Report/Site,North/By,Ann//a,b,c/x,y,z", 4),
            ("Report//a,b", 2),
            ("Report,/a,b/x,y", 1),
            ("name/Doe,John/Roe,Jane", 0),
            ("price/1,5/2,5", 0),
            ("a,b/x,y,z/p,q", 0),
            (",a,b/0,x,1/1,y,2", 0),
            (",a,b/p,x,y/q,z,w", 0),
            ("a,b,c/x,,/p,q,r/1,2,3", 0),
        ];
        for (table, header) in cases {
            let rows: Vec<Vec<Value>> = table.split('/').map(|row| row.split(',').map(Value::from).collect()).collect();
            assert_eq!(find_header(&rows), Some(header), "{table}");
        }
    }

    #[test]
    fn repeated_names_are_numbered() {
        let mut names = ["a", "a", "a_2", "a"].map(|name| Some(name.into()));
        make_distinct(&mut names);
        assert_eq!(names.map(Option::unwrap), ["a", "a_3", "a_2", "a_4"]);
    }
}
