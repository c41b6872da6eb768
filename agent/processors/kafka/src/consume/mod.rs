//! The consumer's declarations.

mod fetching;
mod items;
mod member;
mod properties;
mod records;

use weir_api::prelude::*;

use self::properties::{Consuming, Generation};

macro_rules! consumer {
    ($(#[$about:meta])* $type:ident, $generation:expr) => {
        #[derive(Processor)]
        #[route(success, "A message, or several of one partition.")]
        $(#[$about])*
        #[writes("kafka.topic", "The topic.")]
        #[writes("kafka.partition", "The partition.")]
        #[writes("kafka.offset", "The offset of the first message.")]
        #[writes("kafka.timestamp", "Its time, in milliseconds since 1970.")]
        #[writes("kafka.key", "The key, if there is one message or they are separated by key.")]
        #[writes("kafka.header.count", "The number of the first message's headers.")]
        #[writes("kafka.tombstone", "`true` if the one message has no value.")]
        #[writes("kafka.count", "The number of messages, if they are joined.")]
        #[writes("kafka.max.offset", "The offset of the last of those.")]
        #[writes("kafka.consumer.id", "The group.")]
        #[writes("kafka.consumer.offsets.committed", "Whether the consumer commits offsets.")]
        pub struct $type {
            #[property(flatten)]
            consuming: Consuming,
        }

        impl Build for $type {
            fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
                self.consuming.task($generation, setup)
            }
        }
    };
}

consumer! {
    /// Reads Kafka topics as a member of a consumer group, or reads partitions of its own choice.
    ///
    /// An offset is committed once its messages are safe. The member keeps its place in the group while the flow is
    /// held back. A message becomes one item, or those of a partition are joined by a demarcator or as records. A
    /// message without records, such as a tombstone, adds none unless it is wrapped.
    ///
    /// It takes the properties of every generation. Brokers must be Kafka 1.0 or later, and messages in the format of
    /// 0.11 or later. A batch may unpack to 64 MiB. It is tested against Apache Kafka 4.1, beside Kafka's Java client.
    #[processor(input = forbidden, serial)]
    #[route(parse_failure, "A message that cannot be read or written as records.", name = "parse failure", role = failure, only = java)]
    #[difference(java = "Hex digits are in lower case.", cpp = "Hex digits are in upper case.")]
    ConsumeKafka, Generation::Current
}

consumer! {
    /// ConsumeKafka, without records.
    #[processor(
        name = "ConsumeKafka_2_6",
        alias = "ConsumeKafka_2_0",
        alias = "ConsumeKafka_1_0",
        alias = "ConsumeKafka_0_11",
        alias = "ConsumeKafka_0_10",
        input = forbidden,
        serial
    )]
    ConsumeKafka26, Generation::Plain
}

consumer! {
    /// ConsumeKafka for records.
    #[processor(
        name = "ConsumeKafkaRecord_2_6",
        alias = "ConsumeKafkaRecord_2_0",
        alias = "ConsumeKafkaRecord_1_0",
        alias = "ConsumeKafkaRecord_0_11",
        alias = "ConsumeKafkaRecord_0_10",
        input = forbidden,
        serial
    )]
    #[route(parse_failure, "A message that cannot be read or written as records.", name = "parse.failure", role = failure)]
    ConsumeKafkaRecord26, Generation::Records
}

consumer! {
    /// ConsumeKafka under its first name. It joins up to `Batch Size` messages, and its group defaults to its own id.
    ///
    /// Unlike NiFi's it does not speak to ZooKeeper: add `Kafka Brokers`. Offsets that ZooKeeper holds are not read.
    #[processor(input = forbidden, serial)]
    #[inert("ZooKeeper Connection String", "the brokers are asked instead; give `Kafka Brokers`")]
    #[inert("ZooKeeper Communications Timeout", "ZooKeeper is not used")]
    #[inert("Zookeeper Commit Frequency", "offsets are committed to Kafka once they are safe")]
    GetKafka, Generation::First
}
