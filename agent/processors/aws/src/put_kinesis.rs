//! Kinesis streams and Firehose, which differ in names and limits.

use std::borrow::Cow;
use std::num::NonZeroUsize;

use base64::prelude::*;
use serde_json::Value;
use weir_api::ErrorKind;
use weir_api::prelude::*;

use crate::access::Access;
use crate::batching::{self, Batcher, Entry, Limits, joined};
use crate::client::Aws;
use crate::fault::{Answered, Fault};
use crate::wire::{content_within, json_list, json_text, quoted, required, set_known};

/// Puts each item as a record into a Kinesis data stream.
///
/// A record may have 1 MiB with its key. Up to 500 records and 5 MiB share a request, and each is judged by itself: one
/// that a shard throttles is sent again after a pause, so later ones may pass it.
///
/// Tested against moto, and read back with boto3; throttling against a fake.
#[derive(Processor)]
#[route(success, "The stream has the record.", role = done)]
#[route(failure, "The record is too large, or was rejected.")]
#[writes("aws.kinesis.shard.id", "The record's shard.")]
#[writes("aws.kinesis.sequence.number", "Its number there.")]
#[writes("aws.kinesis.error.code", "On failure, the service's code.")]
#[writes("aws.kinesis.error.message", "On failure, the reason.")]
pub struct PutKinesisStream {
    /// The stream's name or ARN.
    #[property(alias = "Amazon Kinesis Stream Name", alias = "kinesis-stream-name")]
    stream_name: Expr,
    /// What picks the shard, of up to 256 characters. If it is empty, a random one is used.
    #[property(
        alias = "Amazon Kinesis Stream Partition Key",
        default = "${kinesis.partition.key}",
        cpp_default = "${uuid}"
    )]
    stream_partition_key: Expr,
    #[property(flatten)]
    requests: Requests,
}

/// Puts each item as a record into a Firehose stream.
///
/// A record may have 1,000 KiB. Up to 500 records and 4 MiB share a request, and each is judged by itself. Firehose joins
/// records as they are, so lines must bring their own line ends.
///
/// Tested against moto, and read back from its bucket with boto3.
#[derive(Processor)]
#[route(success, "Firehose has the record.", role = done)]
#[route(failure, "The record is too large, or was rejected.")]
#[writes("aws.kinesis.firehose.record.id", "The record's id.")]
#[writes("aws.kinesis.firehose.error.code", "On failure, the service's code.")]
#[writes("aws.kinesis.firehose.error.message", "On failure, the reason.")]
pub struct PutKinesisFirehose {
    /// The stream's name.
    #[property(name = "Amazon Kinesis Firehose Delivery Stream Name", alias = "Stream Name")]
    stream_name: Expr,
    #[property(flatten)]
    requests: Requests,
}

#[derive(Properties)]
struct Requests {
    /// The most records in one request. More than 500 count as 500.
    #[property(alias = "Message Batch Size", default = "250")]
    batch_size: NonZeroUsize,
    /// The most content in one request. A larger record goes alone.
    #[property(alias = "Max message buffer size (MB)", alias = "Max Batch Data Size", default = "1 MB")]
    max_message_buffer_size: Size,
    #[property(flatten)]
    access: Access,
}

struct Api {
    service: &'static str,
    action: &'static str,
    stream_field: &'static str,
    results_field: &'static str,
    /// Fields of a result, and their attributes.
    receipts: &'static [(&'static str, &'static str)],
    error_attributes: [&'static str; 2],
    largest_record: usize,
    largest_request: usize,
}

static STREAMS: Api = Api {
    service: "kinesis",
    action: "Kinesis_20131202.PutRecords",
    stream_field: "StreamName",
    results_field: "Records",
    receipts: &[("ShardId", "aws.kinesis.shard.id"), ("SequenceNumber", "aws.kinesis.sequence.number")],
    error_attributes: ["aws.kinesis.error.code", "aws.kinesis.error.message"],
    largest_record: 1 << 20,
    largest_request: 5 << 20,
};

static FIREHOSE: Api = Api {
    service: "firehose",
    action: "Firehose_20150804.PutRecordBatch",
    stream_field: "DeliveryStreamName",
    results_field: "RequestResponses",
    receipts: &[("RecordId", "aws.kinesis.firehose.record.id")],
    error_attributes: ["aws.kinesis.firehose.error.code", "aws.kinesis.firehose.error.message"],
    largest_record: 1000 << 10,
    largest_request: 4 << 20,
};

impl Build for PutKinesisStream {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let putter = Putter { api: &STREAMS, stream: self.stream_name, key: Some(self.stream_partition_key) };
        putter.task(&self.requests, Self::SUCCESS, setup)
    }
}

impl Build for PutKinesisFirehose {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Putter { api: &FIREHOSE, stream: self.stream_name, key: None }.task(&self.requests, Self::SUCCESS, setup)
    }
}

struct Putter {
    api: &'static Api,
    stream: Expr,
    key: Option<Expr>,
}

impl Putter {
    fn task(self, requests: &Requests, route: Route, setup: &Setup<'_>) -> Result<Task> {
        let size = requests.max_message_buffer_size.as_usize().min(self.api.largest_request);
        let aws = requests.access.open(self.api.service, setup)?;
        Ok(batching::task(self, aws, Limits { entries: requests.batch_size.get().min(500), size }, route))
    }

    fn judge(&self, result: &Value, item: &mut Item) -> Answered<()> {
        match json_text(result, "ErrorCode") {
            "" => {
                self.api.receipts.iter().for_each(|(field, name)| item.set(name, json_text(result, field)));
                Ok(())
            }
            // What is wrong with a record itself fails the whole request.
            code => Err(Fault::of_entry(code, json_text(result, "ErrorMessage"), ErrorKind::Refused)),
        }
    }
}

impl Batcher for Putter {
    fn target<'a>(&'a self, item: &'a Item) -> Result<Cow<'a, str>> {
        required(&self.stream, "the stream's name", item)
    }

    fn entry(&self, item: &Item) -> Result<Entry> {
        let key = self.key.as_ref().map(|key| key.text(item)).transpose()?;
        let key = key.map(|key| if key.trim().is_empty() { fastrand::u32(..).to_string().into() } else { key });
        let key_size = key.as_ref().map_or(0, |key| key.len());
        let content = content_within(item, self.api.largest_record.saturating_sub(key_size))?;
        let mut text = String::with_capacity(content.len() * 4 / 3 + key_size + 40);
        text += r#"{"Data":""#;
        BASE64_STANDARD.encode_string(&content, &mut text);
        match key {
            Some(key) => text.extend([r#"","PartitionKey":"#, &quoted(&key), "}"]),
            None => text += r#""}"#,
        }
        Ok(Entry { text, size: content.len() + key_size, key: None })
    }

    fn send(&self, aws: &mut Aws, stream: &str, members: &mut [(Item, Entry)]) -> Answered<Vec<Answered<()>>> {
        let field = if self.key.is_some() && stream.starts_with("arn:") { "StreamARN" } else { self.api.stream_field };
        let request = format!(r#"{{"{field}":{},"Records":[{}]}}"#, quoted(stream), joined(members));
        let answer = aws.json("1.1", self.api.action, &request)?;
        let results = json_list(&answer, self.api.results_field).iter().zip(members);
        Ok(results.map(|(result, (item, _))| self.judge(result, item)).collect())
    }

    fn note(&self, item: &mut Item, fault: &Fault) {
        let [code, message] = self.api.error_attributes;
        set_known(item, &[(code, &fault.code), (message, &fault.message)]);
    }
}
