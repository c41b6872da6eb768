//! The settings of reading.

use std::sync::Arc;

use weir_api::prelude::*;
use weir_record::table::Aside;

use crate::lexer::excerpt;
use crate::syntax::CsvFormat;

/// The properties of whatever reads CSV.
#[derive(Clone, Properties)]
pub struct CsvInput {
    #[property(flatten)]
    pub(crate) format: CsvFormat,
    /// Whether to drop white space around values. With `Detect Layout`, what is inside quotes stays.
    #[property(default = "true")]
    pub(crate) trim_fields: bool,
    /// Whether two columns may have one name. With `Detect Layout` the second `a` becomes `a_2`; without, the later
    /// value counts.
    #[property(alias = "csvutils-allow-duplicate-header-names", default = "true")]
    pub(crate) allow_duplicate_header_names: bool,
    /// Whether to read files as people save them: find the separator (comma, semicolon, tab, vertical bar, or what a
    /// `sep=` line names), and skip a title above the header, empty rows and columns, and repeats of the header.
    /// Bytes outside the character set are then an error. Not in NiFi.
    #[property(default = "false", native_default = "true")]
    pub(crate) detect_layout: bool,
    /// How many lines stand above the table. If given, no title is looked for. Not in NiFi.
    #[property]
    pub(crate) skip_lines: Option<u32>,
    /// Whether a row may have fewer or more values than the header. The last fields of a short row are then null.
    /// Extra values are dropped, or with `Detect Layout` kept as `unknown_field_index_N`. Not in NiFi, which allows it.
    #[property(default = "true", native_default = "false")]
    pub(crate) allow_ragged_rows: bool,
    /// With `Detect Layout`, what becomes of a row of units under the header, and of a last row such as `Total,12`.
    /// Not in NiFi.
    #[property(name = "Units and Totals", default = "fail")]
    units_and_totals: Aside,
}

impl CsvInput {
    pub(crate) fn looks_for_asides(&self) -> bool {
        self.detect_layout && self.units_and_totals != Aside::Keep
    }

    pub(crate) fn pass_over(&self, line: &str, what: &str) -> Result<()> {
        self.units_and_totals.pass_over(excerpt(line), what)
    }

    /// Checks the settings, from which each task then makes a [`RowReader`].
    pub fn checked(self, setup: &mut Setup<'_>) -> Result<Arc<Self>> {
        self.format.check(setup).map(|()| Arc::new(self))
    }
}
