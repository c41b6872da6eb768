//! The properties that say how to reach a broker, which both processors have.

use std::path::PathBuf;

use weir_api::{Property, ValueInfo, prelude::*};
use weir_mqtt::{Broker, Options, Qos, Version, Will, check_text, check_topic};
use weir_net::{Credentials, Tls};

#[derive(Properties)]
#[refused("Max Flow Segment Size", "a message is never cut into segments")]
pub struct Connection {
    /// The broker, such as `tcp://localhost:1883`. The schemes are `tcp` (also `mqtt`, or none), `ssl` (also `mqtts`),
    /// `ws` and `wss`. Of several URIs, separated by commas, one is used until it cannot be reached, and then the next.
    #[property(name = "Broker URI", expand)]
    pub uris: Uris,
    /// The version of the protocol.
    #[property(name = "MQTT Specification Version", alias = "MQTT Version", default = "v3 AUTO")]
    version: Specification,
    /// The name under which the broker keeps the session. Two clients with the same id throw each other out. Unset, it
    /// is made from the data directory's id and the processor's: the same after a restart, different on each device.
    #[property(name = "Client ID", expand)]
    client_id: Option<String>,
    /// The user to log in as.
    #[property(expand)]
    username: Option<String>,
    /// That user's password.
    #[property]
    password: Option<Secret>,
    /// The certificates for an `ssl` or `wss` URI. Without any, the broker is checked against the system's authorities.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// `ssl` uses TLS whatever the URI says.
    #[property(only = cpp)]
    security_protocol: Option<Security>,
    /// In place of a service: a PEM file with the authorities that vouch for the broker.
    #[property(name = "Security CA", only = cpp)]
    authorities: Option<PathBuf>,
    /// In place of a service: a PEM file with our certificate.
    #[property(name = "Security Cert", only = cpp)]
    certificate: Option<PathBuf>,
    /// A PEM file with that certificate's private key.
    #[property(name = "Security Private Key", only = cpp)]
    key: Option<PathBuf>,
    /// The password of that key.
    #[property(name = "Security Pass Phrase", only = cpp)]
    key_password: Option<Secret>,
    /// The time allowed to reach a broker and be let in. An acknowledgement may take this long or one Keep Alive,
    /// whichever is longer.
    #[property(alias = "Connection Timeout (seconds)", unit = "sec", default = "30 sec", cpp_default = "10 sec")]
    connection_timeout: Duration,
    /// After this much silence the broker is pinged, and after as much again it is given up. `0` sends no pings.
    #[property(
        alias = "Keep Alive Interval",
        alias = "Keep Alive Interval (seconds)",
        unit = "sec",
        default = "60 sec"
    )]
    keep_alive: Duration,
    /// Where the broker publishes our last will if the connection ends without a goodbye.
    #[property]
    last_will_topic: Option<String>,
    /// The payload of the last will. Unset, it is empty; a flow from NiFi then has no last will.
    #[property]
    last_will_message: Option<String>,
    /// The QoS of the last will.
    #[property(name = "Last Will QoS Level", alias = "Last Will QoS", default = "0")]
    last_will_qos: Level,
    /// Whether the broker retains the last will.
    #[property(default = "false")]
    last_will_retain: bool,
    /// The content type of the last will. MQTT 5 only.
    #[property(only = cpp)]
    last_will_content_type: Option<String>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Specification {
    /// 3.1.1, or 3.1 with a broker that refuses it.
    #[choice(name = "v3 AUTO", alias = "0", alias = "3.x AUTO", alias = "auto")]
    Auto,
    #[choice(name = "v3.1.0", alias = "3", alias = "3.1", alias = "3.1.0")]
    V3_1,
    #[choice(name = "v3.1.1", alias = "4", alias = "3.1.1")]
    V3_1_1,
    #[choice(name = "v5.0", alias = "5", alias = "5.0", alias = "v5")]
    V5,
}

#[derive(Choice, PartialEq)]
enum Security {
    #[choice(name = "plaintext")]
    Plaintext,
    #[choice(name = "ssl")]
    Ssl,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Level {
    /// Without acknowledgement.
    #[choice(name = "0", alias = "0 - At most once")]
    Zero,
    /// At least once.
    #[choice(name = "1", alias = "1 - At least once")]
    One,
    /// With the exactly-once handshake.
    #[choice(name = "2", alias = "2 - Exactly once")]
    Two,
}

impl From<Level> for Qos {
    fn from(level: Level) -> Self {
        match level {
            Level::Zero => Self::AtMostOnce,
            Level::One => Self::AtLeastOnce,
            Level::Two => Self::ExactlyOnce,
        }
    }
}

pub struct Uris {
    /// As the flow gives them.
    pub text: String,
    brokers: Vec<Broker>,
}

impl Property for Uris {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let brokers = text.split(',').map(|uri| uri.trim().parse()).collect::<Result<_, _>>()?;
        Ok(Self { text: text.to_owned(), brokers })
    }
}

/// Exported flows write an empty text for "unset".
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// Blames `property` if `text` breaks one of the protocol's rules.
pub fn checked(property: &str, text: &str, rule: fn(&str) -> Result<(), &'static str>) -> Result<String> {
    rule(text).map(|()| text.to_owned()).map_err(|flaw| format!("the value {flaw}")).or_blame(property)
}

