//! The first rows of a file, and the separator that they show.

use std::cmp::Reverse;

use weir_api::Result;
use weir_record::{TextInput, table};

use crate::lexer::{Lexer, Row};
use crate::syntax::Syntax;

/// The rarer a character is inside values, the earlier it stands.
const SEPARATORS: [&str; 5] = ["\x01", "\t", ";", "|", ","];
/// Blank rows count towards this.
const MOST_ROWS: usize = 1000;

#[derive(Default)]
pub struct Sample {
    /// Those from `count` on are kept for their buffers.
    rows: Vec<Row>,
    count: usize,
}

impl Sample {
    pub fn rows(&self) -> &[Row] {
        &self.rows[..self.count]
    }

    /// Looks at up to `wanted` rows that are not blank, and takes nothing from `input`. It stops before a row with
    /// a fault, which is for whoever reads that row to report, and says whether it met one.
    pub fn read(&mut self, lexer: &mut Lexer, input: &TextInput, wanted: usize) -> bool {
        let (mut text, mut filled) = (input.text(), 0);
        self.count = 0;
        while filled < wanted && self.count < MOST_ROWS && !text.is_empty() {
            if self.count == self.rows.len() {
                self.rows.push(Row::default());
            }
            let row = &mut self.rows[self.count];
            match lexer.row(text, input.is_all(), row) {
                Ok(true) => text = &text[row.length..],
                other => return other.is_err(),
            }
            filled += usize::from(!row.is_blank());
            self.count += 1;
        }
        false
    }

    /// Gives `syntax` the separator with which the most rows are as wide as the header.
    pub fn find_separator(&mut self, syntax: &mut Syntax, input: &TextInput) {
        let is_free = |mark: &&str| ![&syntax.quote, &syntax.escape, &syntax.terminator].iter().any(|it| it == mark);
        let occurs = |mark: &&str| memchr::memchr(mark.as_bytes()[0], input.text().as_bytes()).is_some();
        let candidates = SEPARATORS.into_iter().filter(is_free).filter(occurs);
        if candidates.clone().all(|separator| separator == ",") {
            return;
        }
        let scored = candidates.filter_map(|separator| {
            let mut lexer = Lexer::new(Syntax { separator: separator.into(), ..syntax.clone() });
            let has_fault = self.read(&mut lexer, input, table::SAMPLE_ROWS);
            let rows = &self.rows()[table::find_header(self.rows())?..];
            let (width, extent) = (rows[0].cells.len(), table::extent(&rows[0].cells));
            let fits = |row: &&Row| row.cells.len() >= extent && table::extent(&row.cells) <= width;
            let misfits = rows.iter().filter(|row| !row.is_blank() && !fits(row)).count() + usize::from(has_fault);
            (width > 1).then_some((separator, (misfits, Reverse(width))))
        });
        if let Some((separator, _)) = scored.min_by_key(|(_, score)| *score) {
            syntax.separator = separator.into();
        }
    }
}

/// Takes Excel's first line `sep=;`, if it is there, and returns the separator.
pub fn take_separator_line(input: &mut TextInput) -> Result<Option<char>> {
    let text = input.text().strip_prefix('"').unwrap_or(input.text());
    let named = text.get(..4).filter(|start| start.eq_ignore_ascii_case("sep=")).and_then(|_| text[4..].chars().next());
    let Some(separator) = named.filter(|separator| !separator.is_alphanumeric() && !"\r\n\"".contains(*separator))
    else {
        return Ok(None);
    };
    if !text[4..].trim_start_matches([separator, '"', ' ']).starts_with(['\r', '\n']) {
        return Ok(None);
    }
    skip_line(input).map(|()| Some(separator))
}

/// Takes one line, whatever quotes it has.
pub fn skip_line(input: &mut TextInput) -> Result<()> {
    loop {
        let text = input.text();
        let end = text.find(['\r', '\n']).map_or(text.len(), |at| at + 1 + usize::from(text[at..].starts_with("\r\n")));
        if end < text.len() || input.is_all() {
            input.take(end);
            return Ok(());
        }
        input.extend()?;
    }
}
