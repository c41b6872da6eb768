//! The central server of a fleet of agents, and its command line. `docs/fleet.md` is its manual.

mod api;
mod authority;
mod cli;
mod device;
mod error;
mod flows;
mod housekeeping;
mod http;
mod model;
mod password;
mod rollout;
mod server;
mod store;
mod vault;
mod wake;

pub use cli::run;
pub use http::routes::{Access, ROUTES};
