//! Reading and writing XML records, and splitting documents.

mod document;
mod fields;
mod input;
mod markup;
mod reader;
mod split_xml;
#[cfg(test)]
mod tests;
mod tree;
mod windows_event;
mod writer;

pub use input::Input;
pub use reader::XmlReader;
pub use split_xml::SplitXml;
pub use windows_event::WindowsEventLogReader;
pub use writer::XmlRecordSetWriter;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[SplitXml::DESCRIPTOR, WindowsEventLogReader::DESCRIPTOR, XmlReader::DESCRIPTOR, XmlRecordSetWriter::DESCRIPTOR];
