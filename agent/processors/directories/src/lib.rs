//! Processors that list local files, and fetch them in a later step.

mod completion;
mod fetch_file;
mod list_file;
mod survey;

pub use fetch_file::FetchFile;
pub use list_file::ListFile;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[FetchFile::DESCRIPTOR, ListFile::DESCRIPTOR];
