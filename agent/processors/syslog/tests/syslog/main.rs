//! The listeners, run by the engine on loopback.

mod delivery;
mod listening;
mod messages;
mod peers;
mod real_senders;
mod records;
