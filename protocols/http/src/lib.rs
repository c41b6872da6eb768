//! HTTP/1.1: the agent's one client, which blocks, and a small asynchronous server.

pub mod client;
mod expansion;
mod headers;
mod patience;
pub mod server;
#[cfg(feature = "testing")]
pub mod testing;

pub use expansion::most_expanded;
pub use headers::Headers;
pub use ureq::http::{Method, StatusCode};
