//! ConsumeMQTT's declaration.

use std::num::{NonZeroU16, NonZeroUsize};

use weir_api::prelude::*;
use weir_mqtt::{Client, check_filter};
use weir_record::OptionalRecordIo;

use crate::{
    connection::{Connection, Level, checked, given, seconds},
    consumer::Consumer,
    items::Items,
    records::{Gatherer, recoder},
};

/// Subscribes to an MQTT topic filter and makes an item of each message.
///
/// A message is acknowledged only once it is delivered or on disk, in the order of arrival. With a persistent session
/// and QoS 1 or 2, which a native flow has unless it says otherwise, the broker keeps what arrives while the agent is
/// away or held back, up to the broker's own limit (in Mosquitto, `max_queued_messages`). After a crash some messages
/// may come twice, also at QoS 2. A larger window at the broker (`max_inflight_messages`) saves CPU time and syncs.
///
/// With a Record Reader, the records of the messages that arrive together make one item. A message is taken whole or fails
/// whole, and one without records is left out.
///
/// When the filter changes, the former one is unsubscribed. What the broker had already queued for it still arrives.
/// Under MQTT 3 the broker sends its retained messages again with each connection.
///
/// Unlike NiFi, it never drops a message because its own queue is full. Tested against Mosquitto 2.0;
/// topic aliases and the fallback to MQTT 3.1 against a scripted broker.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(message, "The messages.", name = "Message", alias = "success")]
#[route(parse_failure, "A message that cannot be read or written as records.", name = "parse.failure", only = java, role = failure)]
#[writes("mqtt.broker", "The value of Broker URI. Joined messages and records get no other `mqtt.*` attribute.")]
#[writes("mqtt.topic", "The message's topic.")]
#[writes("mqtt.topic.segment.N", "Each of the topic's first 256 levels, counted from 0.")]
#[writes("mqtt.qos", "The QoS at which the message arrived.")]
#[writes("mqtt.isDuplicate", "`true` if the broker may have sent the message before.")]
#[writes("mqtt.isRetained", "`true` if the broker had retained the message.")]
#[writes("record.count", "With a Record Reader: the number of records.")]
#[writes("mime.type", "With a Record Reader: the writer's media type.")]
pub struct ConsumeMQTT {
    #[property(flatten)]
    connection: Connection,
    /// The topics to receive. `+` stands for one level and a final `#` for any number.
    #[property(alias = "Topic", expand)]
    topic_filter: String,
    /// Makes it a shared subscription: the broker gives each message to one member of this group.
    #[property(name = "Group ID")]
    group: Option<String>,
    /// The highest QoS at which the broker sends. At 0 it neither waits for the agent nor sends anything again.
    #[property(name = "Quality of Service", alias = "Quality of Service(QoS)", alias = "QoS")]
    #[property(default = "0", native_default = "1")]
    qos: Level,
    /// Whether the broker keeps the subscription and its messages between connections.
    #[property(alias = "Clean Session", default = "Clean Session", native_default = "Resume Session")]
    session_state: SessionState,
    /// Whether each connection discards the session that the broker kept. MQTT 5 only; it overrides Session State.
    #[property(only = cpp, cpp_default = "true")]
    clean_start: Option<bool>,
    /// How long the broker keeps the session after a connection. MQTT 5 only.
    #[property(native_default = "30 days", java_default = "24 hrs", cpp_default = "0 sec")]
    session_expiry_interval: Duration,
    /// The most messages that may wait for their acknowledgement. Further ones stay with the broker.
    #[property(alias = "Queue Max Message", cpp_default = "1000")]
    max_queue_size: Option<NonZeroUsize>,
    /// The most unacknowledged messages that the broker may send. MQTT 5 only.
    #[property(only = cpp, default = "65535")]
    receive_maximum: NonZeroU16,
    /// How many topic aliases the broker may use. MQTT 5 only.
    #[property(only = cpp, default = "0")]
    topic_alias_maximum: u16,
    /// Joins the messages that arrive together into one item, with this text between them.
    #[property(only = java, expand)]
    message_demarcator: Option<String>,
    #[property(flatten)]
    records: OptionalRecordIo,
    /// Whether each record gets the fields `_topic`, `_topicSegments`, `_qos`, `_isDuplicate` and `_isRetained`.
    #[property(name = "Add Attributes as Fields", default = "true")]
    adds_fields: bool,
    /// The attribute that gets a message's content type. MQTT 5 only.
    #[property(only = cpp)]
    attribute_from_content_type: Option<String>,
    /// Whether a message's user properties become attributes. MQTT 5 only.
    #[property(only = native, default = "false", cpp_default = "true")]
    user_properties_as_attributes: bool,
    /// A message is whole in memory while it arrives. Of one with a larger payload only the first 32 KB are kept, in
    /// the dead-letter queue, and the rest is discarded.
    #[property(only = native, default = "16 MB")]
    maximum_message_size: Size,
}

