//! PublishMQTT's declaration.

use memchr::memmem::Finder;
use weir_api::prelude::*;
use weir_mqtt::{Client, check_text, check_topic};
use weir_record::OptionalRecordIo;

use crate::{
    connection::{Connection, Level, checked, given, seconds},
    producer::Producer,
    records::{Scatterer, recoder},
};

/// Publishes the content of each item as an MQTT message.
///
/// Many messages are in flight at once: as many as an MQTT 5 broker allows, up to 1,024, and otherwise 100 at QoS 1
/// and 10 at QoS 2. An item is delivered only when the broker has confirmed it; at QoS 0 that is its answer to a ping
/// after the message. Each connection starts a clean session and sends again whatever was not confirmed, so a broken
/// connection can repeat a message at any QoS. Large content is streamed.
///
/// With a Record Reader, each record is a message. If any cannot be read or written, none is published.
///
/// A message that is too large for the broker fails alone. An MQTT 3 broker can only hang up on one, so the size is
/// then tried with packets that change nothing, and an outage is never blamed on an item. Such a broker also confirms
/// messages that it discards (Mosquitto does for its access rules and `message_size_limit`): only MQTT 5 tells.
///
/// Tested against Mosquitto 2.0.
#[derive(Processor)]
#[processor(serial)]
#[route(success, "The broker has confirmed the item.", role = done)]
#[route(failure, "The item cannot be published: it is too large, or its topic, its QoS or a record is not valid.")]
#[writes(
    "<processor id>.mqtt.publish.failed.index",
    "On failure with a Message Demarcator or records: how many messages went \
    before the first that failed. When the item comes back, these are left out."
)]
#[difference(java = "Message Demarcator is a regular expression.", cpp = "There is no Message Demarcator.")]
#[difference(
    java = "A record in JSON is a bare object.",
    cpp = "It is an array of one, unless the writer makes lines."
)]
#[inert("Session State", "what was not confirmed is sent again from the queue, so the session is always clean")]
#[inert("Session Expiry Interval", "the session is always clean")]
pub struct PublishMQTT {
    #[property(flatten)]
    connection: Connection,
    /// The topic to publish to.
    #[property]
    topic: Expr,
    /// The QoS of the message.
    #[property(name = "Quality of Service", alias = "Quality of Service(QoS)", alias = "QoS")]
    #[property(default = "1", cpp_default = "0")]
    qos: Expr<Level>,
    /// Whether the broker keeps the message for later subscribers.
    #[property(alias = "Retain", default = "false")]
    retain_message: Expr<bool>,
    /// Cuts the content at this text and publishes each piece. It is not a regular expression, but in a flow from NiFi
    /// `\n`, `\r`, `\t` and escaped punctuation keep their meaning.
    #[property(only = java, expand)]
    message_demarcator: Option<String>,
    #[property(flatten)]
    records: OptionalRecordIo,
    /// How long the broker may keep the message for subscribers. MQTT 5 only.
    #[property(only = cpp)]
    message_expiry_interval: Option<Duration>,
    /// The message's content type. MQTT 5 only.
    #[property(only = cpp)]
    content_type: Option<Expr>,
    /// Whether every attribute is sent as a user property. MQTT 5 only.
    #[property(only = native, default = "false", cpp_default = "true")]
    attributes_as_user_properties: bool,
}

impl Build for PublishMQTT {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let v5_only = ["Message Expiry Interval", "Content Type", "Attributes As User Properties"];
        let options = self.connection.options(setup, &v5_only)?;
        if let Some(topic) = self.topic.constant() {
            checked("Topic", topic, check_topic)?;
        }
        if let Some(content_type) = self.content_type.as_ref().and_then(Expr::constant) {
            checked("Content Type", content_type, check_text)?;
        }
        let demarcator = match given(&self.message_demarcator) {
            Some(pattern) if setup.dialect() == Dialect::Java => Some(literal(pattern).or_blame("Message Demarcator")?),
            text => text.map(str::to_owned),
        };
        let expiry = self.message_expiry_interval.map(|time| seconds("Message Expiry Interval", time)).transpose()?;
        let recoder = recoder(&self.records, demarcator.is_some(), setup)?;
        let is_lone = setup.dialect() != Dialect::Cpp;
        let v5 = self.connection.is_v5();
        Ok(Task::sink(Producer {
            client: Client::new(options),
            name: setup.name().to_owned(),
            topic: self.topic,
            qos: self.qos,
            retain: self.retain_message,
            demarcator: demarcator.map(|text| Finder::new(&text).into_owned()),
            records: recoder.map(|recoder| Scatterer { recoder, contents: setup.contents(), is_lone }),
            expiry,
            content_type: self.content_type.filter(|_| v5),
            user_properties: self.attributes_as_user_properties && v5,
            index_attribute: format!("{}.mqtt.publish.failed.index", setup.id()),
            resume: None,
        }))
    }
}

/// The one text that a regular expression matches. A lone special character can only have been meant literally.
fn literal(pattern: &str) -> Result<String, &'static str> {
    const REFUSAL: &str = "a regular expression is not supported here: give the text that stands between messages";
    if pattern.len() == 1 {
        return Ok(pattern.to_owned());
    }
    let mut characters = pattern.chars();
    let next = || {
        Some(match characters.next()? {
            '\\' => match characters.next() {
                Some('n') => Ok('\n'),
                Some('r') => Ok('\r'),
                Some('t') => Ok('\t'),
                escaped => escaped.filter(char::is_ascii_punctuation).ok_or(REFUSAL),
            },
            '[' | '(' | '{' | '*' | '+' | '?' | '|' | '.' | '^' | '$' => Err(REFUSAL),
            plain => Ok(plain),
        })
    };
    std::iter::from_fn(next).collect()
}
