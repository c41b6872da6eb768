//! Routing of HL7 version 2 messages.

mod matching;
mod message;
mod query;
mod route;

pub use route::RouteHl7;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[RouteHl7::DESCRIPTOR];
