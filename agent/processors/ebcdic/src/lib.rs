//! A reader of records that a COBOL copybook describes.

mod code_page;
mod copybook;
mod decode;
mod layout;
mod picture;
mod reader;
#[cfg(test)]
mod tests;

pub use reader::EbcdicRecordReader;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[EbcdicRecordReader::DESCRIPTOR];
