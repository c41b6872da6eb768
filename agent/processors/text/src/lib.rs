//! Processors that replace, route, scan, split and convert text.

mod attributes_to_csv;
mod convert_character_set;
mod defragment_text;
mod encoding;
mod lines;
mod pattern;
mod replace_text;
mod replace_text_with_mapping;
mod route_on_content;
mod route_text;
mod scan_attribute;
mod scan_content;
mod split_text;
mod template;
mod word_list;

pub use attributes_to_csv::AttributesToCsv;
pub use convert_character_set::ConvertCharacterSet;
pub use defragment_text::DefragmentText;
pub use replace_text::ReplaceText;
pub use replace_text_with_mapping::ReplaceTextWithMapping;
pub use route_on_content::RouteOnContent;
pub use route_text::RouteText;
pub use scan_attribute::ScanAttribute;
pub use scan_content::ScanContent;
pub use split_text::SplitText;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    AttributesToCsv::DESCRIPTOR,
    ConvertCharacterSet::DESCRIPTOR,
    DefragmentText::DESCRIPTOR,
    ReplaceText::DESCRIPTOR,
    ReplaceTextWithMapping::DESCRIPTOR,
    RouteOnContent::DESCRIPTOR,
    RouteText::DESCRIPTOR,
    ScanAttribute::DESCRIPTOR,
    ScanContent::DESCRIPTOR,
    SplitText::DESCRIPTOR,
];
