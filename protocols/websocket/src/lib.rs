//! WebSocket (RFC 6455) for clients and servers, without extensions.
//!
//! Payloads are passed on as they arrive, so memory is flat however long a message is. A [`WebSocket`] gives
//! [`Event`]s and takes frames; as an `AsyncRead` and `AsyncWrite` it is a byte stream in binary messages, as MQTT needs.

mod byte_stream;
mod handshake;
mod socket;

pub use handshake::{Upgrade, connect};
pub use socket::{Event, Kind, WebSocket};
