//! The properties of every generation of the consumer.

use std::num::NonZeroUsize;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_api::{LARGE_CONTENT, Property, ValueInfo};
use weir_kafka::{Assignor, FetchSettings, GroupSettings};
use weir_record::{OptionalRecordIo, ReaderService};

use super::ConsumeKafka;
use super::fetching::{Reading, Reset};
use super::items::{Duplicates, Joining, Shaper, Spelling};
use super::member::{Member, Subscription, Topics};
use super::records::{KeyFormat, Output, RecordJoiner};
use crate::connecting::{Client, Connection, KeyEncoding};
use crate::options::{HOST_PARTITIONS, Options, checked_id};

#[derive(Clone, Copy, PartialEq)]
pub enum Generation {
    Current,
    Plain,
    Records,
    First,
}

#[derive(Properties)]
#[inert("Max Poll Time", "messages are taken as they come")]
pub struct Consuming {
    #[property(flatten)]
    connection: Connection,
    /// The topics, separated by commas, or a pattern.
    #[property(alias = "topic", alias = "Topic Name(s)", alias = "Topic Name", expand)]
    topics: String,
    /// Which of the two `Topics` is.
    #[property(alias = "Topic Name Format", alias = "topic_type", default = "names")]
    topic_format: TopicFormat,
    /// The consumer group, which keeps the offsets and shares out the partitions.
    #[property(name = "Group ID", expand)]
    group: Option<String>,
    /// The partitions to read in each topic, separated by commas. Then the group only keeps the offsets.
    #[property(only = native, expand)]
    partitions: Vec<u16>,
    /// Where to start in a partition for which the group has no offset, or one that is gone.
    #[property(alias = "Offset Reset", default = "latest", native_default = "earliest")]
    auto_offset_reset: Reset,
    /// Whether offsets are committed. If not, a restart begins where the group's offsets or `Auto Offset Reset` say.
    #[property(default = "true")]
    commit_offsets: bool,
    /// The same, as MiNiFi C++ says it.
    #[property(default = "Commit After Batch", only = cpp)]
    commit_offsets_policy: CommitPolicy,
    /// Whether to read only committed messages. It overrides `Transaction Isolation Level`.
    #[property]
    honor_transactions: Option<bool>,
    /// How long the group waits for a silent member.
    #[property(default = "45 sec", cpp_default = "60 sec", only = cpp)]
    session_timeout: Duration,
    /// What an item is made of. If unset, a reader means records and a demarcator means joined messages.
    #[property]
    processing_strategy: Option<Processing>,
    /// What stands between joined messages.
    #[property(expand)]
    message_demarcator: Option<String>,
    /// Whether only messages with the same key are joined.
    #[property(default = "false")]
    separate_by_key: bool,
    /// The most messages that are joined, in place of `Max Poll Records`. For GetKafka the default is 1.
    #[property]
    batch_size: Option<NonZeroUsize>,
    /// No more messages are joined to an item of this size.
    #[property]
    max_uncommitted_size: Option<Size>,
    /// When messages trickle in, how long they gather at the broker before the next are joined. The default is 100 ms
    /// for ConsumeKafka and 1 s for the others.
    #[property(alias = "max-uncommit-offset-wait")]
    max_uncommitted_time: Option<Duration>,
    /// How the key is spelt in `kafka.key`.
    #[property(default = "utf-8")]
    key_attribute_encoding: KeyEncoding,
    /// Headers whose whole name matches become attributes. Messages that differ in them are not joined.
    #[property(alias = "header-name-regex", alias = "Headers to Add as Attributes (Regex)")]
    header_name_pattern: Option<Regex>,
    /// The names of more such headers, separated by commas.
    #[property(only = cpp)]
    headers_to_add_as_attributes: Vec<String>,
    /// What the names of those attributes start with.
    #[property]
    header_name_prefix: Option<String>,
    /// The character set of headers, or `Hex`.
    #[property(alias = "Message Header Encoding", default = "UTF-8")]
    header_encoding: HeaderEncoding,
    /// Whether headers are text.
    #[property(default = "string")]
    header_format: HeaderFormat,
    /// What becomes of several headers with one name.
    #[property(default = "Keep Latest", only = cpp)]
    duplicate_header_handling: Duplicates,
    #[property(flatten)]
    records: OptionalRecordIo,
    /// What is written for each record.
    #[property(default = "USE_VALUE")]
    output_strategy: Output,
    /// What the field `key` holds.
    #[property(default = "byte-array")]
    key_format: KeyFormat,
    /// Reads a key that is a record.
    #[property]
    key_record_reader: Option<Service<ReaderService>>,
    /// What becomes of messages with different schemas.
    #[property(default = "Create New FlowFile", native_default = "Continue with Merged Schema")]
    schema_conflict_resolution: Conflicts,
}

