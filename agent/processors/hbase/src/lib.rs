//! HBase processors and client services.

mod client_service;
mod configuration;
mod put_hbase_cell;
mod row_id;
mod site_file;
mod visibility;
mod writer;

pub use client_service::{HBase1ClientService, HBase2ClientService};
pub use put_hbase_cell::PutHBaseCell;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[HBase1ClientService::DESCRIPTOR, HBase2ClientService::DESCRIPTOR, PutHBaseCell::DESCRIPTOR];
