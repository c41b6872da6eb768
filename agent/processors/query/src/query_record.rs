use std::sync::Arc;

use jiff::Timestamp;
use weir_api::prelude::*;
use weir_record::{Reader, Record, RecordIo, RecordSet, Schema, Type, Writer};

use crate::bind::bind;
use crate::eval::Context;
use crate::parse::parse;
use crate::plan::{Program, Source};
use crate::run::{Passes, Pipeline, scan, start_with};

const ROUTE_ATTRIBUTE: &str = "QueryRecord.Route";
/// For each query: how many combinations of its text and a schema stay compiled.
const REMEMBERED: usize = 16;

/// Runs SQL queries over the records of each item, and sends each query's result to an output of its own.
///
/// The records are the table `FLOWFILE`. The dialect is described in [QueryRecord's SQL](../query-record.md). Results
/// are tested against SQLite where the dialects agree.
#[derive(Processor)]
#[route(original, "The input, once every query has run.")]
#[route(failure, "The content cannot be read, or a query fails on it. No query gives a result then.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("record.count", "The number of records in the result.")]
#[writes("QueryRecord.Route", "The name of the output.")]
#[writes("record.error.message", "On `failure`: the cause.")]
#[inert("Cache Schema", "compiled queries are always kept")]
pub struct QueryRecord {
    #[property(flatten)]
    io: RecordIo,
    /// Whether a query that selects nothing still gives an item.
    #[property(name = "Include Zero Record FlowFiles", default = "true")]
    include_empty: bool,
    /// The precision in the result's schema of a `DECIMAL` without a size. It is widened if a value needs more.
    #[property(name = "Default Decimal Precision", alias = "dbf-default-precision", default = "10")]
    precision: Expr<u32>,
    /// The scale in the result's schema of a `DECIMAL` without a size. It is widened if a value needs more.
    #[property(name = "Default Decimal Scale", alias = "dbf-default-scale", default = "0")]
    scale: Expr<u32>,
    /// Each name is an output, and its value is the `SELECT` statement whose result goes there.
    #[property(dynamic)]
    queries: Dynamic<Expr>,
}

struct Querier {
    reader: Reader,
    writer: Writer,
    contents: Contents,
    include_empty: bool,
    precision: Expr<u32>,
    scale: Expr<u32>,
    queries: Vec<Query>,
    has_join: bool,
}

struct Query {
    name: String,
    route: Route,
    sql: Expr,
    /// The most recent first.
    compiled: Vec<Compiled>,
}

struct Compiled {
    sql: String,
    schema: Arc<Schema>,
    decimal: Type,
    program: Program,
}

impl Build for QueryRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let Self { io, include_empty, precision, scale, .. } = self;
        let (mut queries, mut has_join) = (Vec::new(), false);
        for (name, sql) in self.queries {
            if ["original", "failure"].contains(&weir_api::normalize(&name).as_str()) {
                return Err(Error::property(&name, "a query cannot have the name of a built-in output"));
            }
            if let Some(sql) = sql.constant() {
                let program = parse(sql).and_then(|query| bind(&query, &Arc::default(), &Type::Any));
                has_join |= program.map_err(|error| Error::property(&name, error))?.has_join();
            }
            queries.push(Query { route: setup.add_route(&name), name, sql, compiled: Vec::new() });
        }
        if queries.is_empty() {
            return Err(Error::invalid(
                "there is no query: add a dynamic property, such as `all: SELECT * FROM FLOWFILE`",
            ));
        }
        let ((reader, writer), contents) = (io.build(setup), setup.contents());
        Ok(Task::splitter(Querier { reader, writer, contents, include_empty, precision, scale, queries, has_join }))
    }
}

impl Query {
    /// Makes the first of `compiled` the one for this item.
    fn compile(&mut self, item: &Item, schema: &Arc<Schema>, decimal: &Type) -> Result<()> {
        let sql = self.sql.text(item)?;
        let is_it = |it: &Compiled| it.sql == sql && it.schema == *schema && it.decimal == *decimal;
        if let Some(position) = self.compiled.iter().position(is_it) {
            self.compiled[..=position].rotate_right(1);
            return Ok(());
        }
        let program = parse(&sql).and_then(|query| bind(&query, schema, decimal)).map_err(|error| self.blame(error))?;
        let compiled =
            Compiled { sql: sql.into_owned(), schema: Arc::clone(schema), decimal: decimal.clone(), program };
        self.compiled.truncate(REMEMBERED - 1);
        self.compiled.insert(0, compiled);
        Ok(())
    }

