//! The processors that read.

mod cursor;
mod execute_sql;
mod generate_table_fetch;
mod json;
mod list_database_tables;
mod output;
mod polling;
mod query_database_table;
mod shape;
mod table_reader;

use weir_api::Subject;
use weir_api::prelude::*;

pub use execute_sql::ExecuteSql;
pub use generate_table_fetch::GenerateTableFetch;
pub use list_database_tables::ListDatabaseTables;
pub use query_database_table::{QueryDatabaseTable, QueryDatabaseTableRecord};
pub use shape::{Shape, Typing};

use crate::database::{Flavor, Pool};

/// What follows `SELECT`. The flow's own list may have any SQL, and one from attributes only names.
pub fn selection(columns: Option<&Expr>, item: &dyn Subject, flavor: Flavor) -> Result<String> {
    let Some(columns) = columns else { return Ok("*".into()) };
    let list = columns.text(item)?;
    let is_plain = list.chars().all(|it| it.is_alphanumeric() || "_, ".contains(it))
        && list
            .split(',')
            .all(|name| !name.trim().contains(' ') && !name.trim().starts_with(|it: char| it.is_numeric()));
    Ok(match list.trim() {
        "" | "*" => "*".into(),
        sql if columns.constant().is_some() && !is_plain => sql.to_owned(),
        names => flavor.names(names)?.join(", "),
    })
}

/// The rows of a table that are wanted.
#[derive(Properties)]
#[inert("Database Type", "the connection tells the database", alias = "db-fetch-db-type")]
#[refused("Database Dialect Service", "the connection tells the database")]
struct Extent {
    /// The database.
    #[property(name = "Database Connection Pooling Service", alias = "DB Controller Service")]
    pool: Service<Pool>,
    /// The table or view, perhaps with its schema: `plant.readings`.
    #[property]
    table_name: Expr,
    /// The columns, separated by commas. Unset, all are returned.
    #[property(name = "Columns to Return")]
    columns: Option<Expr>,
    /// Columns whose values only grow, separated by commas. Rows are ordered by the first, then by the second and so
    /// on, and each run starts where the last one ended. Unset, each run takes all rows.
    #[property(name = "Maximum-value Columns")]
    maximum_columns: Option<Expr>,
    /// A condition in SQL that the rows must meet.
    #[property(name = "Additional WHERE Clause", alias = "db-fetch-where-clause", alias = "Where Clause")]
    condition: Option<Expr>,
    /// The longest that a query may take. Zero sets no limit.
    #[property(default = "0 seconds")]
    max_wait_time: Expr<Duration>,
}
