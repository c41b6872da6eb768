//! Actors, queues, scheduling and the ledger.

pub mod check;
pub mod cron;
pub mod plan;
pub mod status;
