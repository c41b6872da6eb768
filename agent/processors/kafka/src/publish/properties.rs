//! The properties of every generation of the publisher.

use std::sync::Arc;

use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_kafka::{Codec, ProducerSettings};
use weir_record::{OptionalRecordIo, RecordPath, WriterService};

use super::PublishKafka;
use super::messages::{Addressing, Partitioning, UsualKey};
use super::records::RecordMessages;
use super::sink::{Cutting, Publisher};
use crate::connecting::{Connection, KeyEncoding};
use crate::options::checked_id;

#[derive(Clone, Copy, PartialEq)]
pub enum Generation {
    Current,
    Numbered { has_transactions: bool, has_records: bool },
    First,
}

#[derive(Properties)]
#[inert("Batch Size", "a batch is whatever waits", alias = "Async Batch Size")]
#[inert("Target Batch Payload Size", "a batch is whatever waits")]
#[inert("Queue Buffering Max Time", "a batch is whatever waits")]
#[inert("Queue Max Buffer Size", "items wait in their queue", alias = "Max Buffer Size")]
#[inert("Queue Max Message", "items wait in their queue")]
#[inert("Debug contexts", "it belongs to librdkafka")]
pub struct Publishing {
    #[property(flatten)]
    connection: Connection,
    /// The topic.
    #[property(alias = "topic")]
    topic_name: Expr,
    /// Who must have a message before it counts as delivered: `all` replicas, `1` for the leader, or `0` for nobody.
    /// With `all`, the broker drops the repeat of a batch that had to be sent again.
    #[property(alias = "acks", default = "all", cpp_default = "1")]
    delivery_guarantee: Acks,
    /// Whether consumers that read only what is committed see all of an item's messages or none. It implies `all`.
    #[property(alias = "use-transactions")]
    transactions_enabled: Option<bool>,
    /// What the transactional id starts with. The ids of the agent and of the processor follow.
    #[property(name = "Transactional ID Prefix", expand)]
    prefix: Option<String>,
    /// What an imported flow does in an outage. A native flow always waits, and a rejected item always fails.
    #[property(default = "Route to Failure")]
    failure_strategy: FailureStrategy,
    /// How batches are compressed.
    #[property(alias = "Compress Codec", alias = "Compression Codec", default = "none")]
    compression_type: Compression,
    /// The largest message and request. The topic has a limit of its own.
    #[property(alias = "Max Record Size", default = "1 MB", unit = "B")]
    max_request_size: Size,
    /// The key. The default is the attribute `kafka.key`, unless there is a demarcator.
    #[property]
    kafka_key: Option<Expr>,
    /// How that key is spelt.
    #[property(alias = "Kafka Key Attribute Encoding", default = "utf-8")]
    key_attribute_encoding: KeyEncoding,
    /// Attributes whose whole name matches become headers.
    #[property(
        name = "Attributes to Send as Headers",
        alias = "Attributes to Send as Headers (Regex)",
        alias = "attribute-name-regex",
        alias = "FlowFile Attribute Header Pattern"
    )]
    header_pattern: Option<Regex>,
    /// The character set of their values.
    #[property(alias = "Message Header Encoding", default = "UTF-8")]
    header_encoding: Charset,
    /// How a message's partition is chosen.
    #[property(alias = "Partition Strategy", default = "DefaultPartitioner")]
    partitioner_class: Partitioner,
    /// The expression or RecordPath that the partitioner needs.
    #[property]
    partition: Option<Expr>,
    /// Splits the content into messages. Empty ones are left out.
    #[property(alias = "Message Delimiter")]
    message_demarcator: Option<Expr>,
    /// Splits the content into messages of this size, unless it is 0.
    #[property(default = "0 B", unit = "B", only = cpp)]
    max_flow_segment_size: Size,
    /// Whether an empty item fails.
    #[property(name = "Fail empty flow files", default = "false", cpp_default = "true", only = cpp)]
    fails_empty: bool,
    #[property(flatten)]
    records: OptionalRecordIo,
    /// The field of each record that is its key.
    #[property]
    message_key_field: Option<Expr>,
    /// Writes a key that is a record. Without it, such a key is JSON.
    #[property]
    record_key_writer: Option<Service<WriterService>>,
    /// What a record stands for.
    #[property(default = "USE_VALUE")]
    publish_strategy: PublishStrategy,
    /// Where the topic and partition of a wrapper come from.
    #[property(default = "FROM_PROPERTIES")]
    record_metadata_strategy: MetadataStrategy,
}

