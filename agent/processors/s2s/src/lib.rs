//! Site-to-site: sending to NiFi, receiving from it, and serving other agents.

mod get_site_to_site;
mod listen_site_to_site;
mod outgoing;
mod outlet;
mod put_site_to_site;
mod remote;
mod report_provenance;
mod stage;

pub use get_site_to_site::GetSiteToSite;
pub use listen_site_to_site::ListenSiteToSite;
pub use put_site_to_site::PutSiteToSite;
pub use report_provenance::ReportProvenance;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[GetSiteToSite::DESCRIPTOR, ListenSiteToSite::DESCRIPTOR, PutSiteToSite::DESCRIPTOR, ReportProvenance::DESCRIPTOR];
