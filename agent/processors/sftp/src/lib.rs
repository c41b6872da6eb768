//! Processors for SFTP.

mod client;
mod fetch_sftp;
mod get_sftp;
mod list_sftp;
mod packets;
mod put_sftp;
mod settings;
mod ssh;

pub use fetch_sftp::FetchSftp;
pub use get_sftp::GetSftp;
pub use list_sftp::ListSftp;
pub use put_sftp::PutSftp;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[FetchSftp::DESCRIPTOR, GetSftp::DESCRIPTOR, ListSftp::DESCRIPTOR, PutSftp::DESCRIPTOR];
