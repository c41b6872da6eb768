//! Messages as records, in both directions.

use std::io::Write;

use weir_api::prelude::*;
use weir_record::{Field, Joined, Joining, OptionalRecordIo, Recoder, Record, Type, Value};

use crate::ConsumeMQTT;

/// An item is complete with this many messages, or with this much memory in them.
const MOST_MESSAGES: usize = 1024;
const MOST_BYTES: usize = 512 * 1024;

pub fn recoder(io: &OptionalRecordIo, has_demarcator: bool, setup: &Setup<'_>) -> Result<Option<Recoder>> {
    match io.build(setup)? {
        Some(_) if has_demarcator => Err(Error::property("Message Demarcator", "it cannot be used with records")),
        recoder => Ok(recoder),
    }
}

/// The messages that arrived together, until they become one item of records.
pub struct Gatherer {
    recoder: Recoder,
    joining: Joining,
    messages: Vec<Item>,
    memory: usize,
}

impl Gatherer {
    pub fn new(recoder: Recoder, adds_fields: bool) -> Self {
        let joining = if adds_fields { Joining { added_fields, complete, ..Joining::PLAIN } } else { Joining::PLAIN };
        Self { recoder, joining, messages: Vec::new(), memory: 0 }
    }

    pub fn push(&mut self, message: Item) {
        self.memory += message.footprint();
        self.messages.push(message);
    }

    pub fn is_full(&self) -> bool {
        self.messages.len() >= MOST_MESSAGES || self.memory >= MOST_BYTES
    }

    pub async fn finish(&mut self, broker: &str, intake: &mut Intake) {
        if std::mem::take(&mut self.memory) == 0 {
            return;
        }
        let (joining, messages, mut head) = (self.joining, std::mem::take(&mut self.messages), Item::new());
        head.set("mqtt.broker", broker);
        let size = messages.iter().map(Item::len).sum();
        let joined: Joined =
            self.recoder.run(size, move |reader, writer| joining.join(reader, writer, messages, head)).await;
        joined.hand_over(ConsumeMQTT::MESSAGE, ConsumeMQTT::PARSE_FAILURE, intake);
    }
}

fn added_fields() -> Vec<Field> {
    vec![
        Field::new("_topic", Type::String),
        Field::new("_topicSegments", Type::Array(Box::new(Type::String))),
        Field::new("_qos", Type::Int),
        Field::new("_isDuplicate", Type::Boolean),
        Field::new("_isRetained", Type::Boolean),
    ]
}

fn complete(record: &mut Record, message: &Item) -> Result<()> {
    let get = |name| message.stored_attributes().get(name).unwrap_or_default();
    let topic = get("mqtt.topic");
    record.set("_topic", topic)?;
    record.set("_topicSegments", Vec::from_iter(topic.split('/').map(Value::from)))?;
    record.set("_qos", Value::number(get("mqtt.qos")))?;
    record.set("_isDuplicate", get("mqtt.isDuplicate") == "true")?;
    record.set("_isRetained", get("mqtt.isRetained") == "true")
}

/// Makes a message of each record.
pub struct Scatterer {
    pub recoder: Recoder,
    pub contents: Contents,
    /// Whether a record stands alone, rather than as a set of one.
    pub is_lone: bool,
}

impl Scatterer {
    /// All the messages of an item, each after its length as a little-endian `u64`. Writing them before the first is
    /// sent keeps slow work off the connection, and makes a bad record fail the item before any of it is published.
    pub async fn messages(&self, item: &Item) -> Result<Content> {
        let (item, mut out, is_lone) = (item.clone(), self.contents.writer(), self.is_lone);
        let write = self.recoder.run(item.len(), move |reader, writer| {
            let mut message = Item::new();
            reader.open(&item)?.each(|record| {
                let schema = record.schema();
                let mut set = if is_lone { writer.begin_lone(&item, schema) } else { writer.begin(&item, schema) }?;
                set.write(record)?;
                set.finish(&mut message)?;
                out.write_all(&message.len().to_le_bytes())?;
                Ok(out.write_all(&message.read()?)?)
            })?;
            Ok(out.finish()?)
        });
        write.await
    }
}
