//! Reading, writing and validating CSV. Other users of CSV files embed [`CsvInput`] and read with its [`RowReader`].

mod cell_rules;
mod decimals;
mod input;
mod lexer;
mod reader;
mod rows;
mod sample;
mod syntax;
#[cfg(test)]
mod tests;
mod validate_csv;
mod writer;

pub use input::CsvInput;
pub use reader::CsvReader;
pub use rows::{Header, RowReader};
pub use validate_csv::ValidateCsv;
pub use writer::CsvRecordSetWriter;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[CsvReader::DESCRIPTOR, CsvRecordSetWriter::DESCRIPTOR, ValidateCsv::DESCRIPTOR];
