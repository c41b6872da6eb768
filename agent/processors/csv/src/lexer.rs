//! Cuts one row from the front of a text.
//!
//! The `csv` crate cannot serve: it knows only marks of one byte and escapes inside quotes, and takes an unclosed
//! quote without complaint. The tests compare the two where both apply.

use weir_api::{Error, Result};
use weir_record::{MAX_FIELDS, Value, table};

use crate::syntax::{Syntax, Trim, first_bytes, stands_at};

/// Each cell is a string, or null if it is empty.
#[derive(Default)]
pub struct Row {
    pub cells: Vec<Value>,
    pub has_quotes: bool,
    /// Its size in the text, with its line ending.
    pub length: usize,
}

impl Row {
    /// `""` is how a writer says that a record of nulls is meant.
    #[inline]
    pub fn is_blank(&self) -> bool {
        !self.has_quotes && table::is_blank(&self.cells)
    }
}

impl AsRef<[Value]> for Row {
    fn as_ref(&self) -> &[Value] {
        &self.cells
    }
}

pub struct Lexer {
    pub syntax: Syntax,
    stops: [bool; 256],
    /// A cell whose text differs from its spelling.
    unescaped: String,
}

impl Lexer {
    pub fn new(syntax: Syntax) -> Self {
        let stops = first_bytes(&[&syntax.separator, &syntax.terminator, &syntax.escape]);
        Self { syntax, stops, unescaped: String::new() }
    }

    /// False if there is no row, or if it may go on beyond the text. A line that is skipped is a row without cells.
    pub fn row(&mut self, text: &str, is_all: bool, row: &mut Row) -> Result<bool> {
        row.has_quotes = false;
        let (mut at, mut count) = (0, 0);
        if stands_at(&self.syntax.comment, text, 0) {
            at = memchr::memchr2(b'\n', b'\r', text.as_bytes()).unwrap_or(text.len());
        } else if !self.syntax.skips_empty_lines || self.ending(text, 0).is_none() {
            loop {
                if count == row.cells.len() {
                    grow(row)?;
                }
                let Some(end) = self.cell(text, at, is_all, row, count)? else { return Ok(false) };
                (at, count) = (end, count + 1);
                if !stands_at(&self.syntax.separator, text, at) {
                    break;
                }
                at += self.syntax.separator.len();
            }
        }
        row.cells.truncate(count);
        match self.ending(text, at) {
            Some(length) => row.length = at + length,
            // What follows may be the start of a mark.
            None if !is_all && text.len() - at < self.syntax.separator.len().max(self.syntax.terminator.len()) => {
                return Ok(false);
            }
            None => {
                let rest = excerpt(&text[at..]);
                return Err(Error::invalid(format!(
                    "{rest} follows a closing quote; a quote is unclosed, or not doubled"
                )));
            }
        }
        Ok(row.length < text.len() || (is_all && row.length > 0))
    }

    /// The length of the line ending at `at`.
    #[inline]
    fn ending(&self, text: &str, at: usize) -> Option<usize> {
        match &text.as_bytes()[at..] {
            [] => Some(0),
            [b'\r', b'\n', ..] => Some(2),
            [b'\r' | b'\n', ..] => Some(1),
            _ => stands_at(&self.syntax.terminator, text, at).then(|| self.syntax.terminator.len()),
        }
    }

    #[inline]
    fn after_spaces(&self, text: &str, mut at: usize) -> usize {
        while matches!(text.as_bytes().get(at), Some(b' ' | b'\t')) && !stands_at(&self.syntax.separator, text, at) {
            at += 1;
        }
        at
    }

