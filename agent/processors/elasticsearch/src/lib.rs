//! Indexing into Elasticsearch and OpenSearch.

mod client;
mod put_record;

pub use client::{Call, Cluster, Connection, ElasticSearchClientServiceImpl, Reply};
pub use put_record::PutElasticsearchRecord;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[ElasticSearchClientServiceImpl::DESCRIPTOR, PutElasticsearchRecord::DESCRIPTOR];
