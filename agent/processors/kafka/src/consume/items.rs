//! Messages as items, alone or joined.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_api::{Gatherer, LARGE_CONTENT};
use weir_kafka::{Partition, Put, Received};
use weir_record::{Recoder, Text, Value};

use super::records::RecordJoiner;

/// Single messages enter the flow in batches of about this many.
const BATCH: usize = 128;

#[derive(Clone, Copy)]
pub enum Spelling {
    Text(Charset),
    Hex { is_upper: bool },
}

impl Spelling {
    pub fn spell(self, bytes: &[u8]) -> Cow<'_, str> {
        match self {
            Self::Text(charset) => charset.decode(bytes),
            Self::Hex { is_upper: true } => hex::encode_upper(bytes).into(),
            Self::Hex { is_upper: false } => hex::encode(bytes).into(),
        }
    }
}

#[derive(Choice, Clone, Copy)]
pub enum Duplicates {
    /// The first counts.
    #[choice(name = "Keep First")]
    First,
    /// The last counts.
    #[choice(name = "Keep Latest")]
    Latest,
    /// Their values are listed.
    #[choice(name = "Comma-separated Merge")]
    Merge,
}

pub enum Joining {
    Demarcator(String),
    Records(Recoder, Arc<RecordJoiner>),
}

pub struct Shaper {
    pub common: Attributes,
    pub key_spelling: Option<Spelling>,
    pub header_spelling: Spelling,
    pub header_pattern: Option<Regex>,
    pub header_names: Vec<String>,
    pub header_prefix: String,
    pub duplicates: Duplicates,
    pub joining: Option<Joining>,
    pub separates_keys: bool,
    pub most_messages: usize,
    pub most_bytes: u64,
    pub contents: Contents,
}

pub struct Message {
    /// The message as it goes on by itself.
    pub item: Item,
    pub offset: i64,
    pub timestamp: i64,
    /// The key and the headers are kept only for records that include them.
    pub key: Option<Vec<u8>>,
    pub headers: Vec<(Text, Value)>,
    /// What must be the same in messages that are joined.
    kind: Vec<u8>,
}

/// Items for the flow, with the reason for each that is rejected.
pub type Shaped = Vec<(Item, Option<Error>)>;

impl Shaper {
    pub fn attributes_of(&self, partition: &Partition) -> Attributes {
        let mut attributes = self.common.clone();
        attributes.set("kafka.topic", &partition.topic);
        attributes.set("kafka.partition", itoa::Buffer::new().format(partition.index));
        attributes
    }

    pub fn is_enough(&self, count: usize, size: u64) -> bool {
        match self.joining {
            Some(_) => count >= self.most_messages || size >= self.most_bytes,
            None => count >= BATCH || size >= LARGE_CONTENT as u64,
        }
    }

    pub fn message(&self, common: &Attributes, Received { offset, timestamp, message }: Received<'_>) -> Message {
        let (mut item, mut number) = (Item::from_bytes(message.value.unwrap_or_default()), itoa::Buffer::new());
        let (mut chosen, mut headers, mut kind) = (Attributes::new(), Vec::<(Text, Value)>::new(), Vec::new());
        let has_metadata = matches!(&self.joining, Some(Joining::Records(_, joiner)) if joiner.output.has_metadata());
        for (name, value) in message.headers.iter() {
            let text = || value.map(|value| self.header_spelling.spell(value));
            if has_metadata {
                headers.retain(|(earlier, _)| *earlier != *name);
                headers.push((name.as_ref().into(), text().map_or(Value::Null, |text| text.as_ref().into())));
            }
            let is_chosen = self.header_names.iter().any(|chosen| *chosen == name)
                || self.header_pattern.as_ref().is_some_and(|pattern| pattern.matches(&name).unwrap_or_default());
            if let Some(text) = is_chosen.then(text).flatten() {
                let name = Cow::from(&*self.header_prefix) + name;
                match (chosen.get(&name), self.duplicates) {
                    (Some(_), Duplicates::First) => {}
                    (Some(earlier), Duplicates::Merge) => chosen.set(&name, &format!("{earlier}, {text}")),
                    _ => chosen.set(&name, &text),
                }
            }
        }
        // First, so that a header cannot pose as one of the attributes that follow.
        item.set_all(&chosen);
        item.set_all(common);
        item.set("kafka.offset", number.format(offset));
        item.set("kafka.timestamp", number.format(timestamp));
        item.set("kafka.header.count", number.format(message.headers.count));
        if let Some((spelling, key)) = self.key_spelling.zip(message.key) {
            item.set("kafka.key", spelling.spell(key));
        }
        if message.value.is_none() {
            item.set("kafka.tombstone", "true");
        }
        if self.joining.is_some() {
            for text in chosen.iter().flat_map(<[&str; 2]>::from) {
                kind.varbytes(Some(text.as_bytes()));
            }
            if self.separates_keys {
                kind.varbytes(message.key);
            }
        }
        Message { item, offset, timestamp, key: message.key.filter(|_| has_metadata).map(Vec::from), headers, kind }
    }

