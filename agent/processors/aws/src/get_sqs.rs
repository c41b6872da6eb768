use serde_json::{Value, json};
use weir_api::prelude::*;

use crate::access::Access;
use crate::client::Aws;
use crate::courier::Courier;
use crate::wire::{json_list, json_text, set_known};

/// Takes messages from an SQS queue.
///
/// A message is deleted from the queue only once it is safe with us. If that takes longer than `Visibility Timeout`,
/// or the agent stops in between, it comes again.
///
/// Tested against moto.
#[derive(Processor)]
#[processor(name = "GetSQS", input = forbidden)]
#[route(success, "An item for each message.")]
#[writes("sqs.message.id", "The message's id.")]
#[writes("sqs.receipt.handle", "What deletes it.")]
#[writes("sqs.*", "Each attribute of the message, and those that SQS adds. A binary one is in Base64.")]
#[writes("hash.value", "The digest of its body.")]
#[writes("hash.algorithm", "`md5`.")]
pub struct GetSqs {
    /// The queue. Requests go to the region's endpoint, whichever host this names.
    #[property(name = "Queue URL", expand)]
    queue: String,
    /// Delete each message once it is safe. Otherwise it comes again after the visibility timeout.
    #[property(name = "Auto Delete Messages", default = "true")]
    deletes: bool,
    /// The most messages for one request, from 1 to 10.
    #[property(default = "10")]
    batch_size: u8,
    /// The character set that the content is written in.
    #[property(default = "UTF-8")]
    character_set: Charset,
    /// How long a message is hidden from others after we received it, up to 12 hours.
    #[property(default = "15 mins")]
    visibility_timeout: Duration,
    /// How long a request waits for a message, up to 20 seconds. Waiting saves requests, and delays nothing.
    #[property(name = "Receive Message Wait Time", default = "0 sec", native_default = "20 sec")]
    wait: Duration,
    #[property(flatten)]
    access: Access,
}

impl Build for GetSqs {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        for (property, is_valid, limit) in [
            ("Batch Size", (1..=10).contains(&self.batch_size), "from 1 to 10"),
            ("Visibility Timeout", self.visibility_timeout.as_secs() <= 43_200, "up to 12 hours"),
            ("Receive Message Wait Time", self.wait.as_secs() <= 20, "up to 20 seconds"),
        ] {
            if !is_valid {
                return Err(Error::property(property, format!("SQS allows {limit}")));
            }
        }
        let aws = self.access.open_patiently("sqs", self.wait, setup)?;
        Ok(Task::source(Receiver { aws: Courier::new(aws.canceller(), aws), settings: self, safe: Vec::new() }))
    }
}

struct Receiver {
    aws: Courier<Aws>,
    settings: GetSqs,
    /// The handles of messages that are safe and not yet deleted.
    safe: Vec<String>,
}

impl Receiver {
    async fn ask(&self, action: &'static str, mut request: Value) -> Result<Value> {
        request["QueueUrl"] = self.settings.queue.trim().into();
        let answer = self.aws.run(move |aws| aws.json("1.0", action, &request.to_string())).await;
        answer.map_err(|fault| {
            Error::unavailable(&fault.error).retry_after(fault.error.requested_wait().unwrap_or_default())
        })
    }

    async fn delete_safe(&mut self, intake: &Intake) -> Result<()> {
        if self.safe.is_empty() {
            return Ok(());
        }
        let entry = |(id, handle): (usize, &String)| json!({ "Id": id.to_string(), "ReceiptHandle": handle });
        let entries = Vec::from_iter(self.safe.iter().enumerate().map(entry));
        let answer = self.ask("AmazonSQS.DeleteMessageBatch", json!({ "Entries": entries })).await?;
        self.safe.clear();
        for failed in json_list(&answer, "Failed") {
            intake
                .report(format_args!("a message was not deleted, and will come again: {}", json_text(failed, "Code")));
        }
        Ok(())
    }

    fn item(&self, message: &Value) -> Item {
        let mut item = Item::from_content(self.settings.character_set.encode(json_text(message, "Body")).into_owned());
        let groups = ["Attributes", "MessageAttributes"].map(|group| message[group].as_object());
        for (name, value) in groups.into_iter().flatten().flatten() {
            let text = [value, &value["StringValue"], &value["BinaryValue"]].into_iter().find_map(Value::as_str);
            item.set(&format!("sqs.{name}"), text.unwrap_or_default());
        }
        let attributes = [
            ("hash.value", json_text(message, "MD5OfBody")),
            ("hash.algorithm", "md5"),
            ("sqs.message.id", json_text(message, "MessageId")),
            ("sqs.receipt.handle", json_text(message, "ReceiptHandle")),
        ];
        set_known(&mut item, &attributes);
        item
    }
}

impl Source for Receiver {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        self.delete_safe(intake).await?;
        let request = json!({
            "MaxNumberOfMessages": self.settings.batch_size,
            "VisibilityTimeout": self.settings.visibility_timeout.as_secs(),
            "WaitTimeSeconds": self.settings.wait.as_secs(),
            "AttributeNames": ["All"],
            "MessageAttributeNames": ["All"],
        });
        let answer = intake.stopping().run_until_cancelled(self.ask("AmazonSQS.ReceiveMessage", request)).await;
        let answer = answer.transpose()?.unwrap_or_default();
        let messages = json_list(&answer, "Messages");
        messages.iter().for_each(|message| intake.push(self.item(message), GetSqs::SUCCESS));
        if messages.is_empty() || !self.settings.deletes {
            return Ok(Progress::CaughtUp);
        }
        intake.commit().safe_soon().await;
        self.safe.extend(messages.iter().map(|message| json_text(message, "ReceiptHandle").to_owned()));
        self.delete_safe(intake).await.map(|()| Progress::More)
    }
}
