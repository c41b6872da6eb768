//! NetFlow version 5 and IPFIX.

mod ipfix;
mod packet;
#[cfg(test)]
mod softflowd;
mod v5;

pub use ipfix::IpfixReader;
pub use v5::ParseNetflowv5;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[IpfixReader::DESCRIPTOR, ParseNetflowv5::DESCRIPTOR];
