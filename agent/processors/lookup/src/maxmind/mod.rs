//! Facts about IP addresses, from a database in MaxMind's format.

mod database;
mod enrich_ip;
mod facts;
mod ip_lookup_service;

pub use enrich_ip::{GeoEnrichIp, IspEnrichIp};
pub use ip_lookup_service::IpLookupService;
