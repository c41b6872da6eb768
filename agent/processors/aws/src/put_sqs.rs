use std::borrow::Cow;
use std::num::NonZeroUsize;

use weir_api::prelude::*;

use crate::access::Access;
use crate::batching::{self, Batcher, Entry, Limits, Verdicts};
use crate::client::Aws;
use crate::fault::Answered;
use crate::wire::{check_size, content_text, content_within, filled, json_list, json_text, quoted, required, value_of};

const LARGEST_MESSAGE: usize = 1 << 20;

/// Sends each item as a message to an SQS queue.
///
/// The content must be UTF-8 text of up to 1 MiB, with its attributes. Up to ten messages share a request, and each is
/// judged by itself.
///
/// Tested against moto, and read back with boto3; partly failed batches against a fake.
#[derive(Processor)]
#[processor(name = "PutSQS")]
#[route(success, "The queue has the message.", role = done)]
#[route(failure, "The message is too large, is not text, or was rejected.")]
pub struct PutSqs {
    /// The queue. Requests go to the region's endpoint, whichever host this names.
    #[property(name = "Queue URL")]
    queue: Expr,
    /// How long each message stays hidden, up to 15 minutes. At zero the queue's own delay holds.
    #[property(default = "0 secs")]
    delay: Duration,
    /// The message's group, which a FIFO queue demands.
    #[property(name = "Message Group ID")]
    group: Option<Expr>,
    /// What a FIFO queue knows a repeat by. `${uuid}` stays the same when an item is sent again.
    #[property(name = "Deduplication Message ID")]
    deduplication: Option<Expr>,
    /// The most messages in one request. More than 10 count as 10.
    #[property(default = "10")]
    batch_size: NonZeroUsize,
    #[property(flatten)]
    access: Access,
    /// The message's attributes. Empty ones are left out.
    #[property(dynamic)]
    attributes: Dynamic<Expr>,
}

impl Build for PutSqs {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.delay.as_secs() > 900 {
            return Err(Error::property("Delay", "SQS allows up to 15 minutes"));
        }
        // Compatible services still have the former limit for a request.
        let limits = Limits { entries: self.batch_size.get().min(10), size: 256 << 10 };
        let aws = self.access.open("sqs", setup)?;
        Ok(batching::task(self, aws, limits, Self::SUCCESS))
    }
}

impl Batcher for PutSqs {
    fn target<'a>(&'a self, item: &'a Item) -> Result<Cow<'a, str>> {
        required(&self.queue, "Queue URL", item)
    }

    fn entry(&self, item: &Item) -> Result<Entry> {
        let content = content_within(item, LARGEST_MESSAGE)?;
        let mut text = format!(r#""MessageBody":{}"#, quoted(&content_text(&content, Charset::UTF_8)?));
        if self.delay.as_secs() > 0 {
            text += &format!(r#","DelaySeconds":{}"#, self.delay.as_secs());
        }
        for (name, property) in [("MessageGroupId", &self.group), ("MessageDeduplicationId", &self.deduplication)] {
            text.extend(value_of(property, item)?.map(|value| format!(r#","{name}":{}"#, quoted(&value))));
        }
        let (mut size, mut attributes) = (content.len(), Vec::new());
        for (name, value) in filled(&self.attributes, item)? {
            size += name.len() + "String".len() + value.len();
            attributes.push(format!(r#"{}:{{"DataType":"String","StringValue":{}}}"#, quoted(name), quoted(&value)));
        }
        if !attributes.is_empty() {
            text += &format!(r#","MessageAttributes":{{{}}}"#, attributes.join(","));
        }
        check_size(size as u64, LARGEST_MESSAGE).map(|()| Entry { text, size, key: None })
    }

    fn send(&self, aws: &mut Aws, queue: &str, members: &mut [(Item, Entry)]) -> Answered<Vec<Answered<()>>> {
        let entries = members.iter().enumerate().map(|(id, (_, entry))| format!(r#"{{"Id":"{id}",{}}}"#, entry.text));
        let request =
            format!(r#"{{"QueueUrl":{},"Entries":[{}]}}"#, quoted(queue.trim()), Vec::from_iter(entries).join(","));
        let answer = aws.json("1.0", "AmazonSQS.SendMessageBatch", &request)?;
        let mut verdicts = Verdicts::new(members.len());
        json_list(&answer, "Successful").iter().for_each(|entry| verdicts.accept(json_text(entry, "Id")));
        for entry in json_list(&answer, "Failed") {
            let [id, code, message] = ["Id", "Code", "Message"].map(|name| json_text(entry, name));
            verdicts.refuse(id, code, message, entry["SenderFault"] == true);
        }
        Ok(verdicts.0)
    }
}
