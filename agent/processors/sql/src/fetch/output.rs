//! From rows to items.

use weir_api::prelude::*;
use weir_processors_avro::{Codec, file_writer};
use weir_record::{Record, RecordSet, Value, Writer, WriterService};

use super::json::JsonRows;
use super::{Shape, Typing};
use crate::database::Column;

#[derive(Properties)]
#[inert("Fetch Size", "rows always stream", alias = "esql-fetch-size")]
#[inert(
    "Output Batch Size",
    "items wait on disk until the query has ended",
    alias = "esql-output-batch-size",
    alias = "qdbt-output-batch-size"
)]
#[inert("Default Decimal Precision", "a decimal of no declared size is text", alias = "dbf-default-precision")]
#[inert("Default Decimal Scale", "a decimal of no declared size is text", alias = "dbf-default-scale")]
pub struct Results {
    /// The most rows in one item. Zero sets no limit.
    #[property(name = "Max Rows Per FlowFile", alias = "esql-max-rows", alias = "qdbt-max-rows", default = "0")]
    pub most_rows: Expr<u64>,
    /// Puts an underscore for each character of a column's name that Avro forbids. In Avro that happens anyway.
    #[property(
        name = "Normalize Table and Column Names",
        alias = "Normalize Table/Column Names",
        alias = "dbf-normalize",
        alias = "qdbtr-normalize",
        default = "false"
    )]
    has_avro_names: bool,
    /// Gives decimals, dates and times their own types, to the microsecond. Otherwise they are text, as the database
    /// spells them. SQLite has no such types.
    #[property(name = "Use Avro Logical Types", alias = "dbf-user-logical-types", default = "false")]
    has_logical_types: bool,
}

impl Results {
    pub fn typing(&self, keeps_numbers: bool) -> Typing {
        let Self { has_avro_names, has_logical_types, .. } = *self;
        Typing {
            has_exact_decimals: has_logical_types || keeps_numbers,
            has_moments: has_logical_types,
            has_avro_names,
        }
    }
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// An Avro file, as NiFi writes.
    Avro,
    /// An array of objects, with decimals as exact numbers.
    #[choice(name = "JSON")]
    Json,
    /// The same, indented.
    #[choice(name = "JSON-Pretty")]
    JsonPretty,
}

impl Format {
    pub fn writer(self, codec: Codec, contents: Contents) -> Writer {
        let json = move || JsonRows { is_pretty: self == Self::JsonPretty, has_rows: false };
        if self == Self::Avro { file_writer(codec) } else { WriterService::inheriting(json) }.writer(contents)
    }
}

/// Writes rows into one child of `parent` after another.
pub struct Output<'a> {
    writer: &'a Writer,
    parent: &'a Item,
    typing: Typing,
    name: &'a str,
    shape: Shape,
    record: Record,
    set: Option<RecordSet<'a>>,
}

impl<'a> Output<'a> {
    /// `name` is that of the schema.
    pub fn new(writer: &'a Writer, parent: &'a Item, typing: Typing, name: &'a str) -> Self {
        Self { writer, parent, typing, name, shape: Shape::default(), record: Record::default(), set: None }
    }

    pub fn begin(&mut self, columns: &[Column]) -> Result<()> {
        self.shape = Shape::new(columns, self.typing, Some(self.name))?;
        Ok(())
    }

    /// The rows of the open item.
    pub fn count(&self) -> u64 {
        self.set.as_ref().map_or(0, RecordSet::count)
    }

    pub fn write(&mut self, values: &mut [Value]) -> Result<()> {
        let set = match &mut self.set {
            Some(set) => set,
            none => none.insert(self.writer.begin(self.parent, &self.shape.schema)?),
        };
        self.shape.fill(&mut self.record, values, !set.changes_records())?;
        set.write(&mut self.record)
    }

    /// Ends the open item, which may have no rows, and notes their number in the attribute `counter`.
    pub fn cut(&mut self, counter: &str) -> Result<Item> {
        let mut item = self.parent.child();
        item.set(counter, self.count().to_string());
        self.set.take().map_or_else(|| self.writer.begin(self.parent, &self.shape.schema), Ok)?.finish(&mut item)?;
        Ok(item)
    }
}
