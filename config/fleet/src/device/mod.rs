//! The server's side of `docs/fleet-protocol.md`.

pub mod acknowledge;
pub mod admission;
pub mod downloads;
pub mod enrolment;
pub mod heartbeat;
pub mod minifi;
pub mod offers;
pub mod presence;
pub mod release;
