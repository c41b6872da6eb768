//! Actors, queues, scheduling and the ledger. `docs/architecture.md` shows how the parts fit.

mod actor;
mod agent;
pub mod check;
mod clock;
mod commons;
mod crew;
pub mod cron;
mod drivers;
mod error;
mod faults;
mod graph;
mod host;
mod keeper;
mod kernel;
mod memory;
mod offline;
pub mod plan;
pub mod provenance;
mod pulse;
pub mod queues;
mod reload;
pub mod status;
mod stored;
pub mod tap;
mod usage;

pub use actor::is_supervised;
pub use agent::{Agent, Monitor, block_on};
pub use error::Error;
pub use memory::share_one_heap;
pub use offline::{stored_items, stored_queues, stored_status};
pub use stored::DEAD_LETTERS;
