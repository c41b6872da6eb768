//! XPath, XSLT and XML Schema.

mod apart;
mod evaluate_xpath;
mod source;
mod stylesheet;
mod transform_xml;
mod validate_xml;

pub use evaluate_xpath::EvaluateXPath;
pub use transform_xml::TransformXml;
pub use validate_xml::ValidateXml;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[EvaluateXPath::DESCRIPTOR, TransformXml::DESCRIPTOR, ValidateXml::DESCRIPTOR];

/// The library keeps every name that it has met. Past this many, what was compiled is compiled afresh.
const MAX_NAMES: usize = 50_000;
