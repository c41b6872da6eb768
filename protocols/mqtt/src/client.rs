//! Opens connections, and remembers what outlives one.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
    time::Duration,
};

use rumqttc::v5::mqttbytes::v5::ConnAckProperties;
use tokio::time::timeout;
use weir_net::Pacing;

use crate::{
    error::{Error, Reason, Result},
    frame::{self, Fields},
    options::{Options, Qos, Version},
    packet,
    transport::Broker,
    wire::Wire,
};

/// One client id at a list of brokers.
pub struct Client {
    pub(crate) options: Options,
    /// The index of the broker to try first.
    preferred: Cell<usize>,
    /// The checksums, by packet id, of the QoS 2 messages that the caller has taken and the broker has not released.
    pub(crate) unreleased: RefCell<HashMap<u16, u32>>,
    /// How many connections in a row ended with messages in flight and none confirmed.
    pub(crate) losses: Cell<u32>,
}

/// A connection that the broker has accepted, and the broker's terms.
pub(crate) struct Connection {
    pub wire: Wire,
    pub pacing: Pacing,
    pub broker: Broker,
    pub version: Version,
    pub session_present: bool,
    pub receive_maximum: Option<u16>,
    pub largest_packet: Option<usize>,
    pub highest_qos: Qos,
    pub retains: bool,
}

impl Client {
    pub fn new(options: Options) -> Rc<Self> {
        Rc::new(Self { options, preferred: Cell::new(0), unreleased: RefCell::default(), losses: Cell::new(0) })
    }

    /// Tries each broker once, beginning with the last one that answered.
    pub(crate) async fn connect(&self) -> Result<Connection> {
        let brokers = &self.options.brokers;
        let mut failures = Vec::new();
        for _ in brokers {
            let index = self.preferred.get();
            match Connection::open(&self.options, &brokers[index]).await {
                Ok(connection) => return Ok(connection),
                Err(error) => {
                    let (address, cause) = (brokers[index].to_string(), error.to_string());
                    failures.push(if cause.contains(&address) { cause } else { format!("{address}: {cause}") });
                }
            }
            self.preferred.set((index + 1) % brokers.len());
        }
        Err(Error::Unreachable(failures.join("; ")))
    }
}

impl Connection {
    pub async fn open(options: &Options, broker: &Broker) -> Result<Self> {
        let attempt = |version| async move {
            let late = Error::Silent { awaited: "answer to the request to connect", patience: options.timeout };
            timeout(options.timeout, Self::handshake(options, broker, version)).await.unwrap_or(Err(late))
        };
        match attempt(options.version).await {
            Err(Error::Refused { reason: Reason::UNSUPPORTED_VERSION, .. }) if options.version == Version::V3 => {
                attempt(Version::V3_1).await
            }
            outcome => outcome,
        }
    }

    async fn handshake(options: &Options, broker: &Broker, version: Version) -> Result<Self> {
        let pacing = Pacing::default();
        pacing.allow(false);
        let stream = broker.open(options, pacing.clone()).await?;
        let wire = Wire::new(stream, options.largest_payload.saturating_add(frame::HEAD));
        wire.output().unsplit(packet::connect(options, version));
        let answer = wire.frame().await?;
        if answer.first != frame::CONNACK {
            return Err(answer.unexpected());
        }
        let mut fields = Fields(&answer.body);
        let [flags, code] = fields.number()?.to_be_bytes();
        if code != 0 {
            return Err(Error::Refused { what: "connection", reason: Reason::of_connack(code) });
        }
        let terms = match version {
            Version::V5 => ConnAckProperties::read(&mut fields.properties()?.to_vec().into())
                .map_err(|_| Error::Protocol("the properties of its CONNACK are malformed"))?,
            _ => None,
        };
        let terms = terms.as_ref();
        let keep_alive = terms.and_then(|terms| terms.server_keep_alive).unwrap_or(options.keep_alive);
        wire.set_keep_alive(Duration::from_secs(keep_alive.into()));
        Ok(Self {
            wire,
            pacing,
            broker: broker.clone(),
            version,
            session_present: flags & 1 == 1,
            receive_maximum: terms.and_then(|terms| terms.receive_max),
            largest_packet: terms.and_then(|terms| terms.max_packet_size?.try_into().ok()),
            highest_qos: terms.and_then(|terms| Qos::from_level(terms.max_qos?)).unwrap_or(Qos::ExactlyOnce),
            retains: terms.and_then(|terms| terms.retain_available) != Some(0),
        })
    }
}
