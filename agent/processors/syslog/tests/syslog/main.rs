//! The listeners, run by the engine on loopback.

mod listening;
mod messages;
mod peers;
mod real_senders;
mod records;
