use std::borrow::Cow;

use weir_api::prelude::*;

use crate::access::Access;
use crate::batching::{self, Batcher, Entry, Limits, Verdicts};
use crate::client::Aws;
use crate::fault::Answered;
use crate::wire::{
    Member, check_size, content_text, content_within, elements, escaped, filled, required, value_of, whole_answer, xml,
    xml_text,
};

const LARGEST_REQUEST: usize = 256 << 10;

/// Publishes each item as a notification through SNS.
///
/// The content must be text of up to 256 KiB, with its attributes. Up to ten notifications to a topic share a request,
/// and each is judged by itself.
///
/// Tested against moto, and read back from a subscribed queue with boto3.
#[derive(Processor)]
#[processor(name = "PutSNS")]
#[route(success, "SNS has the notification.", role = done)]
#[route(failure, "The notification is too large, is not text, or was rejected.")]
pub struct PutSns {
    /// The topic or the target.
    #[property(name = "Amazon Resource Name", alias = "Amazon Resource Name (ARN)")]
    arn: Expr,
    /// Which of the two that is.
    #[property(name = "ARN Type", default = "Topic ARN")]
    arn_type: ArnType,
    /// The subject, for subscribers by e-mail.
    #[property(name = "E-mail Subject")]
    subject: Option<Expr>,
    /// The content is a JSON object with a message for each protocol, and one under `default`.
    #[property(name = "Use JSON Structure", default = "false")]
    is_structured: bool,
    /// The content's character set.
    #[property(default = "UTF-8")]
    character_set: Expr<Charset>,
    /// The message's group, which a FIFO topic demands.
    #[property(name = "Message Group ID")]
    group: Option<Expr>,
    /// What a FIFO topic knows a repeat by. `${uuid}` stays the same when an item is sent again.
    #[property(name = "Deduplication Message ID")]
    deduplication: Option<Expr>,
    #[property(flatten)]
    access: Access,
    /// The notification's attributes. Empty ones are left out.
    #[property(dynamic)]
    attributes: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum ArnType {
    /// All subscribers of a topic.
    #[choice(name = "Topic ARN")]
    Topic,
    /// One endpoint, such as a phone.
    #[choice(name = "Target ARN")]
    Target,
}

impl Build for PutSns {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let limits = Limits { entries: if self.arn_type == ArnType::Topic { 10 } else { 1 }, size: LARGEST_REQUEST };
        let aws = self.access.open("sns", setup)?;
        Ok(batching::task(self, aws, limits, Self::SUCCESS))
    }
}

impl Batcher for PutSns {
    fn target<'a>(&'a self, item: &'a Item) -> Result<Cow<'a, str>> {
        required(&self.arn, "Amazon Resource Name", item)
    }

    fn entry(&self, item: &Item) -> Result<Entry> {
        // In UTF-16 a message may be twice its size in UTF-8.
        let content = content_within(item, 2 * LARGEST_REQUEST)?;
        let message = content_text(&content, *self.character_set.get(item)?)?;
        let (mut member, mut size) = (Member::default(), message.len());
        member.add("Message", &message);
        if self.is_structured {
            member.add("MessageStructure", "json");
        }
        for (name, property) in [
            ("Subject", &self.subject),
            ("MessageGroupId", &self.group),
            ("MessageDeduplicationId", &self.deduplication),
        ] {
            value_of(property, item)?.into_iter().for_each(|value| member.add(name, &value));
        }
        for (number, (name, value)) in (1..).zip(filled(&self.attributes, item)?) {
            for (field, text) in [("Name", name), ("Value.DataType", "String"), ("Value.StringValue", &value)] {
                member.add(format_args!("MessageAttributes.entry.{number}.{field}"), text);
                size += text.len();
            }
        }
        check_size(size as u64, LARGEST_REQUEST).map(|()| Entry { text: member.0, size, key: None })
    }

    fn send(&self, aws: &mut Aws, arn: &str, members: &mut [(Item, Entry)]) -> Answered<Vec<Answered<()>>> {
        let field = if self.arn_type == ArnType::Topic { "TopicArn" } else { "TargetArn" };
        let mut form = format!("Version=2010-03-31&{field}={}", escaped(arn.trim()));
        if let [(_, only)] = members {
            let form = format!("Action=Publish&{form}{}", Member::placed(&only.text, ""));
            xml(&whole_answer(&mut aws.form(&form)?)?, "PublishResponse")?;
            return Ok(vec![Ok(())]);
        }
        for (id, (_, entry)) in members.iter().enumerate() {
            let prefix = format!("PublishBatchRequestEntries.member.{}.", id + 1);
            form += &format!("&{prefix}Id={id}{}", Member::placed(&entry.text, &prefix));
        }
        let text = whole_answer(&mut aws.form(&format!("Action=PublishBatch&{form}"))?)?;
        let (answer, mut verdicts) = (xml(&text, "PublishBatchResponse")?, Verdicts::new(members.len()));
        let group = |name| elements(answer.root(), name).flat_map(|group| elements(group, "member"));
        group("Successful").for_each(|entry| verdicts.accept(xml_text(entry, "Id")));
        for entry in group("Failed") {
            let [id, code, message, ours] = ["Id", "Code", "Message", "SenderFault"].map(|name| xml_text(entry, name));
            verdicts.refuse(id, code, message, ours == "true");
        }
        Ok(verdicts.0)
    }
}
