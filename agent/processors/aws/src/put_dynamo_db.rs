use std::borrow::Cow;
use std::num::NonZeroUsize;

use serde_json::{Value, json};
use weir_api::prelude::*;
use weir_processors_http::shared::given;

use crate::access::Access;
use crate::batching::{self, Batcher, Entry, Limits, joined};
use crate::client::Aws;
use crate::fault::{Answered, Fault};
use crate::wire::{check_size, content_text, content_within, json_list, quoted, required, set_known};

const LARGEST_ITEM: usize = 400 << 10;
// The spelling is NiFi's.
const HASH_KEY_ERROR: &str = "dynmodb.hash.key.value.error";
const RANGE_KEY_ERROR: &str = "dynmodb.range.key.value.error";

/// Stores each item's content as text in one attribute of a DynamoDB item, in place of any with the same key.
///
/// An item may have 400 KiB with its keys. Up to 25 share a request, and each is judged by itself; two with the same
/// key go in separate requests, in order.
///
/// Tested against moto, and read back with boto3; unprocessed items against a fake.
#[derive(Processor)]
#[processor(name = "PutDynamoDB")]
#[route(success, "The table has the item.", role = done)]
#[route(failure, "A key is missing, or the item is too large or was rejected.")]
#[route(unprocessed, "The table had no capacity left for the item.", role = retry)]
#[writes("dynamodb.key.error.unprocessed", "The keys of an unprocessed item.")]
#[writes("dynmodb.hash.key.value.error", "What is wrong with the hash key.")]
#[writes("dynmodb.range.key.value.error", "What is wrong with the range key.")]
#[writes("dynamodb.item.size.error", "By how much the item is too large.")]
#[writes("dynamodb.error.message", "On failure, the reason. It is also in `dynamodb.error.exception.message`.")]
#[writes("dynamodb.error.code", "The service's code for that.")]
#[writes("dynamodb.error.status.code", "The status of that answer.")]
#[writes("dynamodb.error.request.id", "The id of that request.")]
#[writes("dynamodb.error.retryable", "Whether another attempt may succeed.")]
pub struct PutDynamoDb {
    /// The table.
    #[property(expand)]
    table_name: String,
    /// The attribute that gets the content.
    #[property(alias = "Json Document attribute", expand)]
    json_document: String,
    /// The name of the partition key.
    #[property(expand)]
    hash_key_name: String,
    /// Its value.
    #[property(default = "${dynamodb.item.hash.key.value}")]
    hash_key_value: Expr,
    /// Its type.
    #[property(default = "string")]
    hash_key_value_type: KeyType,
    /// The name of the sort key, if the table has one.
    #[property(expand)]
    range_key_name: Option<String>,
    /// Its value.
    #[property(default = "${dynamodb.item.range.key.value}")]
    range_key_value: Expr,
    /// Its type.
    #[property(default = "string")]
    range_key_value_type: KeyType,
    /// The content's character set.
    #[property(alias = "Character set of document", default = "UTF-8", expand)]
    document_character_set: Charset,
    /// The most items in one request. More than 25 count as 25.
    #[property(
        alias = "Batch items for each request (between 1 and 50)",
        default = "1",
        native_default = "25",
        expand
    )]
    batch_items_per_request: NonZeroUsize,
    #[property(flatten)]
    access: Access,
}

#[derive(Choice, Clone, Copy)]
enum KeyType {
    /// Text.
    #[choice(name = "string")]
    Text,
    /// A number.
    #[choice(name = "number")]
    Number,
}

impl KeyType {
    fn value(self, text: &str) -> Value {
        match self {
            Self::Text => json!({ "S": text }),
            Self::Number => json!({ "N": text.trim() }),
        }
    }
}

