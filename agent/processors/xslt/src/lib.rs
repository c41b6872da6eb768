//! XPath and XML Schema.

mod apart;
mod evaluate_xpath;
mod source;
mod validate_xml;

pub use evaluate_xpath::EvaluateXPath;
pub use validate_xml::ValidateXml;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[EvaluateXPath::DESCRIPTOR, ValidateXml::DESCRIPTOR];

/// The library keeps every name that it has met. Past this many, what was compiled is compiled afresh.
const MAX_NAMES: usize = 50_000;
