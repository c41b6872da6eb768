//! Reading and writing XML records.

mod document;
mod fields;
mod input;
mod markup;
mod reader;
#[cfg(test)]
mod tests;
mod tree;
mod windows_event;
mod writer;

pub use reader::XmlReader;
pub use windows_event::WindowsEventLogReader;
pub use writer::XmlRecordSetWriter;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[WindowsEventLogReader::DESCRIPTOR, XmlReader::DESCRIPTOR, XmlRecordSetWriter::DESCRIPTOR];
