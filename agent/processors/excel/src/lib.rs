//! Reading Excel workbooks as records.

mod cell;
mod limits;
mod reader;
mod rows;
mod sheet;
#[cfg(test)]
mod tests;
mod workbook;

pub use reader::ExcelReader;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[ExcelReader::DESCRIPTOR];
