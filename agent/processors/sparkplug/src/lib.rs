//! A Sparkplug B edge node.

mod model;
mod node;
mod payload;
mod publish;
mod session;

pub use publish::PublishSparkplug;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[PublishSparkplug::DESCRIPTOR];
