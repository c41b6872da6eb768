use std::num::NonZeroUsize;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};
use weir_api::prelude::*;
use weir_api::{ErrorKind, ItemId};
use weir_cloud::{Message, Publisher, escape_path, json_array, publish_all, sink, sink_of_each};
use weir_http::Headers;
use weir_record::{Reader, ReaderService, Writer, WriterService};

use crate::api::{Access, Api, resource};

const MOST_MESSAGES: usize = 1000;
/// The service takes 10 MB, and this leaves room for the frame.
const LARGEST_REQUEST: usize = 9_999_000;

/// Publishes each item, or each of its records, to a topic of Google Cloud Pub/Sub.
///
/// It uses HTTPS where NiFi uses gRPC. A request has at most 1,000 messages and 10 MB in Base64, so one message has at
/// most 7.4 MB. A rejected request is halved until the items at fault are found. Records stream, and after an outage go
/// on with the request that failed; if one is unreadable or rejected, its item fails, though earlier records may be
/// published. Refused credentials, a missing topic and throttling hold the queue. Tested against a fake written from
/// the REST reference.
#[derive(Processor)]
#[processor(name = "PublishGCPubSub")]
#[route(success, "The topic has the item's messages.", role = done)]
#[route(failure, "A message is too large, unreadable or rejected.")]
#[route(retry, "The service cannot be used now.")]
#[writes("gcp.pubsub.messageId", "The id of the item's message.")]
#[writes("gcp.pubsub.count.records", "With records, how many there were.")]
#[writes("gcp.pubsub.topic", "The topic's full name.")]
#[inert("Batch Delay Threshold", "what is queued is sent at once", alias = "gcp-pubsub-publish-batch-delay")]
pub struct PublishGcPubSub {
    /// The topic, or its full name `projects/PROJECT/topics/TOPIC`.
    #[property(alias = "gcp-pubsub-topic", expand)]
    topic_name: String,
    /// What makes a message.
    #[property(default = "FLOWFILE_ORIENTED")]
    message_derivation_strategy: Derivation,
    /// Reads the records.
    #[property]
    record_reader: Option<Service<ReaderService>>,
    /// Writes each record as a message.
    #[property]
    record_writer: Option<Service<WriterService>>,
    /// An item with a larger message goes to `failure`.
    #[property(default = "1 MB")]
    maximum_message_size: Size,
    /// The most items that are taken at once.
    #[property(default = "100", native_default = "1000")]
    input_batch_size: NonZeroUsize,
    /// The most messages in a request.
    #[property(
        alias = "gcp-pubsub-publish-batch-size",
        alias = "Batch Size",
        default = "15",
        native_default = "1000",
        expand
    )]
    batch_size_threshold: NonZeroUsize,
    /// The most bytes in a request of several messages.
    #[property(alias = "gcp-batch-bytes", default = "3 MB", native_default = "1 MB", expand)]
    batch_bytes_threshold: Size,
    #[property(flatten)]
    access: Access,
    /// The attributes of each message.
    #[property(dynamic)]
    attributes: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy)]
enum Derivation {
    /// An item's content.
    #[choice(name = "FLOWFILE_ORIENTED")]
    Item,
    /// Each record.
    #[choice(name = "RECORD_ORIENTED")]
    Record,
}

struct Topic {
    api: Api,
    name: String,
    target: String,
    largest_message: u64,
    most_messages: usize,
    most_bytes: usize,
    attributes: Dynamic<Expr>,
}

impl Build for PublishGcPubSub {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let name = match self.topic_name.contains('/') {
            true => self.topic_name,
            false => format!("projects/{}/topics/{}", self.access.project()?, self.topic_name),
        };
        let mut topic = Topic {
            api: self.access.open("pubsub")?,
            target: format!("/v1/{}:publish", escape_path(&name)),
            name,
            largest_message: self.maximum_message_size.0.min(LARGEST_REQUEST as u64 / 4 * 3),
            most_messages: self.batch_size_threshold.get().min(MOST_MESSAGES),
            most_bytes: self.batch_bytes_threshold.as_usize().min(LARGEST_REQUEST),
            attributes: self.attributes,
        };
        let cancel = topic.api.canceller();
        if let Derivation::Item = self.message_derivation_strategy {
            return Ok(sink(cancel, self.input_batch_size.get(), move |batch| {
                publish_all(&mut topic, batch, Self::SUCCESS)
            }));
        }
        let reader = self.record_reader.ok_or("records need a value").or_blame("Record Reader")?.reader();
        let writer =
            self.record_writer.ok_or("records need a value").or_blame("Record Writer")?.writer(setup.contents());
        let mut records = RecordPublisher { topic, reader, writer, published: Default::default() };
        Ok(sink_of_each(cancel, Self::SUCCESS, move |item| records.publish(item)))
    }
}

