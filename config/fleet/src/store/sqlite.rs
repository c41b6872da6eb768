//! The embedded database.

use std::path::Path;

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::sql::{Cell, Row, Sql};
use crate::error::{Error, Result};

pub fn connect(path: &Path) -> Result<Box<dyn Sql>> {
    let mut connection = Connection::open(path).map_err(Error::database)?;
    connection.script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 8388608")?;
    Ok(Box::new(connection))
}

fn query(connection: &Connection, statement: &str, cells: &[Cell]) -> rusqlite::Result<Vec<Row>> {
    let mut statement = connection.prepare(statement)?;
    for (index, cell) in (1_usize..).zip(cells) {
        match cell {
            Cell::Number(number) => statement.raw_bind_parameter(index, number),
            Cell::Text(text) => statement.raw_bind_parameter(index, &**text),
            Cell::Bytes(bytes) => statement.raw_bind_parameter(index, &**bytes),
        }?;
    }
    let columns = statement.column_count();
    let read = |row: &rusqlite::Row| {
        let cells = (0..columns).map(|column| match row.get_ref(column)? {
            ValueRef::Integer(number) => Ok(Cell::Number(number)),
            ValueRef::Blob(bytes) => Ok(Cell::Bytes(bytes.to_vec().into())),
            _ => Ok(Cell::Text(row.get::<_, String>(column)?.into())),
        });
        Ok(Row(cells.collect::<rusqlite::Result<Vec<_>>>()?.into_iter()))
    };
    statement.raw_query().mapped(read).collect()
}

impl Sql for Connection {
    fn run(&mut self, statement: &str, cells: &[Cell]) -> Result<Vec<Row>> {
        query(self, statement, cells).map_err(Error::database)
    }

    fn script(&mut self, statements: &str) -> Result<()> {
        self.execute_batch(statements).map_err(Error::database)
    }

    fn begin_migration(&mut self) -> Result<()> {
        self.script("BEGIN IMMEDIATE")
    }

    fn commit(&mut self) -> Result<()> {
        self.script("COMMIT")
    }
}
