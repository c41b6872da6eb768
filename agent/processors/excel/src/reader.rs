//! ExcelReader.

use std::num::NonZeroU32;
use std::sync::Arc;

use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::table::{self, Aside};
use weir_record::{By, Decoder, Formats, GivenSchema, ReaderService, Record, Schema, Schemas};

use crate::cell::BadCells;
use crate::sheet::{Columns, Layout, Sheet};
use crate::workbook::Workbook;

/// Reads each row of an xlsx or xls workbook as a record.
///
/// A cell keeps its type, so text that looks like a number stays text. A formula gives its saved result. Dates and
/// times are in the device's time zone, and a duration is text such as `36:00:00`. Empty rows are left out.
///
/// The rows of xlsx are streamed. It may unpack to 200 times its size or 64 MiB, and have 32 MiB of shared text and
/// styles, which stay in memory. An xls workbook is whole in memory, and may have 32 MiB and 2,000,000 cells.
#[derive(Service)]
#[service(short = "excel")]
#[inert("Input File Type", "the content shows whether it is xls or xlsx")]
#[inert("Row Evaluation Strategy", "types are inferred from all the rows, so that no later value is cut to fit")]
#[refused("Protection Type", "workbooks are not decrypted; save them without a password", unless = "UNPROTECTED")]
#[refused("Password", "workbooks are not decrypted; save them without a password")]
pub struct ExcelReader {
    /// Where the schema comes from. The columns are the fields of a given schema in order, unless `Detect Layout`
    /// finds a header that names them.
    #[property(default = "Use Starting Row")]
    schema_access_strategy: Strategy,
    #[property(flatten)]
    given: GivenSchema,
    #[property(flatten)]
    formats: Formats,
    /// The number of each sheet's header, or of its first record if it has none. If given, no title is looked for.
    #[property(default = "1", native_default = "")]
    starting_row: Option<Expr<NonZeroU32>>,
    /// The names of the sheets to read, separated by commas. The default is all of them.
    #[property]
    required_sheets: Option<Expr>,
    /// Whether to read sheets as people lay them out: skip a title above the header, empty columns and repeats of
    /// the header, go by each sheet's own header, and give a value that is merged down to each of its rows. A sheet
    /// with quite other columns than the first is an error, unless it is required. Not in NiFi.
    #[property(default = "false", native_default = "true")]
    detect_layout: bool,
    /// With `Detect Layout`, what becomes of a row of units under the header, and of a last row such as `Total`.
    /// Not in NiFi.
    #[property(name = "Units and Totals", default = "fail")]
    units_and_totals: Aside,
    /// What becomes of an error such as `#DIV/0!`, a formula without a saved result, an impossible date, and a whole
    /// number with more digits than a cell keeps. Not in NiFi.
    #[property(default = "keep", native_default = "fail")]
    bad_cells: BadCells,
}

#[derive(Choice, Clone, Copy, PartialEq, Eq)]
enum Strategy {
    /// A header names the fields, and the types are inferred.
    #[choice(name = "Use Starting Row")]
    Header,
    /// There is no header. The fields are `column_0` and so on, and the types are inferred.
    #[choice(name = "infer-schema", alias = "infer")]
    Infer,
    /// `Schema Name` is looked up in `Schema Registry`.
    #[choice(name = "schema-name", alias = "Use 'Schema Name' Property")]
    Name,
    /// `Schema Text` is the schema.
    #[choice(name = "schema-text-property", alias = "Use 'Schema Text' Property")]
    Text,
}

impl Provide for ExcelReader {
    type Service = ReaderService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<ReaderService> {
        let by = match self.schema_access_strategy {
            Strategy::Header | Strategy::Infer => None,
            Strategy::Name => Some(By::Name),
            Strategy::Text => Some(By::Text),
        };
        let schemas = self.given.clone().source(by, setup)?.map_or(Schemas::Inferred, Schemas::Given);
        let (formats, settings) = (self.formats.clone(), Arc::new(self));
        Ok(ReaderService::of_format(schemas, formats, move || ExcelDecoder {
            settings: Arc::clone(&settings),
            pass: None,
        }))
    }
}

struct ExcelDecoder {
    settings: Arc<ExcelReader>,
    pass: Option<Pass>,
}

/// One reading of a workbook.
struct Pass {
    content: Content,
    book: Workbook,
    layout: Layout,
    sheets: std::vec::IntoIter<String>,
    are_sheets_chosen: bool,
    current: Option<(String, Sheet)>,
    /// The columns of the first sheet that has any.
    first: Option<Arc<Schema>>,
}

