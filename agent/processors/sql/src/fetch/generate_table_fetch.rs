use serde::{Deserialize, Serialize};
use weir_api::prelude::*;

use super::cursor::{Mark, Order, enclosed};
use super::polling::{Poll, Polling};
use super::{Extent, selection};
use crate::arguments::{sql_property, text_of};
use crate::database::Lease;

const MOST_PAGES: u64 = 1_000_000;

/// Writes the queries that fetch a table's new rows page by page, one in each item, for ExecuteSQL to run.
///
/// Every query has an upper bound and a full order, for which the primary key follows the maximum-value columns. So a
/// row that arrives later with the same value as the greatest so far is fetched once, if its key is greater too. If it
/// is not, or there is no key, the rows with that value are fetched again, where NiFi misses the new one. Rows that are
/// deleted or changed before their query runs shift the pages, unless these are cut by value.
///
/// Each table has its own cursor, which is stored with the queries. A run makes at most a million. Tested against
/// PostgreSQL, MariaDB and SQLite.
#[derive(Processor)]
#[processor(input = optional, serial)]
#[route(success, "The queries.")]
#[route(failure, "The input for which the table cannot be read.")]
#[writes("generatetablefetch.tableName", "The table.")]
#[writes("generatetablefetch.columnNames", "`Columns to Return`.")]
#[writes("generatetablefetch.maxColumnNames", "`Maximum-value Columns`.")]
#[writes("generatetablefetch.whereClause", "The condition that all queries of the run share.")]
#[writes("generatetablefetch.limit", "The size of the page.")]
#[writes("generatetablefetch.offset", "Where the page starts.")]
#[writes("generatetablefetch.sql.error", "Why it failed.")]
#[writes("fragment.identifier", "The same for all queries of a run.")]
#[writes("fragment.index", "The query's place among them, from 0.")]
#[writes("fragment.count", "How many they are.")]
pub struct GenerateTableFetch {
    #[property(flatten)]
    extent: Extent,
    /// The rows of a page. Zero makes one query.
    #[property(alias = "gen-table-fetch-partition-size", default = "10000")]
    partition_size: Expr<u64>,
    /// A column of whole numbers. Pages are then ranges of its values, which spares the database the offsets.
    #[property(name = "Column for Value Partitioning", alias = "gen-table-column-for-val-partitioning")]
    ranged_column: Option<Expr>,
    /// Makes an item without content if there are no new rows.
    #[property(
        name = "Output Empty FlowFile on Zero Results",
        alias = "gen-table-output-flowfile-on-zero-results",
        default = "false"
    )]
    shows_emptiness: bool,
    /// The columns that order the pages when there are no maximum-value columns.
    #[property(name = "Custom ORDER BY Column", alias = "gen-table-custom-orderby-column")]
    custom_order: Option<Expr>,
    /// `initial.maxvalue.COLUMN`: the first run takes the rows after this value.
    #[property(dynamic)]
    initial: Dynamic<Expr>,
}

impl Build for GenerateTableFetch {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        self.extent.condition = sql_property(self.extent.condition, "Additional WHERE Clause", setup);
        let pager = Pager { settings: self, state: setup.state(), moved: None };
        if setup.has_input() {
            return Ok(Task::splitter(pager));
        }
        setup.remove_route(Self::FAILURE);
        Ok(Polling::task(pager, setup))
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Cursor {
    place: Vec<Mark>,
    /// How many rows up to that place share its maximum values.
    ties: u64,
}

/// Many queries are committed before their input is done with. If that input comes again, it starts as before.
#[derive(Serialize, Deserialize)]
struct Stored {
    cursor: Cursor,
    input: (u64, u64),
    before: Option<Cursor>,
}

struct Pager {
    settings: GenerateTableFetch,
    state: State,
    /// The key of the state, its next value, and the number of queries that this covers.
    moved: Option<(String, Stored, u64)>,
}

struct Range<'a> {
    table: &'a str,
    filter: String,
    /// The maximum-value columns, and then the rest of the primary key.
    order: Order,
    maximum_columns: usize,
}

impl Range<'_> {
    fn up_to(&self, place: &[Mark]) -> String {
        format!("({}) IS NOT TRUE", self.order.literally_after(place, false))
    }

    fn with_ties(&self, place: &[Mark]) -> String {
        self.order.literally_after(&place[..self.maximum_columns.min(place.len())], true)
    }

    fn ties(&self, lease: &mut Lease<'_>, place: &[Mark]) -> Result<u64> {
        lease.count(self.table, &format!("{} AND {} AND {}", self.with_ties(place), self.up_to(place), self.filter))
    }

    /// The condition for the new rows, and the cursor after them.
    fn next(
        &self,
        lease: &mut Lease<'_>,
        cursor: Option<&Cursor>,
        initial: &[Mark],
    ) -> Result<(String, Option<Cursor>)> {
        if self.maximum_columns == 0 {
            return Ok((self.filter.clone(), None));
        }
        let start = match cursor {
            Some(Cursor { place, ties })
                if place.len() > self.order.columns.len() || self.ties(lease, place)? > *ties =>
            {
                self.with_ties(place)
            }
            Some(Cursor { place, .. }) => self.order.literally_after(place, false),
            None => self.order.literally_after(initial, false),
        };
        let open = format!("{start} AND {}", self.filter);
        Ok(match self.order.last(lease, self.table, &open)? {
            Some(place) => {
                let ties = self.ties(lease, &place)?;
                (format!("{open} AND {}", self.up_to(&place)), Some(Cursor { place, ties }))
            }
            None => (format!("{open} AND 1=0"), None),
        })
    }
}