fn check_length(text: &str) -> Result<(), &'static str> {
    u16::try_from(text.len()).map(drop).map_err(|_| "is longer than 65,535 bytes")
}

/// Whole seconds, rounded up so that a short time does not become "none".
pub fn seconds<T: TryFrom<u128>>(property: &str, time: Duration) -> Result<T> {
    T::try_from(time.as_millis().div_ceil(1000)).map_err(|_| "the time is longer than MQTT allows").or_blame(property)
}

/// A setting without effect is a mistake in a native flow. NiFi and MiNiFi run such a flow, so there it is a warning.
fn idle_setting(setup: &mut Setup<'_>, property: &str, reason: &str) -> Result<()> {
    if setup.dialect() == Dialect::Native {
        return Err(Error::property(property, reason));
    }
    setup.warn(property, reason);
    Ok(())
}

impl Connection {
    pub fn is_v5(&self) -> bool {
        self.version == Specification::V5
    }

    /// The options for a clean session. `v5_only` names the processor's own properties that need MQTT 5.
    pub fn options(&self, setup: &mut Setup<'_>, v5_only: &[&str]) -> Result<Options> {
        for property in v5_only.iter().chain(&["Last Will Content Type"]) {
            if !self.is_v5() && setup.is_set(property) {
                idle_setting(setup, property, "this has no effect unless MQTT Specification Version is 5")?;
            }
        }
        if self.connection_timeout.is_zero() {
            return Err(Error::property("Connection Timeout", "the time must be above zero"));
        }
        let mut brokers = self.uris.brokers.clone();
        brokers.iter_mut().for_each(|broker| broker.secure |= self.security_protocol == Some(Security::Ssl));
        // 23 letters and digits, which is all that every broker must accept.
        let own_id = format!("weir{}{:07x}", setup.agent_id(), crc32fast::hash(setup.id().as_bytes()) >> 4);
        Ok(Options {
            tls: self.tls(setup, &brokers)?,
            brokers,
            version: match self.version {
                Specification::Auto => Version::V3,
                Specification::V3_1 => Version::V3_1,
                Specification::V3_1_1 => Version::V3_1_1,
                Specification::V5 => Version::V5,
            },
            client_id: checked("Client ID", given(&self.client_id).unwrap_or(&own_id), check_text)?,
            login: self.login()?,
            will: self.will(setup.dialect())?,
            clean_start: true,
            session_expiry: 0,
            keep_alive: seconds("Keep Alive", self.keep_alive)?,
            timeout: Duration::from_secs(seconds::<u16>("Connection Timeout", self.connection_timeout)?.into()),
            receive_maximum: u16::MAX,
            topic_aliases: 0,
            largest_payload: 0,
        })
    }

    fn tls(&self, setup: &mut Setup<'_>, brokers: &[Broker]) -> Result<Tls> {
        let secure = brokers[0].secure;
        if brokers.iter().any(|broker| broker.secure != secure) {
            return Err(Error::property("Broker URI", "either all of the URIs use TLS or none does"));
        }
        let files = [&self.authorities, &self.certificate, &self.key].map(|path| path.as_deref());
        let has_files = files.iter().any(Option::is_some);
        if !secure {
            if has_files || self.tls.is_some() {
                idle_setting(setup, "Broker URI", "certificates are given, but only an ssl or wss URI uses TLS")?;
            }
            return Ok(Tls::default());
        }
        match &self.tls {
            Some(_) if has_files => Err(Error::property("SSL Context Service", "give a service or files, not both")),
            Some(service) => Ok(Tls::clone(service)),
            None => Tls::from_pem_files(files[0], files[1], files[2], self.key_password.as_ref().map(Secret::expose))
                .map_err(Error::fatal),
        }
    }

    fn login(&self) -> Result<Option<Credentials>> {
        let password = checked("Password", self.password.as_ref().map_or("", Secret::expose), check_length)?;
        match given(&self.username) {
            Some(user) => Ok(Some(Credentials { user: checked("Username", user, check_text)?, password })),
            None if password.is_empty() => Ok(None),
            None => Err(Error::property("Password", "a password needs a Username")),
        }
    }

    fn will(&self, dialect: Dialect) -> Result<Option<Will>> {
        let (topic, message) = match (given(&self.last_will_topic), given(&self.last_will_message)) {
            (None, Some(_)) if dialect != Dialect::Cpp => {
                return Err(Error::property("Last Will Message", "a last will needs a Last Will Topic"));
            }
            (Some(topic), message) if message.is_some() || dialect != Dialect::Java => (topic, message),
            _ => return Ok(None),
        };
        let content_type = given(&self.last_will_content_type);
        Ok(Some(Will {
            topic: checked("Last Will Topic", topic, check_topic)?,
            payload: checked("Last Will Message", message.unwrap_or_default(), check_length)?.into_bytes(),
            qos: self.last_will_qos.into(),
            retain: self.last_will_retain,
            content_type: content_type.map(|text| checked("Last Will Content Type", text, check_text)).transpose()?,
        }))
    }
}
