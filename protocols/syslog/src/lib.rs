//! Syslog on the wire: the two framings of a stream (RFC 6587) and the two message formats (RFC 5424, RFC 3164).
//!
//! Nothing here copies or allocates per message. Results are ranges of the bytes that the caller holds.

mod framing;
mod message;

pub use framing::{Frame, Framer};
pub use message::{Details, MAX_PRIORITY, Message, without_line_ending};
