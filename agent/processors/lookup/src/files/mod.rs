//! The services that read a table from a text file.

mod csv;
mod properties;
mod xml;

pub use csv::{CsvRecordLookupService, SimpleCsvFileLookupService};
pub use properties::PropertiesFileLookupService;
pub use xml::XmlFileLookupService;
