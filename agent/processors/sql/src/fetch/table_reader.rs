//! Reads a table on from its cursor.

use std::collections::HashMap;

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};
use weir_api::prelude::*;
use weir_record::{Value, Writer};

use super::cursor::{Mark, Order, enclosed};
use super::output::{Output, Results};
use super::polling::{Poll, Polling};
use super::{Extent, Typing, selection};
use crate::arguments::text_of;
use crate::database::{Column, Flavor, Lease, Pool, Rows};

/// About this many bytes of items go into one commit.
const COMMIT_SIZE: u64 = 1024 * 1024;

#[derive(Properties)]
#[inert("Set Auto Commit", "rows stream in either case")]
pub struct Reading {
    #[property(flatten)]
    extent: Extent,
    /// A query to read in place of the table. `Table Name` then only names it.
    #[property(alias = "db-fetch-sql-query", expand)]
    custom_query: Option<String>,
    /// Where the first run starts, unless an initial value says.
    #[property(default = "Start at Beginning")]
    initial_load_strategy: Start,
    /// The most items of one run, given a limit on their rows. The next run goes on from there. Zero sets no limit.
    #[property(name = "Maximum Number of Fragments", alias = "qdbt-max-frags", default = "0", expand)]
    most_items: u64,
    /// Unset, it is the database's. SQLite is always serializable.
    #[property]
    transaction_isolation_level: Option<Isolation>,
    #[property(flatten)]
    results: Results,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Start {
    /// With all the rows that are there.
    #[choice(name = "Start at Beginning")]
    Beginning,
    /// After them.
    #[choice(name = "Start at Current Maximum Values")]
    End,
}

#[derive(Choice, Clone, Copy)]
enum Isolation {
    /// The database's own.
    #[choice(name = "TRANSACTION_NONE", alias = "0")]
    None,
    /// Read uncommitted.
    #[choice(name = "TRANSACTION_READ_UNCOMMITTED", alias = "1")]
    Uncommitted,
    /// Read committed.
    #[choice(name = "TRANSACTION_READ_COMMITTED", alias = "2")]
    Committed,
    /// Repeatable read.
    #[choice(name = "TRANSACTION_REPEATABLE_READ", alias = "4")]
    Repeatable,
    /// Serializable.
    #[choice(name = "TRANSACTION_SERIALIZABLE", alias = "8")]
    Serializable,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Cursor {
    place: Vec<Mark>,
    /// Fingerprints of the rows at that place that were fetched. Without any, all of them count as fetched.
    ties: Vec<u64>,
}

/// The cursors after some of a run's items. Those at one place share its ties, of which each has the first few.
#[derive(Default)]
struct Stops {
    cursors: Vec<Cursor>,
    /// The number of items, the index of the cursor, and the number of ties.
    after: Vec<(u64, usize, usize)>,
}

struct TableReader {
    pool: Service<Pool>,
    writer: Writer,
    typing: Typing,
    route: Route,
    state: State,
    state_key: String,
    table_name: String,
    /// The parts of the table's name; none for a custom query.
    table: Vec<String>,
    /// What follows `SELECT`, `FROM` and `WHERE`.
    sql: [String; 3],
    order: Order,
    /// For each column of the order.
    attributes: Vec<String>,
    /// `None` starts after the rows that are there.
    initial: Option<Vec<Mark>>,
    is_unique: Option<bool>,
    isolation: Option<String>,
    time_limit: Duration,
    most_rows: u64,
    most_items: u64,
    marks_fragments: bool,
    stops: Stops,
}

impl Reading {
    pub fn task(
        self,
        writer: Writer,
        keeps_numbers: bool,
        initial: &Dynamic<Expr>,
        route: Route,
        setup: &Setup<'_>,
    ) -> Result<Task> {
        const COLUMNS: &str = "Maximum-value Columns";
        let (extent, blank, is_cpp) = (&self.extent, &Item::new(), setup.dialect() == Dialect::Cpp);
        let (flavor, table_name) = (extent.pool.flavor(), extent.table_name.text(blank)?.into_owned());
        let mut table = flavor.parts(&table_name, false).or_blame("Table Name")?;
        let (name, written) = (flavor.join(&table), text_of(&extent.maximum_columns, blank)?);
        let order = Order { flavor, columns: flavor.names(&written).or_blame(COLUMNS)? };
        let source = match self.custom_query.as_deref().map(|sql| sql.trim().trim_end_matches(';')) {
            None | Some("") => name.clone(),
            Some(query) => {
                format!("({query}\n) AS {}", flavor.quote(&std::mem::take(&mut table).pop().unwrap_or_default()))
            }
        };
        let columns = selection(extent.columns.as_ref(), blank, flavor).or_blame("Columns to Return")?;
        let attribute = |name: &str| format!("maxvalue.{}", if is_cpp { name.to_owned() } else { name.to_lowercase() });
        let initial = order.initial(initial, blank).or_blame(COLUMNS)?;
        let starts_at_end = self.initial_load_strategy == Start::End && initial.is_empty();
        if starts_at_end && order.columns.is_empty() {
            return Err(Error::property("Initial Load Strategy", "it needs maximum-value columns"));
        }
        let level = match self.transaction_isolation_level.filter(|_| flavor != Flavor::Sqlite) {
            None | Some(Isolation::None) => None,
            Some(Isolation::Uncommitted) => Some("READ UNCOMMITTED"),
            Some(Isolation::Committed) => Some("READ COMMITTED"),
            Some(Isolation::Repeatable) => Some("REPEATABLE READ"),
            Some(Isolation::Serializable) => Some("SERIALIZABLE"),
        };
        let most_rows = *self.results.most_rows.get(blank)?;
        let reader = TableReader {
            pool: extent.pool.clone(),
            writer,
            typing: self.results.typing(keeps_numbers),
            route,
            state: setup.state(),
            state_key: order.state_key(&name),
            table_name,
            table,
            sql: [columns, source, enclosed(&text_of(&extent.condition, blank)?)],
            order,
            attributes: written.split(',').map(str::trim).filter(|it| !it.is_empty()).map(attribute).collect(),
            initial: (!starts_at_end).then_some(initial),
            is_unique: None,
            isolation: level.map(|level| format!("SET TRANSACTION ISOLATION LEVEL {level}")),
            time_limit: *extent.max_wait_time.get(blank)?,
            most_rows,
            most_items: if most_rows == 0 { 0 } else { self.most_items },
            marks_fragments: most_rows > 0 || is_cpp,
            stops: Stops::default(),
        };
        Ok(Polling::task(reader, setup))
    }
}

impl TableReader {
    /// The query for the rows from `cursor` on. The columns of the order come once more at its end.
    fn query(&self, cursor: &Cursor, is_limited: bool) -> (String, Vec<Value>) {
        let ([columns, source, condition], mut values) = (&self.sql, Vec::new());
        let after = self.order.after(&cursor.place, !cursor.ties.is_empty(), &mut |value| {
            values.push(value);
            "?".into()
        });
        let again = self.order.columns.iter().enumerate().map(|(index, column)| format!(", {column} AS weir_{index}"));
        let mut sql =
            format!("SELECT {columns}{} FROM {source} WHERE {after} AND {condition}", again.collect::<String>());
        if !self.order.columns.is_empty() {
            let copies = (0..self.order.columns.len()).map(|index| format!("weir_{index}")).collect();
            let may_be_null = cursor.place.first().is_none_or(|first| *first == Mark::Null);
            sql += &format!(
                " ORDER BY {}",
                Order { flavor: self.order.flavor, columns: copies }.clause(false, may_be_null)
            );
        }
        if is_limited && self.most_items > 0 {
            let rows = self.most_items.saturating_mul(self.most_rows).saturating_add(cursor.ties.len() as u64);
            sql += &format!(" LIMIT {}", rows.min(i64::MAX as u64));
        }
        (sql, values)
    }