    /// Reads the cell at `start`, and returns where it ends.
    #[inline]
    fn cell(&mut self, text: &str, start: usize, is_all: bool, row: &mut Row, index: usize) -> Result<Option<usize>> {
        let start = if self.syntax.trim == Trim::OutsideQuotes { self.after_spaces(text, start) } else { start };
        let is_quoted = stands_at(&self.syntax.quote, text, start);
        self.unescaped.clear();
        let (spelt, end) = if is_quoted {
            row.has_quotes = true;
            let inside = start + self.syntax.quote.len();
            match self.closing_quote(text, inside) {
                Some(close) => (&text[inside..close], self.after_spaces(text, close + self.syntax.quote.len())),
                None if !is_all => return Ok(None),
                None => {
                    return Err(Error::invalid(format!("the quote of {} is never closed", excerpt(&text[start..]))));
                }
            }
        } else {
            let end = self.bare_end(text, start);
            (&text[start..end], end)
        };
        let trims = self.syntax.trim == Trim::Everything || (self.syntax.trim == Trim::OutsideQuotes && !is_quoted);
        let trimmed = |text| if trims { str::trim_ascii(text) } else { text };
        let value = trimmed(if self.unescaped.is_empty() { spelt } else { &self.unescaped });
        if value.is_empty() || self.syntax.null.as_ref().is_some_and(|null| null == trimmed(spelt)) {
            row.cells[index] = Value::Null;
        } else {
            row.cells[index].set_str(value);
        }
        Ok(Some(end))
    }

    #[inline]
    fn bare_end(&mut self, text: &str, start: usize) -> usize {
        let (bytes, mut at, mut copied) = (text.as_bytes(), start, start);
        loop {
            at += bytes[at..].iter().position(|&byte| self.stops[usize::from(byte)]).unwrap_or(bytes.len() - at);
            if stands_at(&self.syntax.separator, text, at) || self.ending(text, at).is_some() {
                break;
            } else if stands_at(&self.syntax.escape, text, at) {
                at = self.unescape(text, copied, at);
                copied = at;
            } else {
                at += 1;
            }
        }
        if copied > start {
            self.unescaped += &text[copied..at];
        }
        at
    }

    fn closing_quote(&mut self, text: &str, start: usize) -> Option<usize> {
        let quote = self.syntax.quote.as_bytes()[0];
        let escape = self.syntax.escape.bytes().next().unwrap_or(quote);
        let (mut at, mut copied) = (start, start);
        loop {
            at += memchr::memchr2(quote, escape, &text.as_bytes()[at..])?;
            let after = at + self.syntax.quote.len();
            if stands_at(&self.syntax.escape, text, at) {
                at = self.unescape(text, copied, at);
                copied = at;
            } else if !stands_at(&self.syntax.quote, text, at) {
                at += 1;
            } else if stands_at(&self.syntax.quote, text, after) {
                self.unescaped += &text[copied..after];
                at = after + self.syntax.quote.len();
                copied = at;
            } else {
                break;
            }
        }
        if copied > start {
            self.unescaped += &text[copied..at];
        }
        Some(at)
    }

    /// Copies the text from `copied` up to the escape at `at`, and what that stands for. Returns where it ends.
    fn unescape(&mut self, text: &str, copied: usize, at: usize) -> usize {
        let Syntax { separator, terminator, quote, escape, comment, .. } = &self.syntax;
        let next = at + escape.len();
        let mark = [separator, quote, escape, comment, terminator].into_iter().find(|it| stands_at(it, text, next));
        let (meaning, length) = match (mark, text.as_bytes().get(next)) {
            (Some(mark), _) => (mark.as_str(), mark.len()),
            (_, Some(b'n' | b'\n')) => ("\n", 1),
            (_, Some(b'r' | b'\r')) => ("\r", 1),
            (_, Some(b't' | b'\t')) => ("\t", 1),
            (_, Some(b'b')) => ("\x08", 1),
            (_, Some(b'f')) => ("\x0c", 1),
            _ => (escape.as_str(), 0),
        };
        self.unescaped.extend([&text[copied..at], meaning]);
        next + length
    }
}

#[cold]
fn grow(row: &mut Row) -> Result<()> {
    if row.cells.len() == MAX_FIELDS {
        return Err(Error::invalid(format!("a row has more than {MAX_FIELDS} values")));
    }
    row.cells.push(Value::Null);
    Ok(())
}

/// The start of the first line, for a message.
pub fn excerpt(text: &str) -> String {
    Value::from(text[..text.floor_char_boundary(80)].split(['\r', '\n']).next()).describe()
}