#[derive(Choice, Clone, Copy)]
enum TopicFormat {
    /// A list.
    #[choice(name = "names")]
    Names,
    /// A regular expression that the whole name must match.
    #[choice(name = "pattern", alias = "Patterns")]
    Pattern,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum CommitPolicy {
    /// Once the messages are safe.
    #[choice(name = "Commit After Batch", alias = "Auto Commit")]
    WhenSafe,
    /// Never.
    #[choice(name = "No Commit")]
    Never,
}

#[derive(Choice, Clone, Copy)]
enum Processing {
    /// One message.
    #[choice(name = "FLOW_FILE")]
    Single,
    /// Messages with a demarcator between them.
    #[choice(name = "DEMARCATOR")]
    Demarcator,
    /// The records of messages.
    #[choice(name = "RECORD")]
    Records,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum HeaderFormat {
    /// Text in `Header Encoding`.
    #[choice(name = "string")]
    Text,
    /// Two hex digits for each byte.
    #[choice(name = "hex", alias = "Hex Encoded")]
    Hex,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Conflicts {
    /// An item for each schema.
    #[choice(name = "Create New FlowFile")]
    Separate,
    /// One item with the fields of all, which keeps their order.
    #[choice(name = "Continue with Merged Schema")]
    Merge,
}

/// Absent for hex digits.
struct HeaderEncoding(Option<Charset>);

impl Property for HeaderEncoding {
    const INFO: ValueInfo = Charset::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        (!text.eq_ignore_ascii_case("hex")).then(|| Charset::parse(text)).transpose().map(Self)
    }
}

impl Consuming {
    pub fn task(self, generation: Generation, setup: &mut Setup<'_>) -> Result<Task> {
        let client = self.connection.client(generation != Generation::First, setup)?;
        let options = &client.options;
        let id = self.group.clone().or_else(|| (generation == Generation::First).then(|| setup.id().to_owned()));
        let group = GroupSettings {
            id: checked_id(id.unwrap_or_default(), "Group ID")?,
            session_timeout: options.millis("session.timeout.ms")?.unwrap_or(self.session_timeout),
            rebalance_timeout: options.millis("max.poll.interval.ms")?.unwrap_or(Duration::from_secs(300)),
            assignors: assignors(options)?,
        };
        let subscription = Subscription {
            topics: self.topics(setup)?,
            creates_topics: options.get("allow.auto.create.topics")?.unwrap_or(true),
            partitions: self.own_partitions(options)?,
            commits: self.commit_offsets && self.commit_offsets_policy == CommitPolicy::WhenSafe,
            heartbeat: options
                .millis("heartbeat.interval.ms")?
                .unwrap_or(Duration::from_secs(3).min(group.session_timeout / 3)),
            metadata_age: options.millis("metadata.max.age.ms")?.unwrap_or(Duration::from_secs(300)),
        };
        if !subscription.commits {
            setup.warn("Commit Offsets", "without commits, a restart repeats messages or skips them");
        }
        let shaper = self.shaper(generation, &client, (&group.id, subscription.commits), setup)?;
        let usual_gathering = Duration::from_millis(if generation == Generation::Current { 100 } else { 1000 });
        let reading = Reading {
            fetch: FetchSettings {
                is_committed_only: self.honor_transactions.unwrap_or(client.is_committed_only),
                wait: options.millis("fetch.max.wait.ms")?.unwrap_or(Duration::from_secs(10)),
                bytes: options.get("fetch.max.bytes")?.unwrap_or(1 << 20).clamp(1, 32 << 20),
                partition_bytes: options.get("max.partition.fetch.bytes")?.unwrap_or(1 << 20).max(1),
            },
            reset: self.auto_offset_reset,
            gathering: shaper.joining.as_ref().map(|_| self.max_uncommitted_time.unwrap_or(usual_gathering)),
            shaper,
            access: Arc::new(client.access),
        };
        Ok(Task::listener(Member::new(group, subscription, reading)))
    }

    fn topics(&self, setup: &Setup<'_>) -> Result<Topics> {
        let names = Vec::<String>::parse(&self.topics).or_blame("Topics")?;
        match self.topic_format {
            _ if names.is_empty() => Err(Error::property("Topics", "give at least one")),
            TopicFormat::Names => {
                names.into_iter().map(|it| checked_id(it, "Topics")).collect::<Result<_>>().map(Topics::Named)
            }
            TopicFormat::Pattern => {
                let pattern = if setup.dialect() == Dialect::Cpp { names.join("|") } else { self.topics.trim().into() };
                Regex::new(&pattern).or_blame("Topics").map(Topics::Matching)
            }
        }
    }

    /// NiFi gives each node's share as `partitions.<host name>`.
    fn own_partitions(&self, options: &Options) -> Result<Option<Vec<u16>>> {
        let shares: Vec<_> = options.starting_with(HOST_PARTITIONS).collect();
        if shares.is_empty() || !self.partitions.is_empty() {
            return Ok(Some(self.partitions.clone()).filter(|partitions| !partitions.is_empty()));
        }
        let names = Expr::<String>::parse("${hostname()} ${hostname(true)} localhost").map_err(Error::fatal)?;
        let names = names.text(&NoAttributes)?;
        let own = names.split(' ').find_map(|name| shares.iter().find(|(host, _)| host.eq_ignore_ascii_case(name)));
        let Some((host, share)) = own else {
            let name = names.split(' ').next().unwrap_or_default();
            let problem = format!("no such property names this device; add `{HOST_PARTITIONS}{name}`");
            return Err(Error::property(&format!("{HOST_PARTITIONS}{}", shares[0].0), problem));
        };
        Vec::parse(share).or_blame(&format!("{HOST_PARTITIONS}{host}")).map(Some)
    }

