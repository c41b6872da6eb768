//! Reads a PUBLISH in place.

use std::collections::HashMap;

use crate::{
    Properties,
    error::{Error, Result},
    frame::{Fields, Frame},
    options::{Options, Qos, Version},
};

/// The most memory that a broker's topic aliases may take.
const ALIAS_BYTES: usize = 4 << 20;

/// The most that is kept of a payload above the limit.
const SAMPLE: usize = 32 * 1024;

/// A message from the broker.
pub struct Message<'a> {
    /// Empty if it could not be read.
    pub topic: &'a str,
    /// Only its beginning if the message is too large.
    pub payload: &'a [u8],
    pub qos: Qos,
    pub duplicate: bool,
    pub retained: bool,
    /// MQTT 5 only.
    pub properties: Option<&'a Properties>,
    /// Why the message is unusable. It is acknowledged like any other, or the broker would send it for ever.
    pub flaw: Option<String>,
}

/// The QoS and packet id of a PUBLISH, its topic, and what follows them.
pub fn head(frame: &Frame) -> Result<(Qos, u16, &[u8], Fields<'_>)> {
    let qos = Qos::from_level(frame.first >> 1 & 3).ok_or(Error::Protocol("a message has QoS 3"))?;
    let mut fields = Fields(&frame.body);
    let topic = fields.string()?;
    let id = if qos == Qos::AtMostOnce { 0 } else { fields.number()? };
    Ok((qos, id, topic, fields))
}

pub fn is_duplicate(frame: &Frame) -> bool {
    frame.first & 8 != 0
}

/// Turns the PUBLISH packets of one connection into messages.
pub struct Reader {
    version: Version,
    largest_payload: usize,
    most_aliases: u16,
    aliases: HashMap<u16, Vec<u8>>,
    alias_bytes: usize,
    properties: Option<Properties>,
}

impl Reader {
    pub fn new(options: &Options, version: Version) -> Self {
        Self {
            version,
            largest_payload: options.largest_payload,
            most_aliases: options.topic_aliases,
            aliases: HashMap::new(),
            alias_bytes: 0,
            properties: None,
        }
    }

    pub fn read<'a>(&'a mut self, frame: &'a Frame) -> Result<Message<'a>> {
        let (qos, _, mut topic, mut fields) = head(frame)?;
        let mut flaw = None;
        if self.version == Version::V5 {
            self.properties = match fields.properties() {
                Ok([0]) => Some(None),
                Ok(bytes) => Properties::read(&mut bytes.to_vec().into()).ok(),
                Err(_) => None,
            }
            .unwrap_or_else(|| {
                flaw = Some("the message's properties are malformed or too long".to_owned());
                None
            });
            if let Some(alias) = self.properties.as_ref().and_then(|properties| properties.topic_alias) {
                self.define(alias, topic)?;
                topic = self.aliases.get(&alias).map_or(&[], Vec::as_slice);
            }
        }
        let topic = str::from_utf8(topic).unwrap_or_default();
        if topic.is_empty() {
            flaw = Some("the message's topic is missing or is not UTF-8".to_owned());
        }
        let (size, limit) = (fields.0.len() + frame.skipped, self.largest_payload);
        let mut payload = fields.0;
        if size > limit || frame.skipped > 0 {
            payload = &payload[..payload.len().min(limit).min(SAMPLE)];
            let kept = payload.len();
            flaw = Some(format!("the message has {size} bytes and the limit is {limit}; its first {kept} are kept"));
        }
        let (duplicate, retained) = (is_duplicate(frame), frame.first & 1 != 0);
        Ok(Message { topic, payload, qos, duplicate, retained, properties: self.properties.as_ref(), flaw })
    }

    /// A message with both a topic and an alias defines the alias.
    fn define(&mut self, alias: u16, topic: &[u8]) -> Result<()> {
        if !topic.is_empty() {
            let replaced = self.aliases.insert(alias, topic.to_vec());
            self.alias_bytes = self.alias_bytes + topic.len() - replaced.map_or(0, |topic| topic.len());
        }
        if alias > self.most_aliases || self.alias_bytes > ALIAS_BYTES {
            return Err(Error::Protocol("it uses more topic aliases than were allowed"));
        }
        Ok(())
    }
}
