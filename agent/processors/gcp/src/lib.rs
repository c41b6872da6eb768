//! Google Cloud Storage, Pub/Sub and BigQuery, through their REST interfaces.

mod api;
mod credentials;
mod fetch_object;
mod list_bucket;
mod object;
mod publish;
mod put_big_query;
mod put_object;
mod upload;

pub use credentials::GcpCredentialsControllerService;
pub use fetch_object::FetchGcsObject;
pub use list_bucket::ListGcsBucket;
pub use publish::PublishGcPubSub;
pub use put_big_query::PutBigQueryBatch;
pub use put_object::PutGcsObject;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    FetchGcsObject::DESCRIPTOR,
    GcpCredentialsControllerService::DESCRIPTOR,
    ListGcsBucket::DESCRIPTOR,
    PublishGcPubSub::DESCRIPTOR,
    PutBigQueryBatch::DESCRIPTOR,
    PutGcsObject::DESCRIPTOR,
];