    fn shaper(
        &self,
        generation: Generation,
        client: &Client,
        (group, commits): (&str, bool),
        setup: &mut Setup<'_>,
    ) -> Result<Shaper> {
        let hex = Spelling::Hex { is_upper: setup.dialect() == Dialect::Cpp };
        let text = self.header_encoding.0.filter(|_| self.header_format == HeaderFormat::Text);
        let key_spelling =
            if self.key_attribute_encoding == KeyEncoding::Hex { hex } else { Spelling::Text(Charset::UTF_8) };
        let joining = self.joining(generation, key_spelling, setup)?;
        if generation == Generation::Current && !matches!(joining, Some(Joining::Records(..))) {
            setup.remove_route(ConsumeKafka::PARSE_FAILURE);
        }
        let commits = commits.to_string();
        Ok(Shaper {
            common: Attributes::from_iter([
                ("kafka.consumer.id", group),
                ("kafka.consumer.offsets.committed", &commits),
            ]),
            key_spelling: (self.key_attribute_encoding != KeyEncoding::Unused).then_some(key_spelling),
            header_spelling: text.map_or(hex, Spelling::Text),
            header_pattern: self.header_name_pattern.clone(),
            header_names: self.headers_to_add_as_attributes.clone(),
            header_prefix: self.header_name_prefix.clone().unwrap_or_default(),
            duplicates: self.duplicate_header_handling,
            joining,
            separates_keys: self.separate_by_key,
            most_messages: self.batch_size.map_or(client.most_messages, NonZeroUsize::get),
            most_bytes: self.max_uncommitted_size.map_or(LARGE_CONTENT as u64, |size| size.0),
            contents: setup.contents(),
        })
    }

    fn joining(&self, generation: Generation, key_spelling: Spelling, setup: &Setup<'_>) -> Result<Option<Joining>> {
        let demarcator = self.message_demarcator.clone().filter(|demarcator| !demarcator.is_empty());
        let has_reader = setup.is_set("Record Reader") || setup.is_set("Record Writer");
        let implied = match generation {
            Generation::Plain | Generation::First if has_reader => {
                return Err(Error::property("Record Reader", "this type reads no records; use ConsumeKafka"));
            }
            Generation::First => {
                let given = demarcator.unwrap_or_else(|| "\n".into());
                let unescaped = given.replace("\\n", "\n").replace("\\r", "\r").replace("\\t", "\t");
                return Ok(self.batch_size.filter(|size| size.get() > 1).map(|_| Joining::Demarcator(unescaped)));
            }
            // NiFi 2 exports what its strategy ignores.
            Generation::Current if setup.dialect() == Dialect::Java && self.connection.has_service() => {
                Processing::Single
            }
            _ if has_reader || generation == Generation::Records => Processing::Records,
            _ if demarcator.is_some() => Processing::Demarcator,
            _ => Processing::Single,
        };
        match self.processing_strategy.unwrap_or(implied) {
            Processing::Single => Ok(None),
            Processing::Demarcator => Ok(Some(Joining::Demarcator(demarcator.unwrap_or_default()))),
            Processing::Records => {
                let recoder = self.records.build(setup)?.ok_or("a value is required").or_blame("Record Reader")?;
                let reads_keys = self.key_format == KeyFormat::Record && self.output_strategy.has_metadata();
                let key_reader = self.key_record_reader.clone().ok_or("the key format `record` needs one");
                let joiner = RecordJoiner {
                    output: self.output_strategy,
                    key_spelling: (self.key_format == KeyFormat::Text).then_some(key_spelling),
                    key_reader: reads_keys.then_some(key_reader).transpose().or_blame("Key Record Reader")?,
                    merges_schemas: self.schema_conflict_resolution == Conflicts::Merge,
                };
                Ok(Some(Joining::Records(recoder, Arc::new(joiner))))
            }
        }
    }
}

fn assignors(options: &Options) -> Result<Vec<Assignor>> {
    const OPTION: &str = "partition.assignment.strategy";
    let Some(names) = options.get::<Vec<String>>(OPTION)? else {
        return Ok(vec![Assignor::Range, Assignor::RoundRobin]);
    };
    let known = names.iter().filter_map(|name| match name.rsplit('.').next() {
        Some("range" | "RangeAssignor") => Some(Assignor::Range),
        Some("roundrobin" | "RoundRobinAssignor") => Some(Assignor::RoundRobin),
        _ => None,
    });
    Some(Vec::from_iter(known)).filter(|known| !known.is_empty()).ok_or("list `range` or `roundrobin`").or_blame(OPTION)
}
