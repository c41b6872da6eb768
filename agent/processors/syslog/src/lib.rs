//! Syslog processors.

mod inbox;
mod listen_syslog;
mod tcp;
mod udp;

pub use listen_syslog::ListenSyslog;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[ListenSyslog::DESCRIPTOR];
