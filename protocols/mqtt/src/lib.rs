//! An MQTT 3.1, 3.1.1 and 5 client that leaves the safety of a message to its caller.
//!
//! A [`Subscriber`] acknowledges a message only when told to, and a [`Publisher`] reports one as delivered only when
//! the broker has said so. Each is one connection: after an [`Error`] the caller asks its [`Client`] for another, and
//! sends again whatever was not confirmed. Everything runs on one thread, inside a tokio `LocalSet`.

mod client;
mod error;
mod frame;
mod message;
mod options;
mod packet;
mod publisher;
mod subscriber;
mod talker;
mod topic;
mod transport;
mod trial;
mod window;
mod wire;

pub use client::Client;
pub use error::{Error, Reason, Result};
pub use message::Message;
pub use options::{Options, Qos, Version, Will};
pub use publisher::{Outcome, Outgoing, Publisher};
pub use rumqttc::v5::mqttbytes::v5::PublishProperties as Properties;
pub use subscriber::{Mark, Subscriber, Subscription};
pub use talker::Talker;
pub use topic::{check_filter, check_text, check_topic};
pub use transport::Broker;
