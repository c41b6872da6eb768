//! The handlers of the REST API, which `openapi.json` describes. Each change is audited in its own transaction.

pub mod access;
pub mod commands;
pub mod devices;
pub mod flows;
pub mod live;
pub mod overview;
pub mod page;
pub mod parameters;
pub mod rollouts;
pub mod session;
pub mod stock;
