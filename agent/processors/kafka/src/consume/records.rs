//! Joining messages as records.

use std::sync::Arc;

use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_record::{Reader, ReaderService, Record, Schema, Value, Writer};

use super::items::{Message, Shaped, Spelling, describe};

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Output {
    /// The record.
    #[choice(name = "USE_VALUE", alias = "Use Content as Value")]
    Value,
    /// A record with the fields `key`, `value`, `headers` and `metadata`.
    #[choice(name = "USE_WRAPPER")]
    Wrapper,
    /// The record, with the topic, partition, offset, timestamp, key and headers in the field `kafkaMetadata`.
    #[choice(name = "INJECT_METADATA")]
    Metadata,
    /// The record, with the field `kafkaOffset`.
    #[choice(name = "INJECT_OFFSET")]
    Offset,
}

impl Output {
    pub fn has_metadata(self) -> bool {
        matches!(self, Self::Wrapper | Self::Metadata)
    }
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum KeyFormat {
    /// Bytes.
    #[choice(name = "byte-array")]
    Bytes,
    /// Text, as `Key Attribute Encoding` says.
    #[choice(name = "string")]
    Text,
    /// What `Key Record Reader` finds.
    #[choice(name = "record")]
    Record,
}

pub struct RecordJoiner {
    pub output: Output,
    pub key_spelling: Option<Spelling>,
    pub key_reader: Option<Service<ReaderService>>,
    pub merges_schemas: bool,
}

/// A message, and the records that are to be written for it.
type Parsed = (Message, Vec<Record>);

/// Keeps a message that is at fault. Any other error, such as a registry's outage, is passed on.
fn reject(message: Message, error: Error, shaped: &mut Shaped) -> Result<()> {
    if error.kind() != ErrorKind::Invalid {
        return Err(error);
    }
    shaped.push((message.item, Some(error)));
    Ok(())
}

impl RecordJoiner {
    pub fn is_slow(&self) -> bool {
        self.key_reader.as_ref().is_some_and(|reader| reader.reader().is_slow())
    }

    /// The records of each message are taken all or not at all.
    pub fn join(
        &self,
        reader: &mut Reader,
        writer: &Writer,
        messages: Vec<Message>,
        keeps_key: bool,
    ) -> Result<Shaped> {
        let mut key_reader = self.key_reader.as_ref().map(|service| service.reader());
        let (mut shaped, mut sets) = (Vec::new(), Vec::<(Arc<Schema>, Vec<Parsed>)>::new());
        for message in messages {
            match self.read(&message, reader, key_reader.as_mut()) {
                Ok((_, records)) if records.is_empty() => {}
                Ok((schema, records)) => match sets.iter_mut().find(|set| self.merges_schemas || set.0 == schema) {
                    Some((_, set)) => set.push((message, records)),
                    None => sets.push((schema, vec![(message, records)])),
                },
                Err(error) => reject(message, error, &mut shaped)?,
            }
        }
        // A set that cannot be written is halved until the message at fault is alone.
        let mut pending: Vec<_> = sets.into_iter().rev().map(|(_, set)| set).collect();
        while let Some(mut set) = pending.pop() {
            match write(writer, &set, keeps_key) {
                Ok(item) => {
                    shaped.push((item, None));
                    set.into_iter().for_each(|(message, _)| message.item.recycle());
                }
                Err(error) if set.len() > 1 && error.kind() == ErrorKind::Invalid => {
                    pending.extend([set.split_off(set.len() / 2), set]);
                }
                Err(error) => reject(set.remove(0).0, error, &mut shaped)?,
            }
        }
        Ok(shaped)
    }

    fn read(
        &self,
        message: &Message,
        reader: &mut Reader,
        keys: Option<&mut Reader>,
    ) -> Result<(Arc<Schema>, Vec<Record>)> {
        let (item, mut schema, mut records) = (&message.item, None, Vec::new());
        if !item.is_empty() {
            let mut read = reader.open(item)?;
            read.each(|record| {
                records.push(record.clone());
                Ok(())
            })?;
            schema = Some(Arc::clone(&read.schema));
        }
        if self.output == Output::Offset {
            records.iter_mut().try_for_each(|record| record.set("kafkaOffset", Value::Int(message.offset)))?;
        } else if self.output.has_metadata() {
            records = self.with_metadata(message, self.key(message, keys)?, records)?;
        }
        Ok((schema.unwrap_or_default(), records))
    }

    fn key(&self, message: &Message, reader: Option<&mut Reader>) -> Result<Value> {
        Ok(match (&message.key, reader, self.key_spelling) {
            (None, ..) => Value::Null,
            (Some(key), Some(_), _) if key.is_empty() => Value::Null,
            (Some(key), Some(reader), _) => {
                let first = reader.open_content(&key.clone().into(), &message.item, false).and_then(|mut records| {
                    Ok(records.next()?.map_or(Value::Null, |record| Value::Record(record.clone())))
                });
                first.map_err(|error| error.context("the key"))?
            }
            (Some(key), None, Some(spelling)) => spelling.spell(key).as_ref().into(),
            (Some(key), None, None) => Value::Bytes(key.clone()),
        })
    }

    fn with_metadata(&self, message: &Message, key: Value, mut records: Vec<Record>) -> Result<Vec<Record>> {
        let attribute = |name| message.item.stored_attributes().get(name).unwrap_or_default();
        let mut metadata = Record::from_pairs([
            ("topic", attribute("kafka.topic").into()),
            ("partition", Value::number(attribute("kafka.partition"))),
            ("offset", Value::Int(message.offset)),
            ("timestamp", jiff::Timestamp::from_millisecond(message.timestamp).map_or(Value::Null, Value::Timestamp)),
        ])?;
        let headers = Value::Map(message.headers.clone());
        if self.output == Output::Metadata {
            metadata.set("key", key)?;
            metadata.set("headers", headers)?;
            records.iter_mut().try_for_each(|record| record.set("kafkaMetadata", metadata.clone()))?;
            return Ok(records);
        }
        let absent = records.is_empty().then_some(Value::Null);
        let wrap = |value| {
            let metadata = metadata.clone().into();
            Record::from_pairs([
                ("key", key.clone()),
                ("value", value),
                ("headers", headers.clone()),
                ("metadata", metadata),
            ])
        };
        records.into_iter().map(Value::Record).chain(absent).map(wrap).collect()
    }
}

/// Each of `messages` has a record.
fn write(writer: &Writer, messages: &[Parsed], keeps_key: bool) -> Result<Item> {
    let (mut item, (first, records)) = (Item::new(), &messages[0]);
    describe(&mut item, &Vec::from_iter(messages.iter().map(|(message, _)| message)), keeps_key);
    writer.attempt(|| {
        let mut set = writer.begin(&first.item, records[0].schema())?;
        for record in messages.iter().flat_map(|(_, records)| records) {
            set.write(&mut record.clone())?;
        }
        set.finish(&mut item)
    })?;
    Ok(item)
}