    /// It fails only for a fault that is no message's own.
    pub async fn items(&self, mut messages: Vec<Message>) -> Result<Shaped> {
        for Message { item, .. } in messages.iter_mut().filter(|message| message.item.len() > LARGE_CONTENT as u64) {
            let (contents, source) = (self.contents.clone(), item.reader()?);
            item.set_content(blocking(move || contents.copy(source)).await?);
        }
        let Some(joining) = &self.joining else { return Ok(messages.into_iter().map(|it| (it.item, None)).collect()) };
        let (mut shaped, keeps_key) = (Vec::new(), self.separates_keys);
        for (size, bundle) in self.bundles(messages) {
            match joining {
                Joining::Demarcator(demarcator) => {
                    let mut gatherer = Gatherer::new(self.contents.clone());
                    for (index, message) in bundle.iter().enumerate() {
                        gatherer.add(if index == 0 { b"" } else { demarcator.as_bytes() }).await?;
                        gatherer.add(&message.item.read()?).await?;
                    }
                    let mut item = gatherer.finish().await?;
                    describe(&mut item, &Vec::from_iter(&bundle), keeps_key);
                    bundle.into_iter().for_each(|message| message.item.recycle());
                    shaped.push((item, None));
                }
                Joining::Records(recoder, joiner) => {
                    let (size, joiner) = (if joiner.is_slow() { u64::MAX } else { size }, Arc::clone(joiner));
                    let joined =
                        recoder.run(size, move |reader, writer| joiner.join(reader, writer, bundle, keeps_key));
                    shaped.append(&mut joined.await?);
                }
            }
        }
        Ok(shaped)
    }

    /// Messages of one kind, with the size of their values.
    fn bundles(&self, messages: Vec<Message>) -> Vec<(u64, Vec<Message>)> {
        let (mut bundles, mut open) = (Vec::<(u64, Vec<Message>)>::new(), HashMap::new());
        for mut message in messages {
            let index = open.entry(std::mem::take(&mut message.kind)).or_insert(bundles.len());
            if bundles.get(*index).is_none_or(|(size, bundle)| self.is_enough(bundle.len(), *size)) {
                *index = bundles.len();
                bundles.push(Default::default());
            }
            bundles[*index].0 += message.item.len();
            bundles[*index].1.push(message);
        }
        bundles
    }
}

/// Gives `item` the attributes of the messages that it joins.
pub fn describe(item: &mut Item, messages: &[&Message], keeps_key: bool) {
    let (Some(first), Some(last), mut number) = (messages.first(), messages.last(), itoa::Buffer::new()) else {
        return;
    };
    item.set_all(first.item.stored_attributes());
    item.set("kafka.count", number.format(messages.len()));
    item.set("kafka.max.offset", number.format(last.offset));
    if messages.len() > 1 {
        item.remove("kafka.tombstone");
        if !keeps_key {
            item.remove("kafka.key");
        }
    }
}
