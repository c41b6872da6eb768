use std::time::Instant;

use weir_api::prelude::*;
use weir_processors_avro::Codec;
use weir_record::{Value, Writer};

use super::output::{Format, Output, Results};
use super::polling::{Poll, Polling};
use crate::arguments::{read_values, sql_property, statement, text_of};
use crate::database::{Column, Lease, Pool, Rows, statements};

const ROW_COUNT: &str = "executesql.row.count";

/// Runs a query for each item, or on its timer without an input, and writes the rows as Avro or JSON.
///
/// Each `?` of the query is bound to `sql.args.N.value`, as for PutSQL. Rows stream to disk, so a result may have any
/// size, and its items go on once all of it has arrived. A decimal with no declared size stays text in Avro, where NiFi
/// rounds it. A column of SQLite is a union of all that it may hold. `Output Format` also works in Java flows.
///
/// Tested against PostgreSQL, MariaDB and SQLite.
#[derive(Processor)]
#[processor(name = "ExecuteSQL", input = optional)]
#[route(success, "The rows.")]
#[route(failure, "The item whose query the database rejects.")]
#[writes("executesql.row.count", "The number of rows in the item.")]
#[writes("executesql.query.duration", "The milliseconds of the next two together.")]
#[writes("executesql.query.executiontime", "The milliseconds until the result began.")]
#[writes("executesql.query.fetchtime", "The milliseconds that this item's rows took.")]
#[writes("executesql.resultset.index", "Which of a procedure's results it is, from 0.")]
#[writes("executesql.error.message", "Why the query failed.")]
#[writes("input.flowfile.uuid", "The `uuid` of the input.")]
#[writes("fragment.identifier", "With a limit on rows: the same for all items of a query.")]
#[writes("fragment.index", "With a limit on rows: the item's place among them, from 0.")]
#[writes("fragment.count", "With a limit on rows: how many they are.")]
#[difference(
    java = "A result without rows makes an item. Items inherit the input's attributes.",
    cpp = "A result without rows makes no item. Items inherit nothing, and always have the `fragment` attributes."
)]
pub struct ExecuteSql {
    /// The database.
    #[property(name = "Database Connection Pooling Service", alias = "DB Controller Service")]
    pool: Service<Pool>,
    /// The query. Unset, it is the item's content.
    #[property(name = "SQL Query", alias = "SQL select query")]
    query: Option<Expr>,
    /// Statements to run before it on the same connection, separated by semicolons. `\;` is a semicolon inside one.
    #[property(name = "SQL Pre-Query")]
    before: Option<Expr>,
    /// Statements to run after it.
    #[property(name = "SQL Post-Query")]
    after: Option<Expr>,
    /// The longest that a statement may take. Zero sets no limit.
    #[property(default = "0 seconds")]
    max_wait_time: Expr<Duration>,
    /// If false, all the statements for an item are one transaction.
    #[property(alias = "esql-auto-commit", default = "true")]
    set_auto_commit: bool,
    /// How the rows are written.
    #[property(default = "Avro", cpp_default = "JSON-Pretty")]
    output_format: Format,
    /// How Avro is compressed.
    #[property(default = "NONE")]
    compression_format: Codec,
    /// What becomes of the input of a statement that has no result, such as an `UPDATE`.
    #[property(default = "EMPTY")]
    content_output_strategy: Resultless,
    #[property(flatten)]
    results: Results,
    /// `sql.args.N.type`, `sql.args.N.value` and `sql.args.N.format`, in place of those attributes.
    #[property(dynamic)]
    arguments: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Resultless {
    /// Its content becomes a result without rows.
    #[choice(name = "EMPTY")]
    Empty,
    /// It goes on unchanged.
    #[choice(name = "ORIGINAL")]
    Original,
}

impl Build for ExecuteSql {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        self.query = sql_property(self.query, "SQL Query", setup);
        self.before = sql_property(self.before, "SQL Pre-Query", setup);
        self.after = sql_property(self.after, "SQL Post-Query", setup);
        if let Some((name, _)) = self.arguments.iter().find(|(name, _)| !name.starts_with("sql.args.")) {
            return Err(Error::property(name, "the name of a dynamic property must start with `sql.args.`"));
        }
        if !setup.has_input() && self.query.is_none() {
            return Err(Error::property("SQL Query", "without an input, a query is required"));
        }
        let writer = self.output_format.writer(self.compression_format, setup.contents());
        let executor = Executor { settings: self, writer, dialect: setup.dialect(), has_input: setup.has_input() };
        Ok(if setup.has_input() { Task::splitter(executor) } else { Polling::task(executor, setup) })
    }
}

