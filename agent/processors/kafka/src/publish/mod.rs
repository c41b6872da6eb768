//! The publisher's declarations.

mod messages;
mod properties;
mod records;
mod sink;

use weir_api::prelude::*;

use self::properties::{Generation, Publishing};

macro_rules! publisher {
    ($(#[$about:meta])* $type:ident, $generation:expr) => {
        #[derive(Processor)]
        $(#[$about])*
        #[route(success, "Kafka has all the item's messages.", role = done)]
        #[route(failure, "The item cannot be read, or Kafka rejects one of its messages.")]
        #[writes("msg.count", "The number of messages that the item became.")]
        pub struct $type {
            #[property(flatten)]
            publishing: Publishing,
        }

        impl Build for $type {
            fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
                self.publishing.task($generation, setup)
            }
        }
    };
}

publisher! {
    /// Publishes to Kafka: each item as one message, or split at a demarcator, or a message for each record.
    ///
    /// It takes the properties of every generation. Brokers must be Kafka 1.0 or later. Items of any size stream, and a
    /// message may have `Max Request Size`. No message of an item is sent unless all of it can be read. If Kafka then
    /// rejects one, the item fails, and only a transaction takes its other messages back.
    ///
    /// Unlike NiFi it waits for all replicas unless told otherwise, uses `Kafka Key` with a demarcator too, and keeps its
    /// transactional id, so that a restart ends what a crash left open. It is tested against Apache Kafka 4.1, and read
    /// back with Kafka's Java client.
    #[processor(serial)]
    #[difference(
        java = "With a Kafka Connection Service, transactions are the default. Keys are hashed as by Kafka's Java client.",
        cpp = "The default key is the item's `uuid`. Keys are hashed with CRC-32, as by librdkafka."
    )]
    PublishKafka, Generation::Current
}

publisher! {
    /// PublishKafka, with transactions by default.
    #[processor(name = "PublishKafka_2_6", alias = "PublishKafka_2_0", alias = "PublishKafka_1_0", alias = "PublishKafka_0_11", serial)]
    PublishKafka26, Generation::Numbered { has_transactions: true, has_records: false }
}

publisher! {
    /// PublishKafka for records, with transactions by default. It does not take its key from `kafka.key`.
    #[processor(
        name = "PublishKafkaRecord_2_6",
        alias = "PublishKafkaRecord_2_0",
        alias = "PublishKafkaRecord_1_0",
        alias = "PublishKafkaRecord_0_11",
        serial
    )]
    PublishKafkaRecord26, Generation::Numbered { has_transactions: true, has_records: true }
}

publisher! {
    /// PublishKafka, without transactions by default.
    #[processor(name = "PublishKafka_0_10", serial)]
    PublishKafka010, Generation::Numbered { has_transactions: false, has_records: false }
}

publisher! {
    /// PublishKafka for records, without transactions by default. It does not take its key from `kafka.key`.
    #[processor(name = "PublishKafkaRecord_0_10", serial)]
    PublishKafkaRecord010, Generation::Numbered { has_transactions: false, has_records: true }
}

publisher! {
    /// PublishKafka under its first name. It does not take its key from `kafka.key`.
    #[processor(serial)]
    PutKafka, Generation::First
}