impl Build for PutDynamoDb {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.json_document == self.hash_key_name || given(&self.range_key_name) == Some(&self.json_document) {
            return Err(Error::property("Json Document", "the content would replace a key"));
        }
        let limits = Limits { entries: self.batch_items_per_request.get().min(25), size: 2 << 20 };
        let aws = self.access.open("dynamodb", setup)?;
        Ok(batching::task(self, aws, limits, Self::SUCCESS))
    }
}

impl PutDynamoDb {
    fn keys_of(&self, stored: &Value) -> String {
        format!("{} {}", stored[&self.hash_key_name], stored[given(&self.range_key_name).unwrap_or_default()])
    }
}

impl Batcher for PutDynamoDb {
    fn target<'a>(&'a self, _: &'a Item) -> Result<Cow<'a, str>> {
        Ok(self.table_name.as_str().into())
    }

    fn entry(&self, item: &Item) -> Result<Entry> {
        let too_large = |error: Error| error.noted_in("dynamodb.item.size.error");
        let content = content_within(item, 2 * LARGEST_ITEM).map_err(too_large)?;
        let document = content_text(&content, self.document_character_set)?;
        let hash = required(&self.hash_key_value, "Hash Key Value", item).map_err(|it| it.noted_in(HASH_KEY_ERROR))?;
        let mut fields = vec![
            (&*self.hash_key_name, self.hash_key_value_type, hash),
            (&self.json_document, KeyType::Text, document),
        ];
        match (given(&self.range_key_name), required(&self.range_key_value, "Range Key Value", item)) {
            (Some(name), Ok(range)) => fields.push((name, self.range_key_value_type, range)),
            (Some(_), Err(error)) => return Err(error.noted_in(RANGE_KEY_ERROR)),
            (None, Ok(_)) => {
                return Err(Error::invalid("there is a range key, but no name for it").noted_in(RANGE_KEY_ERROR));
            }
            (None, Err(_)) => {}
        }
        let size = fields.iter().map(|(name, _, text)| name.len() + text.len()).sum();
        check_size(size as u64, LARGEST_ITEM).map_err(too_large)?;
        let stored = Value::from_iter(fields.iter().map(|(name, kind, text)| (*name, kind.value(text))));
        Ok(Entry { text: format!(r#"{{"PutRequest":{{"Item":{stored}}}}}"#), size, key: Some(self.keys_of(&stored)) })
    }

    fn send(&self, aws: &mut Aws, table: &str, members: &mut [(Item, Entry)]) -> Answered<Vec<Answered<()>>> {
        let request = format!(r#"{{"RequestItems":{{{}:[{}]}}}}"#, quoted(table), joined(members));
        let answer = aws.json("1.0", "DynamoDB_20120810.BatchWriteItem", &request)?;
        let tables = &answer["UnprocessedItems"];
        let left = tables.as_object().into_iter().flatten().flat_map(|(table, _)| json_list(tables, table));
        let left = Vec::from_iter(left.map(|request| Some(self.keys_of(&request["PutRequest"]["Item"]))));
        // A number may come back in another spelling. Storing all again does no harm.
        let is_unclear = left.iter().any(|key| members.iter().all(|(_, entry)| entry.key != *key));
        let verdict = |(item, entry): &mut (Item, Entry)| {
            if !is_unclear && !left.contains(&entry.key) {
                return Ok(());
            }
            item.set("dynamodb.key.error.unprocessed", entry.key.as_deref().unwrap_or_default());
            Err(Error::unavailable("the table has no capacity left").via(Self::UNPROCESSED).into())
        };
        Ok(members.iter_mut().map(verdict).collect())
    }

    fn note(&self, item: &mut Item, fault: &Fault) {
        let attributes = [
            ("dynamodb.error.message", &*fault.message),
            ("dynamodb.error.exception.message", &fault.message),
            ("dynamodb.error.code", &fault.code),
            ("dynamodb.error.status.code", &fault.status),
            ("dynamodb.error.request.id", &fault.request_id),
            ("dynamodb.error.retryable", if fault.is_of_item() { "false" } else { "true" }),
        ];
        set_known(item, &attributes);
    }
}
