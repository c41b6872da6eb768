//! Listeners for syslog and for records, over UDP and TCP.

mod inbox;
mod listen_syslog;
mod listen_tcp_record;
mod listen_udp_record;
mod record_stream;

pub use listen_syslog::ListenSyslog;
pub use listen_tcp_record::ListenTcpRecord;
pub use listen_udp_record::ListenUdpRecord;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[ListenSyslog::DESCRIPTOR, ListenTcpRecord::DESCRIPTOR, ListenUdpRecord::DESCRIPTOR];
