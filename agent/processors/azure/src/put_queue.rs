use base64::prelude::{BASE64_STANDARD, Engine};
use weir_api::prelude::*;
use weir_cloud::{escape, required, sink_of_each};
use weir_http::Method;

use crate::storage::{Access, Call};

const LARGEST_MESSAGE: u64 = 64 * 1024;
const LONGEST_DELAY: Duration = Duration::from_secs(7 * 24 * 3600);

/// Adds each item to a queue of Azure Queue Storage, encoded as Base64.
///
/// A message has at most 64 KiB, which is 48 KiB of content. Unlike in NiFi, content that is not UTF-8 arrives
/// unchanged. Refused credentials, a missing queue and throttling hold the items. Tested against Azurite, and read back
/// with Microsoft's client.
#[derive(Processor)]
#[route(success, "The queue has the message.", role = done)]
#[route(failure, "The item is too large, or the service rejected it.")]
pub struct PutAzureQueueStorage {
    /// How long the message stays hidden.
    #[property(default = "0 secs")]
    visibility_delay: Duration,
    #[property(flatten)]
    queueing: Queueing,
}

/// Like PutAzureQueueStorage, but the content is sent as it is, and so must be text of at most 64 KiB that XML can
/// hold.
#[derive(Processor)]
#[processor(name = "PutAzureQueueStorage_v12")]
#[route(success, "The queue has the message.", role = done)]
#[route(failure, "The item is too large or is not text, or the service rejected it.")]
pub struct PutAzureQueueStorageV12 {
    /// How long the message stays hidden.
    #[property(default = "30 secs")]
    visibility_timeout: Duration,
    #[property(flatten)]
    queueing: Queueing,
}

#[derive(Properties)]
struct Queueing {
    /// The queue, which must exist.
    #[property(alias = "storage-queue-name")]
    queue_name: Expr,
    /// How long the message is kept.
    #[property(alias = "time-to-live", alias = "TTL", default = "7 days")]
    message_time_to_live: Duration,
    #[property(flatten)]
    access: Access,
}

impl Build for PutAzureQueueStorage {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.queueing.task(self.visibility_delay, as_base64, Self::SUCCESS, setup)
    }
}

impl Build for PutAzureQueueStorageV12 {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        self.queueing.task(self.visibility_timeout, as_text, Self::SUCCESS, setup)
    }
}

impl Queueing {
    fn task(
        self,
        delay: Duration,
        encode: fn(&Item) -> Result<String>,
        route: Route,
        setup: &mut Setup<'_>,
    ) -> Result<Task> {
        if delay > LONGEST_DELAY || delay.as_secs() >= self.message_time_to_live.as_secs() {
            let advice = "it must be longer than the message stays hidden, which is at most 7 days";
            return Err(Error::property("Message Time To Live", advice));
        }
        let [life, delay] =
            [self.message_time_to_live, delay].map(|time| time.as_secs().min(i32::MAX as u64).to_string());
        let mut storage = self.access.open("queue", setup)?;
        Ok(sink_of_each(storage.canceller(), route, move |item| {
            let path = format!("/{}/messages", escape(&required(&self.queue_name, item, "queue")?.to_lowercase()));
            let body = format!("<QueueMessage><MessageText>{}</MessageText></QueueMessage>", encode(item)?);
            let query = [("messagettl", &*life), ("visibilitytimeout", &*delay)];
            storage.tell(Call { method: Method::POST, ..Call::put(&path, &query, &body) }).map(drop)
        }))
    }
}

fn as_base64(item: &Item) -> Result<String> {
    if item.len() > LARGEST_MESSAGE / 4 * 3 {
        return Err(Error::invalid("the content is over 48 KiB, which is 64 KiB in Base64"));
    }
    Ok(BASE64_STANDARD.encode(item.read()?))
}

fn as_text(item: &Item) -> Result<String> {
    if item.len() > LARGEST_MESSAGE {
        return Err(Error::invalid("the content is over 64 KiB"));
    }
    let (content, mut escaped) = (item.read()?, String::new());
    for character in str::from_utf8(&content).or_invalid("the content is not text")?.chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '\r' => escaped += "&#13;",
            '\t' | '\n' | ' '..='\u{fffd}' | '\u{10000}'.. => escaped.push(character),
            _ => return Err(Error::invalid(format!("a message cannot hold the character {character:?}"))),
        }
    }
    Ok(escaped)
}