impl Pager {
    fn page(&mut self, input: &Item, parts: &mut Parts) -> Result<()> {
        let (settings, extent) = (&self.settings, &self.settings.extent);
        let (flavor, table_name) = (extent.pool.flavor(), extent.table_name.text(input)?);
        let (name, written) = (flavor.parts(&table_name, false)?, text_of(&extent.maximum_columns, input)?);
        let (table, columns) = (flavor.join(&name), selection(extent.columns.as_ref(), input, flavor)?);
        let mut order = Order { flavor, columns: flavor.names(&written)? };
        let (key, initial) = (order.state_key(&table), order.initial(&settings.initial, input)?);
        let (maximum_columns, id) = (order.columns.len(), (input.id().run, input.id().serial));
        let stored = self.state.get::<Stored>(&key)?;
        let before = stored.and_then(|stored| if stored.input == id { stored.before } else { Some(stored.cursor) });

        let mut lease = extent.pool.lease(*extent.max_wait_time.get(input)?)?;
        let rest: Vec<_> = lease.primary_key(&name)?.into_iter().filter(|column| !order.has(column)).collect();
        order.columns.extend(rest);
        let sorting = match selection(settings.custom_order.as_ref(), input, flavor)? {
            custom if custom != "*" && maximum_columns == 0 => {
                [custom].into_iter().chain(order.columns.clone()).collect::<Vec<_>>().join(", ")
            }
            _ => order.clause(false, false),
        };
        let range =
            Range { table: &table, filter: enclosed(&text_of(&extent.condition, input)?), order, maximum_columns };
        let (condition, after) = range.next(&mut lease, before.as_ref(), &initial)?;

        let (size, ranged) = (*settings.partition_size.get(input)?, text_of(&settings.ranged_column, input)?);
        let ranged = (size > 0 && !ranged.trim().is_empty()).then(|| flavor.name(&ranged)).transpose()?;
        let (first, span) = match &ranged {
            Some(column) => values_of(&mut lease, column, &table, &condition)?,
            None => (0, lease.count(&table, &condition)?),
        };
        let pages = if size == 0 { span.min(1) } else { span.div_ceil(size) };
        if pages > MOST_PAGES {
            return Err(Error::invalid(format!("{pages} pages are too many: raise `Partition Size`")));
        }
        let sorting = if sorting.is_empty() { sorting } else { format!(" ORDER BY {sorting}") };
        for index in 0..pages.max(settings.shows_emptiness.into()) {
            let (mut item, offset) = (input.child(), i128::from(first) + i128::from(index * size));
            let page = match &ranged {
                _ if size == 0 => String::new(),
                Some(column) if index == 0 => {
                    format!(" AND ({column} < {} OR {column} IS NULL)", offset + i128::from(size))
                }
                Some(column) => format!(" AND {column} >= {offset} AND {column} < {}", offset + i128::from(size)),
                None => format!("{sorting} LIMIT {size} OFFSET {offset}"),
            };
            if pages > 0 {
                item.set_content(format!("SELECT {columns} FROM {table} WHERE {condition}{page}"));
            }
            if pages > 0 && size > 0 {
                item.set("generatetablefetch.limit", size.to_string());
                item.set("generatetablefetch.offset", offset.to_string());
            }
            item.set("fragment.index", index.to_string());
            parts.push(item, GenerateTableFetch::SUCCESS)?;
        }
        let described = [
            ("generatetablefetch.tableName", &*table_name),
            ("generatetablefetch.columnNames", &text_of(&extent.columns, input)?),
            ("generatetablefetch.maxColumnNames", &written),
            ("generatetablefetch.whereClause", &condition),
            ("fragment.identifier", &input.id().to_string()),
            ("fragment.count", &pages.to_string()),
        ];
        described.iter().filter(|(_, value)| !value.is_empty()).for_each(|(name, value)| parts.set_on_all(name, value));
        self.moved = after.map(|cursor| (key, Stored { cursor, input: id, before }, parts.len()));
        Ok(())
    }
}

/// The least value of a column, and how many whole numbers reach from there to the greatest.
fn values_of(lease: &mut Lease<'_>, column: &str, table: &str, condition: &str) -> Result<(i64, u64)> {
    let sql = format!(
        "SELECT COALESCE(MIN({column}), 0), COALESCE(MAX({column}), 0), COUNT(*) FROM {table} WHERE {condition}"
    );
    match lease.select(&sql, &[])?.concat().iter().map(weir_record::Value::as_i64).collect::<Vec<_>>()[..] {
        [_, _, Some(0)] => Ok((0, 0)),
        [Some(least), Some(greatest), _] => Ok((least, greatest.abs_diff(least).saturating_add(1))),
        _ => Err(Error::invalid(format!("the column {column} does not hold whole numbers"))),
    }
}

impl Poll for Pager {
    fn gather(&mut self, parts: &mut Parts) -> Result<()> {
        self.page(&Item::new(), parts)
    }

    fn note(&mut self, passed: u64) {
        if let Some((key, stored, _)) = self.moved.take_if(|(.., count)| *count == passed) {
            self.state.set(&key, &stored);
        }
    }
}

impl Splitter for Pager {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        self.page(input, parts).map_err(|error| error.noted_in("generatetablefetch.sql.error"))?;
        self.note(parts.len());
        Ok(None)
    }

    fn is_slow(&self) -> bool {
        true
    }
}
