//! The settings of a connection.

use std::time::Duration;

use weir_net::{Credentials, Tls};

use crate::transport::Broker;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// 3.1.1, and 3.1 if the broker refuses that.
    V3,
    V3_1,
    V3_1_1,
    V5,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Qos {
    AtMostOnce,
    AtLeastOnce,
    ExactlyOnce,
}

impl Qos {
    pub(crate) fn from_level(level: u8) -> Option<Self> {
        [Self::AtMostOnce, Self::AtLeastOnce, Self::ExactlyOnce].get(usize::from(level)).copied()
    }

    pub(crate) fn of_3(self) -> rumqttc::QoS {
        rumqttc::qos(self as u8).expect("the levels are the same")
    }

    pub(crate) fn of_5(self) -> rumqttc::v5::mqttbytes::QoS {
        rumqttc::v5::mqttbytes::qos(self as u8).expect("the levels are the same")
    }
}

/// What the broker publishes when the connection ends without a goodbye.
#[derive(Clone)]
pub struct Will {
    pub topic: String,
    pub payload: Vec<u8>,
    pub qos: Qos,
    pub retain: bool,
    /// MQTT 5 only.
    pub content_type: Option<String>,
}

/// Every string in here must have passed [`crate::check_text`], and a password or a will be as short.
#[derive(Clone)]
pub struct Options {
    /// At least one. A broker is used until it cannot be reached, and then the next.
    pub brokers: Vec<Broker>,
    /// For the brokers whose scheme asks for TLS.
    pub tls: Tls,
    pub version: Version,
    pub client_id: String,
    pub login: Option<Credentials>,
    pub will: Option<Will>,
    /// Discard the session that the broker holds for this client id. Under MQTT 3, also keep none.
    pub clean_start: bool,
    /// MQTT 5: for how many seconds the broker keeps the session after a connection.
    pub session_expiry: u32,
    /// In seconds; zero sends no pings.
    pub keep_alive: u16,
    /// The time allowed to reach one broker and be let in.
    pub timeout: Duration,
    /// MQTT 5: how many unacknowledged messages the broker may send.
    pub receive_maximum: u16,
    /// MQTT 5: how many topic aliases the broker may use.
    pub topic_aliases: u16,
    /// The longest payload that is received whole.
    pub largest_payload: usize,
}

impl Options {
    /// How long the broker may take over an answer.
    pub(crate) fn patience(&self) -> Duration {
        self.timeout.max(Duration::from_secs(self.keep_alive.into()))
    }
}
