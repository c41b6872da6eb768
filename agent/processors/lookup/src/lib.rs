//! Enriching records and attributes from tables, MaxMind databases and REST services.

mod files;
mod key_value;
mod lookup_attribute;
mod lookup_record;
mod maxmind;
mod rest;
mod table;
mod watched;

pub use files::{
    CsvRecordLookupService, PropertiesFileLookupService, SimpleCsvFileLookupService, XmlFileLookupService,
};
pub use key_value::SimpleKeyValueLookupService;
pub use lookup_attribute::LookupAttribute;
pub use lookup_record::LookupRecord;
pub use maxmind::{GeoEnrichIp, IpLookupService, IspEnrichIp};
pub use rest::RestLookupService;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    CsvRecordLookupService::DESCRIPTOR,
    GeoEnrichIp::DESCRIPTOR,
    IpLookupService::DESCRIPTOR,
    IspEnrichIp::DESCRIPTOR,
    LookupAttribute::DESCRIPTOR,
    LookupRecord::DESCRIPTOR,
    PropertiesFileLookupService::DESCRIPTOR,
    RestLookupService::DESCRIPTOR,
    SimpleCsvFileLookupService::DESCRIPTOR,
    SimpleKeyValueLookupService::DESCRIPTOR,
    XmlFileLookupService::DESCRIPTOR,
];

/// The one coordinate of a table.
const KEY: &str = "key";