    /// Without `parts`, it only moves the cursor.
    fn scan(&self, lease: &mut Lease<'_>, cursor: Cursor, parts: Option<&mut Parts>) -> Result<Stops> {
        let ((sql, values), blank) = (self.query(&cursor, parts.is_some()), Item::new());
        let mut fetched = HashMap::new();
        cursor.ties.iter().for_each(|tie| *fetched.entry(*tie).or_default() += 1);
        let output = Output::new(&self.writer, &blank, self.typing, &self.table_name);
        let (stops, unstopped, is_stopped_at) = Default::default();
        let mut scan = Scan { reader: self, output, parts, cursor, fetched, stops, unstopped, is_stopped_at };
        match &self.isolation {
            Some(isolation) => lease.transaction(|lease| {
                lease.run(isolation)?;
                lease.query(&sql, &values, &mut scan)
            }),
            None => lease.query(&sql, &values, &mut scan),
        }?;
        scan.finish(&blank)
    }
}

impl Poll for TableReader {
    fn gather(&mut self, parts: &mut Parts) -> Result<()> {
        let pool = self.pool.clone();
        let mut lease = pool.lease(self.time_limit)?;
        let is_unique = match self.is_unique {
            Some(known) => known,
            None if self.table.is_empty() => false,
            None => self.order.columns.is_empty() || self.order.covers(&lease.primary_key(&self.table)?),
        };
        self.is_unique = Some(is_unique);
        let stops = match (self.state.get::<Cursor>(&self.state_key)?, &self.initial) {
            (Some(cursor), _) => self.scan(&mut lease, cursor, Some(parts)),
            (None, Some(place)) => {
                self.scan(&mut lease, Cursor { place: place.clone(), ties: Vec::new() }, Some(parts))
            }
            (None, None) => match self.order.last(&mut lease, &self.sql[1], &self.sql[2])? {
                // One tie that is no row's makes the scan take in the place itself.
                Some(place) => self.scan(&mut lease, Cursor { place, ties: vec![0] }, None),
                None => Ok(Stops { cursors: vec![Cursor::default()], after: vec![(0, 0, 0)] }),
            },
        };
        self.stops = stops.inspect_err(|_| self.is_unique = None)?;
        Ok(())
    }

