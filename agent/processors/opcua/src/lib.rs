//! Reading and writing the nodes of OPC UA servers.

mod fetch;
mod item;
mod put;
mod server;

pub use fetch::FetchOPCProcessor;
pub use put::PutOPCProcessor;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[FetchOPCProcessor::DESCRIPTOR, PutOPCProcessor::DESCRIPTOR];
