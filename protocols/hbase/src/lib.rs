//! A client for the native RPC of HBase 1 and 2, with simple authentication.
//!
//! ZooKeeper names the server of `hbase:meta`, that table names the server of each region, and requests go straight
//! to those. A [`Client`] remembers what it has found until a server says otherwise, and has no task of its own.

mod client;
mod error;
mod locator;
mod messages;
mod multi;
mod options;
mod put;
mod regions;
mod rpc;
mod socket;
mod table;
mod zookeeper;

pub use client::Client;
pub use error::{Error, ErrorKind, Result};
pub use options::{Address, Options};
pub use put::Put;
pub use table::Table;
