//! NiFi's site-to-site protocol, over its RAW and HTTP transports.
//!
//! A transaction carries packets one way. The receiver states their checksum, the sender confirms it, the receiver
//! makes them safe and says so, and only then does the sender drop its copies. Messages are exchanged on the
//! caller's runtime; packets, which may be packed or lie in files, move on a blocking thread.

mod beside;
mod chunks;
pub mod client;
mod decode;
mod encode;
mod rest;
pub mod server;
mod wire;

pub use decode::{Head, Inbox};
pub use encode::{BatchLimits, Packets, Payload};

/// As in NiFi.
const MOST_ATTRIBUTES: usize = 25_000;
/// The bytes of one packet's attributes.
const LARGEST_HEAD: usize = 16 * 1024 * 1024;
const BUFFER_SIZE: usize = 64 * 1024;

fn invalid(what: impl std::fmt::Display) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, what.to_string())
}

fn random_id() -> String {
    uuid::Builder::from_random_bytes(fastrand::u128(..).to_be_bytes()).into_uuid().to_string()
}
