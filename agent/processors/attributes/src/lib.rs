//! Processors that read, write and route on attributes.

mod attributes_to_json;
mod core_attributes;
mod destination;
mod evaluate_json_path;
mod extract_text;
mod json_stream;
mod log_attribute;
mod log_message;
mod logging;
mod route_on_attribute;
mod update_attribute;

pub use core_attributes::CORE_ATTRIBUTES;
pub use destination::Destination;
pub use evaluate_json_path::NullText;

/// The processors of this family.
pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    attributes_to_json::AttributesToJson::DESCRIPTOR,
    evaluate_json_path::EvaluateJsonPath::DESCRIPTOR,
    extract_text::ExtractText::DESCRIPTOR,
    log_attribute::LogAttribute::DESCRIPTOR,
    log_message::LogMessage::DESCRIPTOR,
    route_on_attribute::RouteOnAttribute::DESCRIPTOR,
    update_attribute::UpdateAttribute::DESCRIPTOR,
];

/// Properties or attributes, in a row of a test.
#[cfg(test)]
type Pairs<'a> = &'a [(&'a str, &'a str)];

/// The attributes of an item other than those that every item has, as `name=value`, sorted and joined by spaces.
#[cfg(test)]
fn added(output: &weir_testkit::Output) -> String {
    let own = output.attributes.iter().filter(|(name, _)| !["uuid", "filename", "path"].contains(&name.as_str()));
    own.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}