    fn can_pause(&self, passed: u64) -> bool {
        self.stops.after.binary_search_by_key(&passed, |stop| stop.0).is_ok()
    }

    fn note(&mut self, passed: u64) {
        if let Some(&(_, index, ties)) = self.stops.after.iter().rfind(|stop| stop.0 == passed) {
            let cursor = &self.stops.cursors[index];
            self.state.set(&self.state_key, &(&cursor.place, &cursor.ties[..ties]));
        }
    }
}

struct Scan<'a> {
    reader: &'a TableReader,
    output: Output<'a>,
    parts: Option<&'a mut Parts>,
    cursor: Cursor,
    /// How many rows with each fingerprint an earlier run has fetched, and this one has yet to pass.
    fetched: HashMap<u64, u32>,
    stops: Stops,
    /// The bytes of items since the last stop.
    unstopped: u64,
    /// Whether a stop refers to the current cursor.
    is_stopped_at: bool,
}

impl Scan<'_> {
    fn items(&self) -> u64 {
        self.parts.as_ref().map_or(0, |parts| parts.len())
    }

    fn cut(&mut self) -> Result<()> {
        let Some(parts) = &mut self.parts else { return Ok(()) };
        let mut item = self.output.cut("querydbtable.row.count")?;
        if self.reader.marks_fragments {
            item.set("fragment.index", parts.len().to_string());
        }
        self.unstopped += item.len() + 512;
        parts.push(item, self.reader.route)?;
        if self.unstopped >= COMMIT_SIZE {
            self.stop();
        }
        Ok(())
    }

    fn stop(&mut self) {
        self.stops.after.push((self.items(), self.stops.cursors.len(), self.cursor.ties.len()));
        (self.unstopped, self.is_stopped_at) = (0, true);
    }

    fn finish(mut self, run: &Item) -> Result<Stops> {
        if self.output.count() > 0 {
            self.cut()?;
        }
        self.stop();
        if let Some(parts) = self.parts {
            parts.set_on_all("tablename", &self.reader.table_name);
            for (name, mark) in self.reader.attributes.iter().zip(&self.cursor.place) {
                parts.set_on_all(name, &mark.value().to_text());
            }
            if self.reader.marks_fragments {
                parts.set_on_all("fragment.identifier", &run.id().to_string());
                parts.set_on_all("fragment.count", &parts.len().to_string());
            }
        }
        self.stops.cursors.push(self.cursor);
        Ok(self.stops)
    }

    /// Moves the cursor past a row, and returns whether the row is new.
    fn advance(&mut self, row: &[Value], place: &[Value]) -> bool {
        let tie = (self.reader.is_unique != Some(true)).then(|| fingerprint(row));
        let own = &self.cursor.place;
        if tie.is_none() || own.len() != place.len() || !own.iter().zip(place).all(|(mark, it)| mark.may_equal(it)) {
            if std::mem::take(&mut self.is_stopped_at) {
                self.stops.cursors.push(std::mem::take(&mut self.cursor));
            }
            self.cursor.ties.clear();
            self.fetched.clear();
        } else if let Some(left) = tie.and_then(|tie| self.fetched.get_mut(&tie)).filter(|left| **left > 0) {
            *left -= 1;
            return false;
        } else if self.is_stopped_at && !own.iter().cloned().eq(place.iter().map(Mark::of)) {
            self.stops.cursors.push(self.cursor.clone());
            self.is_stopped_at = false;
        }
        self.cursor.place.clear();
        self.cursor.place.extend(place.iter().map(Mark::of));
        self.cursor.ties.extend(tie);
        true
    }
}

impl Rows for Scan<'_> {
    fn begin(&mut self, columns: &[Column]) -> Result<()> {
        self.output.begin(&columns[..columns.len() - self.reader.order.columns.len()])
    }

    fn row(&mut self, values: &mut [Value]) -> Result<()> {
        let (row, place) = values.split_at_mut(values.len() - self.reader.order.columns.len());
        let is_over = self.reader.most_items > 0 && self.items() == self.reader.most_items;
        if is_over || (!place.is_empty() && !self.advance(row, place)) || self.parts.is_none() {
            return Ok(());
        }
        self.output.write(row)?;
        if self.output.count() == self.reader.most_rows { self.cut() } else { Ok(()) }
    }
}

/// It is stored, so it must never change. Nulls add nothing, so a new column does not make a row new.
fn fingerprint(row: &[Value]) -> u64 {
    let mut hash = Context::new(&SHA256);
    for (index, value) in (0_u32..).zip(row).filter(|(_, value)| !value.is_null()) {
        let mut add = |bytes: &[u8]| {
            hash.update(&(u64::from(index) << 32 | bytes.len() as u64).to_le_bytes());
            hash.update(bytes);
        };
        match value {
            Value::Int(whole) => add(&whole.to_le_bytes()),
            Value::Double(double) => add(&double.to_le_bytes()),
            Value::Bytes(bytes) => add(bytes),
            other => add(other.to_text().as_bytes()),
        }
    }
    u64::from_le_bytes(*hash.finish().as_ref().first_chunk().expect("a digest has 32 bytes"))
}
