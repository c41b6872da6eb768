use weir_api::prelude::*;
use weir_processors_avro::Codec;
use weir_record::WriterService;

use super::output::Format;
use super::table_reader::Reading;

/// Fetches the rows of a table that are new since the last run, as Avro or JSON.
///
/// The cursor is stored together with the items that it covers. A row that arrives later with the same value as the
/// greatest so far is fetched too, and none twice: for that the state has 8 bytes for each row with the greatest value,
/// and such a row counts as new when it changes. NiFi misses these rows. A row that becomes visible after one with a
/// greater value was fetched, or a later one with a null there, is missed in both.
///
/// Rows stream to disk, so a result may have any size, and its items go on once all of it has arrived. Types are as
/// for ExecuteSQL. Tested against PostgreSQL, MariaDB and SQLite.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "The new rows.")]
#[writes("tablename", "The table.")]
#[writes("querydbtable.row.count", "The number of rows in the item.")]
#[writes("maxvalue.*", "For each maximum-value column, its value in the last row of the run.")]
#[writes("fragment.identifier", "With a limit on rows: the same for all items of a run.")]
#[writes("fragment.index", "With a limit on rows: the item's place among them, from 0.")]
#[writes("fragment.count", "With a limit on rows: how many they are.")]
#[difference(java = "Only a limit on rows brings the `fragment` attributes.", cpp = "They are always there.")]
pub struct QueryDatabaseTable {
    #[property(flatten)]
    reading: Reading,
    /// How the rows are written.
    #[property(default = "Avro", cpp_default = "JSON-Pretty")]
    output_format: Format,
    /// `initial.maxvalue.COLUMN`: the first run takes the rows after this value.
    #[property(dynamic)]
    initial: Dynamic<Expr>,
}

impl Build for QueryDatabaseTable {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let writer = self.output_format.writer(Codec::Null, setup.contents());
        self.reading.task(writer, self.output_format != Format::Avro, &self.initial, Self::SUCCESS, setup)
    }
}

/// Fetches the rows of a table that are new since the last run, and writes them with a record writer.
///
/// All else is as for QueryDatabaseTable. In a native flow decimals are exact numbers even without logical types.
/// Tested against PostgreSQL, MariaDB and SQLite.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "The new rows.")]
#[writes("tablename", "The table.")]
#[writes("querydbtable.row.count", "The number of rows in the item, as is `record.count`.")]
#[writes("maxvalue.*", "For each maximum-value column, its value in the last row of the run.")]
#[writes("fragment.*", "As for QueryDatabaseTable.")]
pub struct QueryDatabaseTableRecord {
    #[property(flatten)]
    reading: Reading,
    /// Writes the rows.
    #[property(alias = "qdbtr-record-writer")]
    record_writer: Service<WriterService>,
    /// `initial.maxvalue.COLUMN`: the first run takes the rows after this value.
    #[property(dynamic)]
    initial: Dynamic<Expr>,
}

impl Build for QueryDatabaseTableRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let writer = self.record_writer.writer(setup.contents());
        self.reading.task(writer, setup.dialect() != Dialect::Java, &self.initial, Self::SUCCESS, setup)
    }
}
