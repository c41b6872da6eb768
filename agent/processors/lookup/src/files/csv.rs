//! SimpleCsvFileLookupService and CSVRecordLookupService.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_processors_csv::{CsvInput, RowReader};
use weir_record::{LookupService, Record, Schema, Type, Value, table};

use crate::KEY;
use crate::table::{Table, TableBuilder};
use crate::watched::{FileLookup, Format, Watched};

/// Looks up the coordinate `key` in a CSV file with a header, and gives the text of one column.
///
/// The file is [reloaded when it changes](../lookups.md#files).
#[derive(Service)]
#[inert("Quote Mode", "it concerns only writing")]
pub struct SimpleCsvFileLookupService {
    #[property(flatten)]
    file: CsvFile,
    /// The column of the values.
    #[property(expand)]
    lookup_value_column: String,
}

/// Looks up the coordinate `key` in a CSV file with a header, and gives the other columns as a record of strings.
///
/// The file is [reloaded when it changes](../lookups.md#files).
#[derive(Service)]
#[service(name = "CSVRecordLookupService")]
#[inert("Quote Mode", "it concerns only writing")]
pub struct CsvRecordLookupService {
    #[property(flatten)]
    file: CsvFile,
}

#[derive(Properties)]
struct CsvFile {
    /// The table.
    #[property(name = "CSV File", expand)]
    path: PathBuf,
    /// The column of the keys. No key may be blank.
    #[property(expand)]
    lookup_key_column: String,
    /// Whether a key may come twice. The later row then counts.
    #[property(default = "true")]
    ignore_duplicates: bool,
    #[property(flatten)]
    input: CsvInput,
}

impl Provide for SimpleCsvFileLookupService {
    type Service = LookupService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<LookupService> {
        self.file.service(Some(self.lookup_value_column), setup)
    }
}

impl Provide for CsvRecordLookupService {
    type Service = LookupService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<LookupService> {
        self.file.service(None, setup)
    }
}

impl CsvFile {
    fn service(self, value_column: Option<String>, setup: &mut Setup<'_>) -> Result<LookupService> {
        let format = Csv {
            input: self.input.checked(setup)?,
            key_column: self.lookup_key_column,
            value_column,
            allows_repeats: self.ignore_duplicates,
            component: setup.name().to_owned(),
        };
        Ok(Box::new(FileLookup(Watched::new(format, self.path, "CSV File", setup)?, KEY)))
    }
}

struct Csv {
    input: Arc<CsvInput>,
    key_column: String,
    value_column: Option<String>,
    allows_repeats: bool,
    component: String,
}

impl Csv {
    /// The positions of the key and of the values.
    fn positions(&self, header: &Schema) -> Result<(usize, Vec<usize>)> {
        let position = |name: &str| {
            table::field_named(header, name).ok_or_else(|| {
                let names: Vec<_> = header.fields().iter().map(|field| &*field.name).collect();
                Error::invalid(format!("there is no column `{name}` among: {:.200}", names.join(", ")))
            })
        };
        let key = position(&self.key_column)?;
        Ok(match &self.value_column {
            Some(name) => (key, vec![position(name)?]),
            None => (key, (0..header.fields().len()).filter(|&other| other != key).collect()),
        })
    }
}

impl Format for Csv {
    type Loaded = Table;

    const IS_LINES: bool = true;

    fn check(&self, file: File) -> Result<()> {
        self.positions(&*RowReader::new(Arc::clone(&self.input)).open_file(file)?).map(drop)
    }

    fn load(&self, file: File, disk: Option<&Contents>) -> Result<Table> {
        let mut rows = RowReader::new(Arc::clone(&self.input));
        let header = rows.open_file(file)?;
        let (key, values) = self.positions(&header)?;
        let (mut table, mut row) = (TableBuilder::new(disk), Record::default());
        for number in 1u64.. {
            if !rows.read(&mut row).map_err(|error| error.context(format_args!("row {number}")))? {
                break;
            }
            let Some(key) = row.values()[key].as_str().filter(|key| !key.trim().is_empty()) else {
                return Err(Error::invalid(format!("row {number} has nothing in the column `{}`", self.key_column)));
            };
            let cells = values.iter().map(|&position| &row.values()[position]);
            if self.value_column.is_some() && cells.clone().eq([&Value::Missing]) {
                return Err(Error::invalid(format!("row {number} ends before its value")));
            }
            table.push(key, cells.map(|cell| (*cell != Value::Missing).then(|| cell.as_str().unwrap_or_default())))?;
        }
        let columns = Schema::of_names(values.iter().map(|&position| &header.fields()[position].name), &Type::String)?;
        let (table, repeated) = table.finish(self.value_column.is_none().then_some(columns))?;
        match repeated.map(|key| format!("the key {} comes twice", Value::from(key).describe())) {
            Some(fault) if !self.allows_repeats => return Err(Error::invalid(fault)),
            Some(fault) => log::warn!(target: &self.component, "{fault}, and the later row counts"),
            None => {}
        }
        Ok(table)
    }

    fn is_slow(table: &Table) -> bool {
        table.is_on_disk()
    }
}