    fn program(&self) -> &Program {
        &self.compiled[0].program
    }

    #[cold]
    fn blame(&self, error: Error) -> Error {
        error.context(format_args!("query `{}`", self.name))
    }
}

/// A query that takes part in the shared pass.
struct Streaming<'a, 'w> {
    query: &'a Query,
    pipeline: Pipeline<'a>,
    set: &'a mut RecordSet<'w>,
    /// Present if the writer would change a record that a later query still needs.
    copy: Option<Record>,
}

impl Streaming<'_, '_> {
    #[inline]
    fn push(&mut self, record: &mut Record) -> Result<bool> {
        let Self { query, pipeline, set, copy } = self;
        if !pipeline.is_satisfied() {
            let mut write = |record: &mut Record| match copy {
                None => set.write(record),
                Some(copy) => {
                    start_with(copy, record.schema(), record.values());
                    set.write(copy)
                }
            };
            pipeline.push(record, &mut write).map_err(|error| query.blame(error))?;
        }
        Ok(pipeline.is_satisfied())
    }
}

impl Querier {
    fn query(&mut self, input: &Item, parts: &mut Parts) -> Result<()> {
        let Self { reader, writer, contents, queries, .. } = self;
        let decimal = Type::Decimal { precision: *self.precision.get(input)?, scale: *self.scale.get(input)? };
        let now = weir_expr::date::from_millis(Timestamp::now().as_millisecond())?;
        writer.attempt(|| {
            parts.clear();
            let mut records = reader.open(input)?;
            queries.iter_mut().try_for_each(|query| query.compile(input, &records.schema, &decimal))?;
            let begin = |query: &Query| writer.begin(input, &query.program().main.schema);
            let mut sets = queries.iter().map(begin).collect::<Result<Vec<_>>>()?;
            let mut contexts: Vec<_> = queries.iter().map(|_| Context { now, tables: Vec::new() }).collect();

            let is_streaming = |query: &Query| matches!(query.program().main.source, Source::Input);
            if queries.iter().any(|query| !is_streaming(query) || !query.program().tables.is_empty()) {
                drop(records);
                let mut passes = Passes { reader, item: input, contents };
                for ((query, context), set) in queries.iter().zip(&mut contexts).zip(&mut sets) {
                    passes.prepare(query.program(), context).map_err(|error| query.blame(error))?;
                    if !is_streaming(query) {
                        let written = passes.run(&query.program().main, context, &mut |record| set.write(record));
                        written.map_err(|error| query.blame(error))?;
                    }
                }
                records = reader.open(input)?;
            }

            let all = queries.iter().zip(&contexts).zip(&mut sets).filter(|((query, _), _)| is_streaming(query));
            let mut streams: Vec<_> = all
                .map(|((query, context), set)| {
                    let pipeline = Pipeline::new(&query.program().main, context, contents);
                    let copy = (pipeline.passes_records_on() && set.changes_records()).then(Record::default);
                    Streaming { query, pipeline, set, copy }
                })
                .collect();
            if let Some(last) = streams.last_mut() {
                last.copy = None;
                scan(records, |record| streams.iter_mut().try_fold(true, |all, it| Ok(it.push(record)? && all)))?;
            }
            for Streaming { query, pipeline, set, .. } in streams {
                pipeline.finish(&mut |record| set.write(record)).map_err(|error| query.blame(error))?;
            }

            for (query, set) in queries.iter().zip(sets).filter(|(_, set)| self.include_empty || set.count() > 0) {
                let mut result = input.child();
                set.finish(&mut result).map_err(|error| query.blame(error))?;
                result.set(ROUTE_ATTRIBUTE, &query.name);
                parts.push(result, query.route)?;
            }
            Ok(())
        })
    }
}

impl Splitter for Querier {
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>> {
        self.query(input, parts)
            .map_err(|error| error.noted_in("record.error.message").marking(ROUTE_ATTRIBUTE, "failure"))?;
        input.set(ROUTE_ATTRIBUTE, "original");
        Ok(Some(QueryRecord::ORIGINAL))
    }

    fn is_slow(&self) -> bool {
        self.has_join || self.reader.is_slow()
    }
}