struct Executor {
    settings: ExecuteSql,
    writer: Writer,
    dialect: Dialect,
    has_input: bool,
}

impl Executor {
    /// Returns whether the input itself goes on.
    fn execute(&self, input: &Item, parts: &mut Parts) -> Result<bool> {
        let (settings, is_cpp) = (&self.settings, self.dialect == Dialect::Cpp);
        let (mut arguments, mut values) = (input.clone(), Vec::new());
        for (name, value) in &settings.arguments {
            arguments.set(name, value.text(input)?);
        }
        read_values(&arguments, self.dialect, &mut values)?;
        let (sql, blank) = (statement(settings.query.as_ref(), input)?, Item::new());
        let typing = settings.results.typing(settings.output_format != Format::Avro);
        let parent = if is_cpp { &blank } else { input };
        let mut lease = settings.pool.lease(*settings.max_wait_time.get(input)?)?;
        let mut collector = Collector {
            output: Output::new(&self.writer, parent, typing, "NiFi_ExecuteSQL_Record"),
            parts,
            most_rows: *settings.results.most_rows.get(input)?,
            is_cpp,
            results: 0,
            is_first_cut: true,
            since: Instant::now(),
            execution: Duration::ZERO,
        };
        let mut run = |lease: &mut Lease<'_>| {
            statements(&text_of(&settings.before, input)?).iter().try_for_each(|sql| lease.run(sql))?;
            lease.query(&sql, &values, &mut collector)?;
            collector.end_result()?;
            statements(&text_of(&settings.after, input)?).iter().try_for_each(|sql| lease.run(sql))
        };
        if settings.set_auto_commit { run(&mut lease) } else { lease.transaction(run) }?;
        if !lease.is_idle() {
            return Err(Error::invalid("the statements leave a transaction open, which is undone"));
        }
        if collector.results == 0 && !is_cpp {
            if self.has_input && settings.content_output_strategy == Resultless::Original {
                return Ok(true);
            }
            collector.cut()?;
        }
        if collector.most_rows > 0 || is_cpp {
            parts.set_on_all("fragment.identifier", &blank.id().to_string());
            parts.set_on_all("fragment.count", &parts.len().to_string());
        }
        if self.has_input {
            parts.set_on_all("input.flowfile.uuid", &input.id().to_string());
        }
        Ok(false)
    }
}

impl Splitter for Executor {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        let goes_on = self.execute(input, parts).map_err(|error| error.noted_in("executesql.error.message"))?;
        Ok(goes_on.then_some(ExecuteSql::SUCCESS))
    }

    fn is_slow(&self) -> bool {
        true
    }
}

impl Poll for Executor {
    fn gather(&mut self, parts: &mut Parts) -> Result<()> {
        self.execute(&Item::new(), parts).map(drop)
    }
}

struct Collector<'a> {
    output: Output<'a>,
    parts: &'a mut Parts,
    most_rows: u64,
    is_cpp: bool,
    results: usize,
    /// Whether the current result has no item yet.
    is_first_cut: bool,
    since: Instant,
    execution: Duration,
}

impl Collector<'_> {
    fn lap(&mut self) -> Duration {
        std::mem::replace(&mut self.since, Instant::now()).elapsed()
    }

    fn cut(&mut self) -> Result<()> {
        let (mut item, fetching) = (self.output.cut(ROW_COUNT)?, self.lap().as_millis());
        if !self.is_cpp {
            item.set("executesql.query.duration", (self.execution.as_millis() + fetching).to_string());
            item.set("executesql.query.executiontime", self.execution.as_millis().to_string());
            item.set("executesql.query.fetchtime", fetching.to_string());
            item.set("executesql.resultset.index", self.results.saturating_sub(1).to_string());
        }
        if self.most_rows > 0 || self.is_cpp {
            item.set("fragment.index", self.parts.len().to_string());
        }
        self.is_first_cut = false;
        self.parts.push(item, ExecuteSql::SUCCESS)
    }

    fn end_result(&mut self) -> Result<()> {
        let shows_emptiness = self.results > 0 && self.is_first_cut && !self.is_cpp;
        if self.output.count() > 0 || shows_emptiness { self.cut() } else { Ok(()) }
    }
}

impl Rows for Collector<'_> {
    fn begin(&mut self, columns: &[Column]) -> Result<()> {
        self.end_result()?;
        (self.execution, self.results, self.is_first_cut) = (self.lap(), self.results + 1, true);
        self.output.begin(columns)
    }

    fn row(&mut self, values: &mut [Value]) -> Result<()> {
        self.output.write(values)?;
        if self.output.count() == self.most_rows { self.cut() } else { Ok(()) }
    }
}
