//! Listeners for syslog and for records, over UDP and TCP.

mod inbox;
mod listen_syslog;
mod listen_tcp_record;
mod listen_udp_record;
mod place;
mod record_stream;
mod tcp;
mod udp;

pub use listen_syslog::ListenSyslog;
pub use listen_tcp_record::ListenTcpRecord;
pub use listen_udp_record::ListenUdpRecord;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[ListenSyslog::DESCRIPTOR, ListenTcpRecord::DESCRIPTOR, ListenUdpRecord::DESCRIPTOR];

/// `None` if the deadline comes first.
async fn before<T>(deadline: Option<std::time::Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline.into(), work).await.ok(),
        None => Some(work.await),
    }
}
