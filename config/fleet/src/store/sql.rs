//! What the store needs of a database. Statements are written once, in the SQL that both databases share.

use std::borrow::Cow;

use crate::error::{Error, Result};

pub enum Cell<'a> {
    Number(i64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
}

pub struct Row(pub std::vec::IntoIter<Cell<'static>>);

pub trait Sql: Send {
    /// Runs one statement, whose `$1`, `$2`... appear in that order.
    fn run(&mut self, statement: &str, cells: &[Cell]) -> Result<Vec<Row>>;

    /// Runs statements that take and return nothing.
    fn script(&mut self, statements: &str) -> Result<()>;

    /// Begins a transaction beside which no other server migrates.
    fn begin_migration(&mut self) -> Result<()>;

    /// Commits, and wakes the other replicas.
    fn commit(&mut self) -> Result<()>;
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<u64> for Cell<'_> {
    fn from(number: u64) -> Self {
        Self::Number(number.try_into().unwrap_or(i64::MAX))
    }
}

/// Each method takes the next column.
impl Row {
    pub fn number(&mut self) -> Result<u64> {
        let Some(Cell::Number(number)) = self.0.next() else { return Err(misshapen()) };
        Ok(number.unsigned_abs())
    }

    pub fn text(&mut self) -> Result<String> {
        let Some(Cell::Text(text)) = self.0.next() else { return Err(misshapen()) };
        Ok(text.into_owned())
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let Some(Cell::Bytes(bytes)) = self.0.next() else { return Err(misshapen()) };
        Ok(bytes.into_owned())
    }
}

/// The result of a statement that yields one number.
pub fn number(sql: &mut dyn Sql, statement: &str) -> Result<u64> {
    sql.run(statement, &[])?.pop().ok_or_else(misshapen)?.number()
}

pub fn misshapen() -> Error {
    Error::database("a table does not match its schema")
}
