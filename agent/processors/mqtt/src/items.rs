//! Turns the messages that ConsumeMQTT receives into items.

use weir_api::{Attributes, LARGE_CONTENT, prelude::*};
use weir_mqtt::{Message, Qos};

use crate::{ConsumeMQTT, records::Gatherer};

/// Levels of a topic past this many get no attribute.
const MOST_SEGMENTS: usize = 256;
/// An item of joined messages is complete with this many, as in NiFi, or with this many bytes.
const MOST_JOINED: usize = 10_000;
const MOST_JOINED_BYTES: usize = 256 * 1024;

pub struct Items {
    broker: String,
    demarcator: Option<String>,
    content_type_attribute: Option<String>,
    user_properties: bool,
    records: Option<Gatherer>,
    /// `mqtt.topic.segment.N`, for each N seen so far.
    segment_names: Vec<String>,
    /// The attributes of the last message, and the topic, QoS and flags that they were made from.
    description: Attributes,
    described: (String, Option<(Qos, bool, bool)>),
    /// The payloads that are being joined, and how many they are.
    joined: Vec<u8>,
    joined_count: usize,
}

/// An item whose content is too large for memory, and has yet to be written.
pub struct Unwritten {
    pub item: Item,
    pub length: usize,
    pub flaw: Option<String>,
}

impl Items {
    pub fn new(
        broker: &str,
        demarcator: Option<String>,
        content_type_attribute: Option<String>,
        user_properties: bool,
        records: Option<Gatherer>,
    ) -> Self {
        let (segment_names, description, described, joined, joined_count) = Default::default();
        let broker = broker.to_owned();
        Self {
            broker,
            demarcator,
            content_type_attribute,
            user_properties,
            records,
            segment_names,
            description,
            described,
            joined,
            joined_count,
        }
    }

    /// Pushes a message, unless it is large.
    pub fn push(&mut self, message: Message<'_>, intake: &mut Intake) -> Option<Unwritten> {
        let length = message.payload.len();
        if let Some(demarcator) = &self.demarcator
            && message.flaw.is_none()
            && length < MOST_JOINED_BYTES
        {
            if self.joined_count > 0 {
                self.joined.extend_from_slice(demarcator.as_bytes());
            }
            self.joined.extend_from_slice(message.payload);
            self.joined_count += 1;
            if self.joined_count >= MOST_JOINED || self.joined.len() >= MOST_JOINED_BYTES {
                self.finish_joined(intake);
            }
            return None;
        }
        self.finish_joined(intake);
        let mut item = if length > LARGE_CONTENT { Item::new() } else { Item::from_bytes(message.payload) };
        self.describe(&mut item, &message);
        if length > LARGE_CONTENT {
            return Some(Unwritten { item, length, flaw: message.flaw });
        }
        self.accept(item, message.flaw, intake);
        None
    }

    pub fn accept(&mut self, item: Item, flaw: Option<String>, intake: &mut Intake) {
        match (flaw, &mut self.records) {
            (Some(flaw), _) => intake.reject(item, Error::invalid(flaw)),
            (None, Some(records)) => records.push(item),
            (None, None) => intake.push(item, ConsumeMQTT::MESSAGE),
        }
    }

    pub fn is_full(&self) -> bool {
        self.records.as_ref().is_some_and(Gatherer::is_full)
    }

    /// Pushes all that waits to be joined.
    pub async fn finish_batch(&mut self, intake: &mut Intake) {
        self.finish_joined(intake);
        if let Some(records) = &mut self.records {
            records.finish(&self.broker, intake).await;
        }
    }

    fn finish_joined(&mut self, intake: &mut Intake) {
        if std::mem::take(&mut self.joined_count) > 0 {
            let mut item = Item::from_content(std::mem::take(&mut self.joined));
            item.set("mqtt.broker", &self.broker);
            self.accept(item, None, intake);
        }
    }

    fn describe(&mut self, item: &mut Item, message: &Message<'_>) {
        // The sender's names come first, so that they cannot replace ours.
        if let Some(properties) = message.properties {
            if self.user_properties {
                properties.user_properties.iter().for_each(|(name, value)| item.set(name, value));
            }
            if let (Some(name), Some(value)) = (&self.content_type_attribute, &properties.content_type) {
                item.set(name, value);
            }
        }
        let flags = Some((message.qos, message.duplicate, message.retained));
        if self.described.0 != message.topic || self.described.1 != flags {
            message.topic.clone_into(&mut self.described.0);
            self.described.1 = flags;
            self.renew_description(message);
        }
        item.set_all(&self.description);
    }

    fn renew_description(&mut self, message: &Message<'_>) {
        let (attributes, truth) = (&mut self.description, |flag| if flag { "true" } else { "false" });
        attributes.clear();
        attributes.set("mqtt.broker", &self.broker);
        attributes.set("mqtt.topic", message.topic);
        attributes.set("mqtt.qos", ["0", "1", "2"][message.qos as usize]);
        attributes.set("mqtt.isDuplicate", truth(message.duplicate));
        attributes.set("mqtt.isRetained", truth(message.retained));
        for (index, segment) in message.topic.split('/').take(MOST_SEGMENTS).enumerate() {
            if index == self.segment_names.len() {
                self.segment_names.push(format!("mqtt.topic.segment.{index}"));
            }
            attributes.set(&self.segment_names[index], segment);
        }
    }
}
