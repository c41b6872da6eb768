//! IPFIX, as in RFC 7011 and RFC 7012.

mod elements;
mod memory;
mod reader;
mod template;
#[cfg(test)]
mod tests;

pub use reader::IpfixReader;
