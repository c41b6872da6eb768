//! Plain TCP and UDP, RELP, Beats and Lumberjack.

mod get_tcp;
mod listen_beats;
mod listen_relp;
mod listen_tcp;
mod listen_udp;
mod put_syslog;
mod put_tcp;
mod put_udp;
mod receiving;
mod sending;

pub use get_tcp::GetTcp;
pub use listen_beats::{ListenBeats, ListenLumberjack};
pub use listen_relp::ListenRelp;
pub use listen_tcp::ListenTcp;
pub use listen_udp::ListenUdp;
pub use put_syslog::PutSyslog;
pub use put_tcp::PutTcp;
pub use put_udp::PutUdp;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    GetTcp::DESCRIPTOR,
    ListenBeats::DESCRIPTOR,
    ListenLumberjack::DESCRIPTOR,
    ListenRelp::DESCRIPTOR,
    ListenTcp::DESCRIPTOR,
    ListenUdp::DESCRIPTOR,
    PutSyslog::DESCRIPTOR,
    PutTcp::DESCRIPTOR,
    PutUdp::DESCRIPTOR,
];
