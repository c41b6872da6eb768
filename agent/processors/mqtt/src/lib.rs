//! MQTT processors.

mod connection;
mod consume;
mod consumer;
mod items;
mod pieces;
mod producer;
mod publish;
mod records;

pub use consume::ConsumeMQTT;
pub use publish::PublishMQTT;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[ConsumeMQTT::DESCRIPTOR, PublishMQTT::DESCRIPTOR];
