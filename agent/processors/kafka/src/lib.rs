//! Kafka: one publisher and one consumer under the names of every generation, and Confluent's schema registry.

mod connecting;
mod consume;
mod options;
mod publish;
mod registry;
mod security;

pub use connecting::Kafka3ConnectionService;
pub use consume::{ConsumeKafka, ConsumeKafka26, ConsumeKafkaRecord26, GetKafka};
pub use publish::{
    PublishKafka, PublishKafka010, PublishKafka26, PublishKafkaRecord010, PublishKafkaRecord26, PutKafka,
};
pub use registry::{
    ConfluentEncodedSchemaReferenceReader, ConfluentEncodedSchemaReferenceWriter, ConfluentSchemaRegistry,
};

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    ConfluentEncodedSchemaReferenceReader::DESCRIPTOR,
    ConfluentEncodedSchemaReferenceWriter::DESCRIPTOR,
    ConfluentSchemaRegistry::DESCRIPTOR,
    ConsumeKafka::DESCRIPTOR,
    ConsumeKafka26::DESCRIPTOR,
    ConsumeKafkaRecord26::DESCRIPTOR,
    GetKafka::DESCRIPTOR,
    Kafka3ConnectionService::DESCRIPTOR,
    PublishKafka::DESCRIPTOR,
    PublishKafka010::DESCRIPTOR,
    PublishKafka26::DESCRIPTOR,
    PublishKafkaRecord010::DESCRIPTOR,
    PublishKafkaRecord26::DESCRIPTOR,
    PutKafka::DESCRIPTOR,
];
