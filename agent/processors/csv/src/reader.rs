//! CSVReader.

use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{By, Decoder, Formats, GivenSchema, ReaderService, Record, Schema, Schemas, Value};

use crate::decimals::{DecimalSeparator, Decimals};
use crate::{CsvInput, Header, RowReader};

/// Reads each row of CSV as a record.
///
/// An empty value is null. Inference keeps `007` as text and `994.40` as it is spelt. A row may have 16 MiB and
/// 20,000 values. An unclosed quote is an error.
///
/// In a native flow the defaults read files as people save them, and refuse what could be read in two ways: see
/// `Detect Layout`, `Allow Ragged Rows`, `Units and Totals` and `Decimal Separator`. The layout is taken from the first
/// 40 rows. A backslash is ordinary text.
#[derive(Service)]
#[service(name = "CSVReader", short = "csv")]
#[inert("CSV Parser", "there is one parser, which reads as Commons CSV does", alias = "csv-reader-csv-parser")]
pub struct CsvReader {
    /// Where the schema comes from.
    #[property(default = "infer-schema")]
    schema_access_strategy: Strategy,
    #[property(flatten)]
    given: GivenSchema,
    #[property(flatten)]
    formats: Formats,
    #[property(flatten)]
    input: CsvInput,
    /// Whether there is a header. Without `Detect Layout`, a schema that is not given always needs one. With it,
    /// `false` names the columns `column_1` and so on; and if this is not set, a row is the header if it names the
    /// fields of a given schema, or else if it does not look like data.
    #[property(
        name = "Treat First Line as Header",
        alias = "Skip Header Line",
        default = "false",
        native_default = ""
    )]
    has_header: Option<bool>,
    /// Whether the columns are the fields of a given schema in order, whatever the header calls them.
    #[property(name = "Ignore CSV Header Column Names", alias = "ignore-csv-header", default = "false")]
    ignores_header: bool,
    /// Whether to drop a pair of double quotes that is still around a value once it is read.
    #[property(default = "true", native_default = "false")]
    trim_double_quote: bool,
    /// The decimal mark in columns of numbers. Marks between thousands are then dropped, and `(1.5)` and `1.5-` are
    /// negative. Not in NiFi.
    #[property(default = "none", native_default = "detect")]
    decimal_separator: DecimalSeparator,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Strategy {
    /// The header names the fields, and the types are inferred from all the rows.
    #[choice(name = "infer-schema", alias = "infer")]
    Infer,
    /// The header names the fields, and all are strings.
    #[choice(name = "csv-header-derived", alias = "Use String Fields From Header")]
    Strings,
    /// `Schema Name` is looked up in `Schema Registry`.
    #[choice(name = "schema-name", alias = "Use 'Schema Name' Property")]
    Name,
    /// `Schema Text` is the schema.
    #[choice(name = "schema-text-property", alias = "Use 'Schema Text' Property")]
    Text,
}

impl Provide for CsvReader {
    type Service = ReaderService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<ReaderService> {
        let (by, own) = match self.schema_access_strategy {
            Strategy::Infer => (None, Schemas::Inferred),
            Strategy::Strings => (None, Schemas::Stated),
            Strategy::Name => (Some(By::Name), Schemas::Stated),
            Strategy::Text => (Some(By::Text), Schemas::Stated),
        };
        let schemas = self.given.source(by, setup)?.map_or(own, Schemas::Given);
        let input = self.input.checked(setup)?;
        let is_given = matches!(schemas, Schemas::Given(_));
        let header = match self.has_header {
            Some(false) | None if !is_given && !input.detect_layout => Header::Present,
            Some(false) => Header::Absent,
            _ if is_given && self.ignores_header => Header::Ignored,
            Some(true) => Header::Present,
            None if input.detect_layout => Header::Likely,
            None => Header::Absent,
        };
        let is_all_text = matches!(schemas, Schemas::Stated);
        let decimal_separator = if is_all_text { DecimalSeparator::None } else { self.decimal_separator };
        Ok(ReaderService::of_format(schemas, self.formats, move || CsvDecoder {
            rows: RowReader::new(Arc::clone(&input)),
            header,
            decimals: Decimals::new(decimal_separator),
            trims_quotes: self.trim_double_quote,
        }))
    }
}

struct CsvDecoder {
    rows: RowReader,
    header: Header,
    decimals: Decimals,
    trims_quotes: bool,
}

impl Decoder for CsvDecoder {
    const IS_TEXTUAL: bool = true;

    fn open(
        &mut self,
        content: &Content,
        item: &dyn Subject,
        given: Option<&Arc<Schema>>,
    ) -> Result<Option<Arc<Schema>>> {
        let given = given.map(Arc::as_ref);
        let columns = self.rows.open(content, item, self.header, given)?;
        self.decimals.start(&self.rows, &columns, given);
        Ok(Some(columns))
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        if !self.rows.read(record)? {
            return Ok(false);
        }
        if self.trims_quotes {
            for value in record.values_mut() {
                if let Some(inner) = value.as_str().and_then(|text| text.strip_prefix('"')?.strip_suffix('"')) {
                    *value = Value::from(Some(inner).filter(|inner| !inner.is_empty()));
                }
            }
        }
        self.decimals.apply(record).map(|()| true)
    }

    fn close(&mut self) {
        self.rows.close();
    }
}