#[derive(Choice, PartialEq)]
enum SessionState {
    /// What is published while the agent is away is lost to it.
    #[choice(name = "Clean Session", alias = "true", alias = "clean")]
    Clean,
    /// The broker queues messages while the agent is away.
    #[choice(name = "Resume Session", alias = "false", alias = "resume")]
    Resume,
}

impl Build for ConsumeMQTT {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        const V5_ONLY: [&str; 6] = [
            // First, so that it can be left out: NiFi writes it into every flow.
            "Session Expiry Interval",
            "Clean Start",
            "Receive Maximum",
            "Topic Alias Maximum",
            "Attribute From Content Type",
            "User Properties As Attributes",
        ];
        let mut options = self.connection.options(setup, &V5_ONLY[usize::from(setup.dialect() == Dialect::Java)..])?;
        let clean_start = self.clean_start.filter(|_| self.connection.is_v5());
        options.clean_start = clean_start.unwrap_or(self.session_state == SessionState::Clean);
        if clean_start.is_some() || !options.clean_start {
            options.session_expiry = seconds("Session Expiry Interval", self.session_expiry_interval)?;
        }
        options.receive_maximum = self.receive_maximum.get();
        options.topic_aliases = self.topic_alias_maximum;
        options.largest_payload = self.maximum_message_size.as_usize();

        if setup.dialect() != Dialect::Native {
            if self.qos == Level::Zero {
                setup.warn("Quality of Service", "at QoS 0, messages are lost while the agent is away or held back");
            }
            if options.clean_start || (self.connection.is_v5() && options.session_expiry == 0) {
                setup.warn("Session State", "without a lasting session, messages are lost while the agent is away");
            }
        }
        let recoder = recoder(&self.records, given(&self.message_demarcator).is_some(), setup)?;
        if recoder.is_none() {
            setup.remove_route(Self::PARSE_FAILURE);
        }
        Ok(Task::listener(Consumer {
            filter: self.filter()?,
            qos: self.qos.into(),
            most_outstanding: self.max_queue_size.map_or(usize::MAX, NonZeroUsize::get),
            has_one_broker: options.brokers.len() == 1,
            client: Client::new(options),
            state: setup.state(),
            contents: setup.contents(),
            items: Items::new(
                &self.connection.uris.text,
                given(&self.message_demarcator).map(str::to_owned),
                given(&self.attribute_from_content_type).map(str::to_owned),
                self.user_properties_as_attributes,
                recoder.map(|recoder| Gatherer::new(recoder, self.adds_fields)),
            ),
        }))
    }
}

impl ConsumeMQTT {
    fn filter(&self) -> Result<String> {
        let filter = checked("Topic Filter", &self.topic_filter, check_filter)?;
        match given(&self.group) {
            None => Ok(filter),
            Some(group) if group.contains(['/', '+', '#']) => {
                Err(Error::property("Group ID", "it cannot hold /, + or #"))
            }
            Some(group) => checked("Group ID", &format!("$share/{group}/{filter}"), check_filter),
        }
    }
}
