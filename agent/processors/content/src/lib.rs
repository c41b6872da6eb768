//! Processors that make and merge content.

mod generate_flow_file;
mod merge_content;

pub use generate_flow_file::GenerateFlowFile;
pub use merge_content::MergeContent;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[GenerateFlowFile::DESCRIPTOR, MergeContent::DESCRIPTOR];
