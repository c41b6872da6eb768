//! PublishSparkplug's declaration.

use weir_api::prelude::*;
use weir_mqtt::{Broker, Options, Version, check_text};
use weir_net::{Credentials, Tls};
use weir_record::ReaderService;

use crate::model::{Model, Naming, check_id};
use crate::node::{Desk, Node};
use crate::session::Topics;

/// Publishes readings as an edge node of Sparkplug B 3.0.
///
/// The node connects when it first has something to send. It learns its devices and metrics from the records, up to 20,000,
/// and remembers them with their aliases and last values. It is born again when a metric is new or changes its type, and
/// when a host asks for it. Values are Boolean, Int64, Double or String, and a metric that was a Double stays one for whole
/// numbers. A reading that is not good has the property `Quality` 0, and a device dies while none of its metrics is good.
/// Other commands than `Node Control/Rebirth` are ignored.
///
/// The specification sends data at QoS 0, which has no acknowledgement. An item is therefore delivered only once the broker
/// has answered a ping that followed it, and has not said meanwhile that the primary host is offline. Otherwise it is sent
/// again. That cannot show that a broker's access rules discard a topic, or that a host has died before the broker notices.
/// Not in NiFi.
///
/// Tested against Mosquitto 2.0, with payloads decoded by Eclipse Tahu 1.0.14.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The broker has every reading of the item.", role = done)]
#[route(failure, "A record cannot be read, or has no valid device, name, value or time. Nothing of the item is sent.")]
#[writes("record.error.message", "On failure, the cause.")]
pub struct PublishSparkplug {
    /// The broker, as for PublishMQTT. Of several, separated by commas, the next is tried when one cannot be reached or its
    /// primary host is offline.
    #[property(name = "Broker URI", expand)]
    uris: Vec<String>,
    /// The node's group.
    #[property(name = "Group ID", expand)]
    group: String,
    /// The node's name in its group.
    #[property(name = "Edge Node ID", expand)]
    node: String,
    /// The host application whose state is followed: nothing is sent while it is offline. Without one, what is published
    /// while no host listens is lost at the broker.
    #[property(name = "Primary Host ID", expand)]
    host: Option<String>,
    /// Readings that have waited in the agent for longer are marked historical. When such a backlog is through, the last value
    /// of each metric is repeated as current.
    #[property(default = "30 sec")]
    historical_after: Duration,
    /// Reads the readings. In a native flow a short name such as `json` or `csv` gives that format's defaults.
    #[property]
    record_reader: Service<ReaderService>,
    #[property(flatten)]
    naming: Naming,
    /// The MQTT 3.1.1 client's id. Unset, it is the group's and the node's, joined by a slash.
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
    /// The time allowed to reach a broker and be let in. A confirmation may take this long or one Keep Alive, whichever is
    /// longer.
    #[property(unit = "sec", default = "30 sec")]
    connection_timeout: Duration,
    /// After this much silence the broker is pinged. It publishes the node's death after one and a half times as much.
    #[property(unit = "sec", default = "60 sec")]
    keep_alive: Duration,
}

impl Build for PublishSparkplug {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        check_id(&self.group).or_blame("Group ID")?;
        check_id(&self.node).or_blame("Edge Node ID")?;
        self.host.as_deref().map_or(Ok(()), check_id).or_blame("Primary Host ID")?;
        if self.naming.value_fields.is_empty() {
            return Err(Error::property("Value Fields", "a value is required"));
        }
        let (options, state) = (self.options()?, setup.state());
        let (model, reader) = (Model::load(state.clone())?, self.record_reader.reader());
        Ok(Task::sink(Node {
            options,
            topics: Topics {
                group: self.group,
                node: self.node,
                state: self.host.map(|host| format!("spBv1.0/STATE/{host}")),
            },
            state,
            historical_after: self.historical_after,
            broker: 0,
            desk: Some(Box::new(Desk { model, naming: self.naming, reader, contents: setup.contents() })),
            catch_up: None,
        }))
    }
}

impl PublishSparkplug {
    fn options(&self) -> Result<Options> {
        let brokers: Vec<Broker> =
            self.uris.iter().map(|uri| uri.parse()).collect::<Result<_, _>>().or_blame("Broker URI")?;
        let is_secure = brokers.first().ok_or("a value is required").or_blame("Broker URI")?.secure;
        if brokers.iter().any(|broker| broker.secure != is_secure) || self.tls.is_some() && !is_secure {
            return Err(Error::property("Broker URI", "with TLS, every URI must start with ssl or wss"));
        }
        let text = |property, text: &str| {
            check_text(text).map(|()| text.to_owned()).map_err(|flaw| format!("the value {flaw}")).or_blame(property)
        };
        let seconds = |property, time: Duration| {
            let whole = u16::try_from(time.as_millis().div_ceil(1000)).ok().filter(|seconds| *seconds > 0);
            whole.ok_or("the time must be from 1 second to 18 hours").or_blame(property)
        };
        let login = match (&self.username, self.password.as_ref().map(Secret::expose)) {
            (None, None) => None,
            (None, Some(_)) => return Err(Error::property("Password", "a password needs a Username")),
            (Some(user), password) => Some(Credentials {
                user: text("Username", user)?,
                password: text("Password", password.unwrap_or_default())?,
            }),
        };
        Ok(Options {
            brokers,
            tls: self.tls.as_deref().cloned().unwrap_or_default(),
            version: Version::V3_1_1,
            client_id: text("Client ID", self.client_id.as_ref().unwrap_or(&format!("{}/{}", self.group, self.node)))?,
            login,
            will: None,
            clean_start: true,
            session_expiry: 0,
            keep_alive: seconds("Keep Alive", self.keep_alive)?,
            timeout: Duration::from_secs(seconds("Connection Timeout", self.connection_timeout)?.into()),
            receive_maximum: u16::MAX,
            topic_aliases: 0,
            largest_payload: 16 * 1024,
        })
    }
}
