//! Processors for FTP and FTPS.

mod client;
mod control;
mod entries;
mod fetch_ftp;
mod list_ftp;
mod put_ftp;
mod settings;

pub use fetch_ftp::FetchFtp;
pub use list_ftp::ListFtp;
pub use put_ftp::PutFtp;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[FetchFtp::DESCRIPTOR, ListFtp::DESCRIPTOR, PutFtp::DESCRIPTOR];
