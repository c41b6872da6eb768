//! Processes, servers and measurements shared by the end-to-end tests and the benchmarks.
//!
//! Everything binds to loopback. A fault of the rig itself is a panic that names its cause.

mod damage;
mod cable;
mod disk;
mod evtx;
mod faketime;
mod filter;
mod hbase;
mod http;
mod java;
mod mmdb;
mod modbus;
mod mosquitto;
mod opcua;
mod opensearch;
mod port;
mod postgresql;
mod process;
mod publisher;
mod python;
mod vsftpd;
mod redis;
mod wait;
mod weekend;

pub use damage::damaged;
pub use cable::Cable;
pub use disk::allocated_bytes;
pub use evtx::{evtx_chunk, evtx_file, evtx_records};
pub use faketime::clock_from_file;
pub use filter::filtered;
pub use hbase::HBase;
pub use http::Poster;
pub use java::{Conversation, Java, Jdk};
pub use mmdb::mmdb;
pub use modbus::Meters;
pub use mosquitto::Mosquitto;
pub use opcua::OpcServer;
pub use opensearch::OpenSearch;
pub use port::{free_port, wait_for_port};
pub use postgresql::PostgreSql;
pub use process::{Process, Signal, Usage, command, find_program};
pub use publisher::Publisher;
pub use python::python_program;
pub use vsftpd::Vsftpd;
pub use redis::Redis;
pub use wait::{PATIENCE, wait_until};
pub use weekend::{Clause, bad_weekend};