impl Topic {
    /// What each message of this item has before its data.
    fn opening(&self, item: &Item) -> Result<String> {
        if self.attributes.is_empty() {
            return Ok(r#"{"data":""#.into());
        }
        let attributes = self.attributes.iter().map(|(name, value)| Ok((name.clone(), value.text(item)?.into())));
        Ok(format!(r#"{{"attributes":{},"data":""#, Value::Object(attributes.collect::<Result<Map<_, _>>>()?)))
    }

    fn message(&self, mut opening: String, data: &Item) -> Result<Vec<u8>> {
        if data.len() > self.largest_message {
            let (size, limit) = (data.len(), self.largest_message);
            return Err(Error::invalid(format!("a message has {size} bytes, and the limit is {limit}")));
        }
        opening.reserve(data.len() as usize / 3 * 4 + 6);
        BASE64_STANDARD.encode_string(data.read()?, &mut opening);
        Ok((opening + "\"}").into())
    }

    fn fits(&self, count: usize, size: usize) -> bool {
        count <= self.most_messages && size <= self.most_bytes
    }

    /// Returns the messages' ids.
    fn send<'a>(&mut self, messages: impl ExactSizeIterator<Item = &'a [u8]>) -> Result<Vec<Value>> {
        let (count, mut body) = (messages.len(), br#"{"messages":"#.to_vec());
        json_array(&mut body, messages);
        body.push(b'}');
        let answer = self.api.post_json(&self.target, Headers::default(), &body).and_then(resource);
        let ids = answer.and_then(|mut answer| match answer.get_mut("messageIds").map(Value::take) {
            Some(Value::Array(ids)) if ids.len() == count => Ok(ids),
            _ => Err(Error::unavailable("the answer lacks the messages' ids")),
        });
        ids.map_err(|error| if error.kind() == ErrorKind::Invalid { error } else { error.via(PublishGcPubSub::RETRY) })
    }
}

impl Publisher for Topic {
    fn encode(&mut self, item: &Item) -> Result<Vec<u8>> {
        self.message(self.opening(item)?, item)
    }

    fn has_room(&self, gathered: &[Message], size: usize, next: &Message) -> bool {
        self.fits(gathered.len() + 1, size + next.encoded.len())
    }

    fn publish(&mut self, messages: &mut [Message]) -> Result<()> {
        let ids = self.send(messages.iter().map(|message| &*message.encoded))?;
        for (Message { item, .. }, id) in messages.iter_mut().zip(ids) {
            item.set("gcp.pubsub.messageId", id.as_str().unwrap_or_default());
            item.set("gcp.pubsub.topic", &self.name);
        }
        Ok(())
    }
}

struct RecordPublisher {
    topic: Topic,
    reader: Reader,
    writer: Writer,
    /// The item that an outage interrupted, and how many of its records the topic has.
    published: (ItemId, u64),
}

impl RecordPublisher {
    fn publish(&mut self, item: &mut Item) -> Result<()> {
        let (earlier, count) = std::mem::take(&mut self.published);
        let mut done = if earlier == item.id() { count } else { 0 };
        match self.publish_after(&mut done, item) {
            Ok(()) => {
                item.set("gcp.pubsub.count.records", done.to_string());
                item.set("gcp.pubsub.topic", &self.topic.name);
                Ok(())
            }
            Err(error) => {
                if error.kind() != ErrorKind::Invalid {
                    self.published = (item.id(), done);
                }
                Err(error)
            }
        }
    }

    fn publish_after(&mut self, done: &mut u64, item: &Item) -> Result<()> {
        let (opening, mut records) = (self.topic.opening(item)?, self.reader.open(item)?);
        while records.count < *done && records.next()?.is_some() {}
        let (mut gathered, mut size) = (Vec::<Vec<u8>>::new(), 0);
        loop {
            let mut next = None;
            if let Some(record) = records.next()? {
                let mut written = Item::new();
                self.writer.attempt(|| {
                    let mut set = self.writer.begin_lone(item, record.schema())?;
                    set.write(record)?;
                    set.finish(&mut written)
                })?;
                next = Some(self.topic.message(opening.clone(), &written)?);
            }
            let has_room = next.as_ref().is_some_and(|next| self.topic.fits(gathered.len() + 1, size + next.len()));
            if !has_room && !gathered.is_empty() {
                *done += self.topic.send(gathered.iter().map(Vec::as_slice))?.len() as u64;
                gathered.clear();
                size = 0;
            }
            let Some(next) = next else { return Ok(()) };
            size += next.len() + 1;
            gathered.push(next);
        }
    }
}
