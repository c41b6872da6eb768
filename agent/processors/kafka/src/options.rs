//! The settings of Kafka's own client, which flows give as dynamic properties.

use weir_api::Property;
use weir_api::prelude::*;

const HONOURED: &[&str] = &[
    "allow.auto.create.topics",
    "batch.size",
    "client.id",
    "enable.idempotence",
    "fetch.max.bytes",
    "fetch.max.wait.ms",
    "heartbeat.interval.ms",
    "max.partition.fetch.bytes",
    "max.poll.interval.ms",
    "metadata.max.age.ms",
    "partition.assignment.strategy",
    "sasl.jaas.config",
    "session.timeout.ms",
    "transaction.timeout.ms",
];
pub const SASL_EXTENSION: &str = "sasl_extension_";
pub const HOST_PARTITIONS: &str = "partitions.";
/// The endings of settings that only tune buffers and timers.
const TUNING: &[&str] = &[".ms", ".bytes", ".size", ".memory", ".kbytes", ".messages", "retries", ".per.connection"];
/// Values that ask for what is done anyway.
const HARMLESS: &[(&str, &str)] = &[
    ("enable.auto.commit", "false"),
    ("group.protocol", "classic"),
    ("key.deserializer", "ByteArrayDeserializer"),
    ("key.serializer", "ByteArraySerializer"),
    ("ssl.endpoint.identification.algorithm", "https"),
    ("client.dns.lookup", "use_all_dns_ips"),
    ("value.deserializer", "ByteArrayDeserializer"),
    ("value.serializer", "ByteArraySerializer"),
];

/// Of two with one name, the later counts.
#[derive(Clone, Default)]
pub struct Options(Dynamic<Secret>);

impl Options {
    pub fn add(&mut self, given: Dynamic<Secret>, setup: &mut Setup<'_>) -> Result<()> {
        for (name, value) in &given {
            let is_known = HONOURED.contains(&name.as_str())
                || [SASL_EXTENSION, HOST_PARTITIONS].iter().any(|prefix| name.starts_with(prefix))
                || HARMLESS.iter().any(|(known, harmless)| name == known && value.expose().ends_with(harmless));
            if !is_known && TUNING.iter().any(|ending| name.ends_with(ending)) {
                setup.warn(name, "it tunes Kafka's own client, and has no effect here");
            } else if !is_known {
                return Err(Error::property(name, "this setting of Kafka's own client is not supported"));
            }
        }
        self.0.extend(given);
        Ok(())
    }

    pub fn get<T: Property>(&self, name: &str) -> Result<Option<T>> {
        let given = self.0.iter().rfind(|(given, _)| given == name);
        given.map(|(_, value)| T::parse(value.expose()).or_blame(name)).transpose()
    }

    pub fn millis(&self, name: &str) -> Result<Option<Duration>> {
        Ok(self.get::<std::num::NonZeroU32>(name)?.map(|millis| Duration::from_millis(millis.get().into())))
    }

    /// The rest of each name that starts with `prefix`, and its value.
    pub fn starting_with(&self, prefix: &str) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value.expose())))
    }
}

/// Refuses an id that is empty, or longer than any broker needs.
pub fn checked_id(id: String, property: &str) -> Result<String> {
    if (1..=1000).contains(&id.len()) { Ok(id) } else { Err(Error::property(property, "give 1 to 1,000 characters")) }
}
