//! The messages between agents and a fleet server: MiNiFi's C2 protocol in its Java and C++ dialects, and weir's
//! extensions of it. `docs/fleet-protocol.md` says who sends what, and when.
//!
//! Readers accept both dialects and ignore what they do not know, so a message may gain members but never loses one.

mod enrolment;
mod health;
mod heartbeat;
mod manifest;
mod operation;
mod pulse;
mod release;
mod signing;

pub use enrolment::*;
pub use health::*;
pub use heartbeat::*;
pub use manifest::*;
pub use operation::*;
pub use pulse::*;
pub use release::*;
pub use signing::*;

/// The paths that an enrolled device calls.
pub mod routes {
    pub const ENROL: &str = "/c2/enrol";
    pub const RENEW: &str = "/c2/renew";
    pub const HEARTBEAT: &str = "/c2/heartbeat";
    pub const ACKNOWLEDGE: &str = "/c2/acknowledge";
    /// Followed by an asset's SHA-256 in hex.
    pub const ASSETS: &str = "/c2/assets/";
}

/// The most bytes of a heartbeat, an acknowledgement or a debug bundle, after any decompression.
pub const LARGEST_REPORT: usize = 4 << 20;
/// The most bytes of the reply to a heartbeat.
pub const LARGEST_REPLY: usize = 16 << 20;

/// Why a token, a key or a signed message is not accepted.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("this is not a whole enrolment token; copy it again")]
    Token,
    #[error("the key is not an Ed25519 key")]
    Key,
    #[error("its signature does not match")]
    Signature,
    #[error("it is signed, but unreadable from line {0}, column {1}")]
    Unreadable(usize, usize),
    #[error("it is meant for the device {0}")]
    OtherDevice(String),
    #[error("its sequence number is {found}, and this device has already seen {seen}")]
    Replayed { found: u64, seen: u64 },
}

/// The SHA-256 of `bytes`, in lower-case hex.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