#[derive(Clone, Copy)]
struct Acks(i16);

impl Property for Acks {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "all" | "-1" | "guarantee replicated delivery" => Ok(Self(-1)),
            "1" | "guarantee single node delivery" => Ok(Self(1)),
            "0" | "best effort" => Ok(Self(0)),
            _ => Err(format!("`{text}` is not one of: all, 1, 0")),
        }
    }
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum FailureStrategy {
    /// Items take `failure`, unless that leads back here.
    #[choice(name = "Route to Failure")]
    Route,
    /// Items stay queued.
    #[choice(name = "Rollback")]
    Rollback,
}

#[derive(Choice, Clone, Copy)]
enum Compression {
    /// Not at all.
    #[choice(name = "none")]
    Plain,
    /// Small and slow.
    #[choice(name = "gzip")]
    Gzip,
    /// Fast.
    #[choice(name = "snappy")]
    Snappy,
    /// Fast.
    #[choice(name = "lz4")]
    Lz4,
    /// Small and fast. It needs Kafka 2.1.
    #[choice(name = "zstd")]
    Zstd,
}

#[derive(Choice, Clone, Copy)]
enum Partitioner {
    /// By the hash of the key. Messages without one go to one partition after another, a batch at a time.
    #[choice(
        name = "DefaultPartitioner",
        alias = "org.apache.kafka.clients.producer.internals.DefaultPartitioner",
        alias = "Random Robin",
        alias = "Random"
    )]
    Usual,
    /// Each message to the next partition.
    #[choice(
        name = "RoundRobinPartitioner",
        alias = "org.apache.kafka.clients.producer.RoundRobinPartitioner",
        alias = "org.apache.nifi.processors.kafka.pubsub.Partitioners$RoundRobinPartitioner",
        alias = "Round Robin"
    )]
    RoundRobin,
    /// By Java's hash of the text that `Partition` gives.
    #[choice(
        name = "Expression Language Partitioner",
        alias = "org.apache.nifi.processors.kafka.pubsub.Partitioners$ExpressionLanguagePartitioner"
    )]
    Expression,
    /// By Java's hash of the values that the RecordPath in `Partition` selects.
    #[choice(
        name = "RecordPath Partitioner",
        alias = "org.apache.nifi.processors.kafka.pubsub.Partitioners$RecordPathPartitioner"
    )]
    Path,
    /// `Partition` is the partition's number.
    #[choice(name = "User-Defined")]
    Exact,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum PublishStrategy {
    /// The message's value.
    #[choice(name = "USE_VALUE", alias = "Use Content as Record Value")]
    Value,
    /// The whole message, in the fields `key`, `value`, `headers` and `metadata`.
    #[choice(name = "USE_WRAPPER")]
    Wrapper,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum MetadataStrategy {
    /// From the properties.
    #[choice(name = "FROM_PROPERTIES", alias = "Use Configured Values")]
    Properties,
    /// From `topic` and `partition` in its field `metadata`, where it has them.
    #[choice(name = "FROM_RECORD", alias = "Metadata From Record")]
    Record,
}

fn given(expression: &Option<Expr>) -> Option<Expr> {
    expression.clone().filter(|it| !it.expression().source().is_empty())
}

impl Publishing {
    pub fn task(self, generation: Generation, setup: &mut Setup<'_>) -> Result<Task> {
        let mut client = self.connection.client(generation != Generation::First, setup)?;
        // PutKafka has only the other time-out.
        if setup.is_set("Acknowledgment Wait Time") || !setup.is_set("Communications Timeout") {
            client.access.timeout = client.acknowledgment_wait;
        }
        let has_transactions = self.transactions_enabled.unwrap_or(match generation {
            Generation::Current => setup.dialect() == Dialect::Java && self.connection.has_service(),
            Generation::Numbered { has_transactions, .. } => has_transactions,
            Generation::First => false,
        });
        let acks = if has_transactions { -1 } else { self.delivery_guarantee.0 };
        if acks == 0 {
            setup.warn("Delivery Guarantee", "with `0`, what is on its way when the link fails is lost");
        }
        let id = format!("{}{}-{}", self.prefix.as_deref().unwrap_or_default(), setup.agent_id(), setup.id());
        let timeout = client.options.millis("transaction.timeout.ms")?.unwrap_or(Duration::from_secs(60));
        let settings = ProducerSettings {
            acks,
            is_idempotent: acks == -1 && client.options.get("enable.idempotence")? != Some(false),
            transactions: has_transactions.then_some((checked_id(id, "Transactional ID Prefix")?, timeout)),
            codec: match self.compression_type {
                Compression::Plain => None,
                Compression::Gzip => Some(Codec::Gzip),
                Compression::Snappy => Some(Codec::Snappy),
                Compression::Lz4 => Some(Codec::Lz4),
                Compression::Zstd => Some(Codec::Zstd),
            },
            batch_size: client.options.get("batch.size")?.unwrap_or(256 * 1024),
            request_size: self.max_request_size.as_usize().min(64 * 1024 * 1024),
        };
        let cutting = self.cutting(generation, setup)?;
        if given(&self.message_key_field).is_some() && !matches!(cutting, Cutting::Records(..)) {
            setup.warn("Message Key Field", "it has no effect without a Record Reader; use Kafka Key");
        }
        let addressing = self.addressing(generation, &cutting, settings.request_size, setup)?;
        Ok(Task::sink(Publisher {
            access: Arc::new(client.access),
            settings,
            addressing: Arc::new(addressing),
            cutting,
            contents: setup.contents(),
            fails_empty: self.fails_empty,
            waits_out_faults: self.failure_strategy == FailureStrategy::Rollback && setup.dialect() != Dialect::Native,
            counts: setup.is_wired(PublishKafka::SUCCESS),
            headers: Default::default(),
        }))
    }

    fn cutting(&self, generation: Generation, setup: &Setup<'_>) -> Result<Cutting> {
        let path = match (self.partitioner_class, given(&self.partition)) {
            (Partitioner::Path, Some(path)) => Some(RecordPath::new(&path.text(&NoAttributes)?).or_blame("Partition")?),
            _ => None,
        };
        let needs_records = path.is_some() || matches!(generation, Generation::Numbered { has_records: true, .. });
        match (self.records.build(setup)?, given(&self.message_demarcator), self.max_flow_segment_size.0) {
            (None, ..) if needs_records => Err(Error::property("Record Reader", "a value is required")),
            (None, None, 0) => Ok(Cutting::Whole),
            (None, None, size) => Ok(Cutting::Segments(size)),
            (None, Some(demarcator), 0) => Ok(Cutting::Demarcator(demarcator)),
            // NiFi ignores a demarcator that is left beside a reader.
            (Some(recoder), demarcator, 0) if demarcator.is_none() || setup.dialect() == Dialect::Java => {
                let messages = RecordMessages {
                    key_field: given(&self.message_key_field),
                    key_writer: self.record_key_writer.as_ref().map(|writer| writer.writer(setup.contents())),
                    is_slow: self.record_key_writer.as_ref().is_some_and(|writer| writer.instance().is_slow()),
                    is_wrapper: self.publish_strategy == PublishStrategy::Wrapper,
                    has_metadata: self.record_metadata_strategy == MetadataStrategy::Record,
                    path,
                };
                Ok(Cutting::Records(recoder, Arc::new(messages)))
            }
            _ => Err(Error::property("Message Demarcator", "choose one of a demarcator, segments and records")),
        }
    }

    fn addressing(
        &self,
        generation: Generation,
        cutting: &Cutting,
        limit: usize,
        setup: &Setup<'_>,
    ) -> Result<Addressing> {
        let is_cpp = setup.dialect() == Dialect::Cpp;
        let partition = || given(&self.partition).ok_or("this partitioner needs one").or_blame("Partition");
        let ignores_attribute = matches!(cutting, Cutting::Demarcator(_))
            || matches!(generation, Generation::First | Generation::Numbered { has_records: true, .. })
            || self.key_attribute_encoding == KeyEncoding::Unused;
        Ok(Addressing {
            topic: self.topic_name.clone(),
            key: given(&self.kafka_key),
            usual_key: match (is_cpp, ignores_attribute) {
                (true, _) => UsualKey::Uuid,
                (false, true) => UsualKey::Absent,
                (false, false) => UsualKey::Attribute,
            },
            is_key_hex: self.key_attribute_encoding == KeyEncoding::Hex,
            header_pattern: self.header_pattern.clone(),
            header_encoding: self.header_encoding,
            partitioning: match self.partitioner_class {
                Partitioner::Usual if is_cpp => Partitioning::Checksum,
                Partitioner::Usual => Partitioning::Usual,
                Partitioner::RoundRobin => Partitioning::InTurn,
                Partitioner::Expression => Partitioning::Hash(partition()?),
                Partitioner::Path => partition().map(|_| Partitioning::Usual)?,
                Partitioner::Exact => Partitioning::Number(partition()?),
            },
            limit,
        })
    }
}
