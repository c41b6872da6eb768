//! Processors that read, write and route on attributes.

mod attributes_to_json;
mod destination;
mod evaluate_json_path;
mod extract_text;
mod log_attribute;
mod log_message;
mod logging;
mod route_on_attribute;
mod update_attribute;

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

/// A rig with these properties.
#[cfg(test)]
fn rig(descriptor: &'static weir_api::Descriptor, properties: &[(&str, &str)]) -> weir_testkit::Rig {
    properties.iter().fold(weir_testkit::Rig::new(descriptor), |rig, (name, value)| rig.set(name, value))
}
