//! Amazon Web Services, as signed requests over the agent's HTTP client. `docs/aws.md` is the guide.

mod access;
mod batching;
mod client;
mod courier;
mod credentials;
mod fault;
mod get_sqs;
mod invoke_gateway_api;
mod put_cloud_watch_metric;
mod put_dynamo_db;
mod put_kinesis;
mod put_lambda;
mod put_sns;
mod put_sqs;
mod s3;
pub mod signing;
mod wire;

pub use credentials::{AwsCredentialsProviderControllerService, AwsCredentialsService};
pub use get_sqs::GetSqs;
pub use invoke_gateway_api::InvokeAwsGatewayApi;
pub use put_cloud_watch_metric::PutCloudWatchMetric;
pub use put_dynamo_db::PutDynamoDb;
pub use put_kinesis::{PutKinesisFirehose, PutKinesisStream};
pub use put_lambda::PutLambda;
pub use put_sns::PutSns;
pub use put_sqs::PutSqs;
pub use s3::{DeleteS3Object, FetchS3Object, ListS3, PutS3Object, TagS3Object};

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    AwsCredentialsProviderControllerService::DESCRIPTOR,
    AwsCredentialsService::DESCRIPTOR,
    DeleteS3Object::DESCRIPTOR,
    FetchS3Object::DESCRIPTOR,
    GetSqs::DESCRIPTOR,
    InvokeAwsGatewayApi::DESCRIPTOR,
    ListS3::DESCRIPTOR,
    PutCloudWatchMetric::DESCRIPTOR,
    PutDynamoDb::DESCRIPTOR,
    PutKinesisFirehose::DESCRIPTOR,
    PutKinesisStream::DESCRIPTOR,
    PutLambda::DESCRIPTOR,
    PutS3Object::DESCRIPTOR,
    PutSns::DESCRIPTOR,
    PutSqs::DESCRIPTOR,
    TagS3Object::DESCRIPTOR,
];
