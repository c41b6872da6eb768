//! Look-ups in DNS and Whois.

mod dns;
mod parser;
mod query_dns;
mod query_whois;

pub use query_dns::QueryDns;
pub use query_whois::QueryWhois;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[QueryDns::DESCRIPTOR, QueryWhois::DESCRIPTOR];
