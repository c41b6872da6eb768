//! A Kafka client for brokers from 1.0 on.
//!
//! librdkafka opens its own sockets, past the agent's TLS stack and byte meters, and the crate `kafka-protocol` takes
//! minutes to compile. So the few requests that a client needs are written here, each in a version that both Kafka 1.0
//! and Kafka 4 speak. Only Zstandard needs later ones, which are used where a broker has them.

mod assign;
mod cluster;
mod connection;
mod error;
mod fetch;
mod group;
mod producer;
mod records;
mod sasl;
mod transaction;
mod wire;

pub use assign::Assignor;
pub use cluster::{Cluster, Offsets, Partition, Retries};
pub use connection::{Access, Address};
pub use error::{Code, Error, Result};
pub use fetch::{FetchSettings, Fetched};
pub use group::{Group, GroupSettings};
pub use producer::{Placement, Producer, ProducerSettings};
pub use records::{Codec, Headers, HeadersBuilder, Message, Received};
pub use sasl::{Login, Scram, Tokens};
pub use wire::{Put, Reader};
