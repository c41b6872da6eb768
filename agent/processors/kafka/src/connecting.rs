//! How a cluster is reached: by a processor's own properties, or by a service that has the same ones.

use std::num::NonZeroUsize;

use weir_api::Field;
use weir_api::prelude::*;
use weir_kafka::{Access, Address};
use weir_processors_http::time_limit;

use crate::options::{Options, checked_id};
use crate::security::{Protocol, Security};

/// The brokers, TLS and login that several Kafka processors share. Each processor makes its own connections.
///
/// It is tested against Apache Kafka 4.1.
#[derive(Service)]
pub struct Kafka3ConnectionService {
    #[property(flatten)]
    connecting: Connecting,
    /// Settings of Kafka's own client; see the guide to Kafka for those that are honoured.
    #[property(dynamic)]
    options: Dynamic<Secret>,
}

impl Provide for Kafka3ConnectionService {
    type Service = Client;

    fn provide(self, setup: &mut Setup<'_>) -> Result<Client> {
        self.connecting.build(Protocol::Ssl, None, self.options, setup)
    }
}

#[derive(Clone)]
pub struct Client {
    pub access: Access,
    pub options: Options,
    pub acknowledgment_wait: Duration,
    pub most_messages: usize,
    pub is_committed_only: bool,
}

#[derive(Properties)]
struct Connecting {
    /// Some of the cluster's brokers, as `host:port` separated by commas.
    #[property(name = "Kafka Brokers", alias = "bootstrap.servers", alias = "Known Brokers", expand)]
    brokers: Vec<String>,
    #[property(flatten)]
    security: Security,
    /// The name that brokers log and set quotas by.
    #[property(default = "weir", expand)]
    client_name: String,
    /// How long a broker may be silent towards a consumer.
    #[property(
        name = "Communications Timeout",
        alias = "default.api.timeout.ms",
        alias = "Client Timeout",
        alias = "Kafka Communications Timeout",
        default = "60 sec"
    )]
    timeout: Duration,
    /// How long a broker may be silent towards a publisher.
    #[property(
        alias = "ack.wait.time",
        alias = "Request Timeout",
        default = "30 sec",
        java_default = "5 sec",
        cpp_default = "10 sec"
    )]
    acknowledgment_wait_time: Duration,
    /// How long to wait for a topic, a partition's leader or a coordinator before that counts as a fault.
    #[property(alias = "max.block.ms", alias = "Message Timeout", default = "5 sec", cpp_default = "30 sec", expand)]
    max_metadata_wait_time: Duration,
    /// The most messages that a consumer joins into one item.
    #[property(default = "10000")]
    max_poll_records: NonZeroUsize,
    /// Which messages of transactions a consumer reads.
    #[property(alias = "isolation.level", default = "read_committed")]
    transaction_isolation_level: Isolation,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Isolation {
    /// Those that were committed.
    #[choice(name = "read_committed")]
    Committed,
    /// All.
    #[choice(name = "read_uncommitted")]
    Uncommitted,
}

impl Connecting {
    fn build(
        &self,
        usual_protocol: Protocol,
        usual_broker: Option<&str>,
        given: Dynamic<Secret>,
        setup: &mut Setup<'_>,
    ) -> Result<Client> {
        let mut options = Options::default();
        options.add(given, setup)?;
        let brokers = self.brokers.iter().map(String::as_str).chain(usual_broker.filter(|_| self.brokers.is_empty()));
        let brokers: Vec<Address> = brokers.map(str::parse).collect::<Result<_, _>>().or_blame("Kafka Brokers")?;
        if brokers.is_empty() {
            return Err(Error::property("Kafka Brokers", "give at least one broker"));
        }
        let (tls, login) = self.security.build(usual_protocol, &options, setup)?;
        let access = Access {
            brokers,
            tls,
            login,
            client_id: self.client_name.clone(),
            timeout: time_limit(self.timeout, "Communications Timeout")?,
            patience: self.max_metadata_wait_time.min(Duration::from_secs(3600)),
        };
        Ok(Client {
            access,
            options,
            acknowledgment_wait: time_limit(self.acknowledgment_wait_time, "Acknowledgment Wait Time")?,
            most_messages: self.max_poll_records.get(),
            is_committed_only: self.transaction_isolation_level == Isolation::Committed,
        })
    }
}

#[derive(Properties)]
pub struct Connection {
    /// A Kafka3ConnectionService, in place of the properties from `Kafka Brokers` to `Transaction Isolation Level`.
    #[property(name = "Kafka Connection Service")]
    service: Option<Service<Client>>,
    #[property(flatten)]
    connecting: Connecting,
    /// Settings of Kafka's own client; see the guide to Kafka for those that are honoured.
    #[property(dynamic)]
    options: Dynamic<Secret>,
}

impl Connection {
    pub fn has_service(&self) -> bool {
        self.service.is_some()
    }

    /// With `has_usual_broker`, an imported flow that names none means the local one.
    pub fn client(&self, has_usual_broker: bool, setup: &mut Setup<'_>) -> Result<Client> {
        let mut client = match &self.service {
            Some(service) => {
                if let Some(property) = first_set(<Connecting as weir_api::Properties>::FIELDS, setup) {
                    return Err(Error::property(property, "with a Kafka Connection Service, give it there"));
                }
                let mut client = Client::clone(service);
                client.options.add(self.options.clone(), setup)?;
                client
            }
            None => {
                let usual = (has_usual_broker && setup.dialect() != Dialect::Native).then_some("localhost:9092");
                self.connecting.build(Protocol::Plaintext, usual, self.options.clone(), setup)?
            }
        };
        let id = client.options.get("client.id")?.unwrap_or(client.access.client_id);
        client.access.client_id = checked_id(id, "Client Name")?;
        Ok(client)
    }
}

fn first_set(fields: &[Field], setup: &Setup<'_>) -> Option<&'static str> {
    fields.iter().find_map(|field| match field {
        Field::Property(property) => setup.is_set(property.name).then_some(property.name),
        Field::Group(members) => first_set(members, setup),
        _ => None,
    })
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum KeyEncoding {
    /// The key is text.
    #[choice(name = "utf-8", alias = "UTF-8 Encoded")]
    Text,
    /// Two hex digits stand for each byte.
    #[choice(name = "hex", alias = "Hex Encoded")]
    Hex,
    /// The attribute `kafka.key` is neither written nor read.
    #[choice(name = "do-not-add", alias = "Do Not Add Key as Attribute")]
    Unused,
}