impl Decoder for ExcelDecoder {
    const IS_TEXTUAL: bool = false;

    fn open(
        &mut self,
        content: &Content,
        item: &dyn Subject,
        given: Option<&Arc<Schema>>,
    ) -> Result<Option<Arc<Schema>>> {
        let settings = &*self.settings;
        // Inference reads twice, but the workbook need be checked and its shared text read only once.
        let book = match self.pass.take().filter(|pass| is_same(&pass.content, content)) {
            Some(pass) => pass.book,
            None => Workbook::open(content)?,
        };
        let required = settings.required_sheets.as_ref().map(|names| names.text(item)).transpose()?.unwrap_or_default();
        let layout = Layout {
            detects: settings.detect_layout,
            starting_row: settings.starting_row.as_ref().map(|row| row.get(item).map(|row| row.get())).transpose()?,
            columns: match given {
                Some(schema) => Columns::Given(Arc::clone(schema)),
                None if settings.schema_access_strategy == Strategy::Infer => Columns::Numbered,
                None => Columns::Header,
            },
            bad_cells: settings.bad_cells,
            units_and_totals: settings.units_and_totals,
        };
        let chosen = chosen_sheets(&required, &book.sheets)?;
        let are_sheets_chosen = !chosen.is_empty();
        let sheets = if are_sheets_chosen { chosen } else { book.sheets.clone() }.into_iter();
        let content = content.clone();
        let pass =
            self.pass.insert(Pass { content, book, layout, sheets, are_sheets_chosen, current: None, first: None });
        pass.next_sheet().map(|()| pass.first.clone())
    }

    fn next(&mut self, record: &mut Record) -> Result<bool> {
        let Some(pass) = &mut self.pass else { return Ok(false) };
        while let Some((name, sheet)) = &mut pass.current {
            if sheet.read(&mut pass.book, record).map_err(|error| error.context(place(name, sheet)))? {
                return Ok(true);
            }
            pass.next_sheet()?;
        }
        Ok(false)
    }

    fn place(&self) -> Option<String> {
        self.pass.as_ref()?.current.as_ref().map(|(name, sheet)| place(name, sheet))
    }

    fn close(&mut self) {
        self.pass = None;
    }
}

impl Pass {
    /// Enters the next sheet that is not empty, if there is one.
    fn next_sheet(&mut self) -> Result<()> {
        self.current = None;
        for name in self.sheets.by_ref() {
            let sheet = Sheet::enter(&mut self.book, &name, &self.layout);
            let sheet = sheet.map_err(|error| error.context(format_args!("sheet `{name}`")))?;
            if sheet.schema.fields().is_empty() {
                continue;
            }
            let first = self.first.get_or_insert_with(|| Arc::clone(&sheet.schema));
            let is_related = sheet.schema.fields().iter().any(|field| table::field_named(first, &field.name).is_some());
            if !is_related && !self.are_sheets_chosen {
                let advice = "name the sheets to read in `required_sheets`";
                return Err(Error::invalid(format!("sheet `{name}` has none of the first sheet's columns; {advice}")));
            }
            if !self.layout.detects && matches!(self.layout.columns, Columns::Header) {
                self.layout.columns = Columns::Like(Arc::clone(first));
            }
            self.current = Some((name, sheet));
            break;
        }
        Ok(())
    }
}

fn place(name: &str, sheet: &Sheet) -> String {
    format!("sheet `{name}`, row {}", sheet.row_number())
}

/// Excel allows no two names that differ only in case.
fn chosen_sheets(required: &str, sheets: &[String]) -> Result<Vec<String>> {
    let mut chosen = Vec::new();
    for name in required.split(',').filter(|name| !name.trim().is_empty()) {
        let is_alike = |sheet: &&String| sheet.trim().eq_ignore_ascii_case(name.trim());
        let sheet = sheets.iter().find(|sheet| *sheet == name).or_else(|| sheets.iter().find(is_alike));
        let missing = || Error::invalid(format!("there is no sheet `{}`, only `{}`", name.trim(), sheets.join("`, `")));
        let sheet = sheet.ok_or_else(missing)?;
        if !chosen.contains(sheet) {
            chosen.push(sheet.clone());
        }
    }
    Ok(chosen)
}

fn is_same(one: &Content, other: &Content) -> bool {
    match (one, other) {
        (Content::Memory(one), Content::Memory(other)) => std::ptr::eq(&**one, &**other),
        (Content::Large(one), Content::Large(other)) => Arc::ptr_eq(one, other),
        _ => false,
    }
}
