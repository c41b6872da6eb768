//! One connection that both sends and receives, for protocols on top of MQTT that tie meaning to a connection.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::BufMut;
use tokio::time::{Instant, timeout_at};

use crate::{
    client::Connection,
    error::{Error, Reason, Result},
    frame::{self, Frame},
    message::{self, Reader},
    options::{Options, Qos, Version},
    packet,
    transport::Broker,
};

/// Of more messages than this that wait to be taken, the oldest are dropped.
const INBOX: usize = 16;

/// Publishes at QoS 0, and acknowledges what it receives at once.
pub struct Talker {
    connection: Connection,
    reader: Reader,
    patience: Duration,
    inbox: VecDeque<(String, Vec<u8>)>,
    subscriptions_due: u16,
}

impl Talker {
    pub async fn connect(options: &Options, broker: &Broker) -> Result<Self> {
        let connection = Connection::open(options, broker).await?;
        let reader = Reader::new(options, connection.version);
        Ok(Self { connection, reader, patience: options.patience(), inbox: VecDeque::new(), subscriptions_due: 0 })
    }

    /// At QoS 1. The next [`Self::confirm`] waits for the answer.
    pub fn subscribe(&mut self, filter: &str) {
        let Connection { wire, version, .. } = &self.connection;
        self.subscriptions_due += 1;
        packet::put_subscribe(&mut wire.output(), *version, self.subscriptions_due, filter, Qos::AtLeastOnce);
    }

    /// Only buffers the message. The topic must have passed [`crate::check_topic`].
    pub fn publish(&self, topic: &str, payload: &[u8]) {
        let no_properties: &[u8] = if self.connection.version == Version::V5 { &[0] } else { &[] };
        let mut output = self.connection.wire.output();
        packet::put_header(&mut output, frame::PUBLISH, 2 + topic.len() + no_properties.len() + payload.len());
        packet::put_string(&mut output, topic.as_bytes());
        output.put_slice(no_properties);
        output.put_slice(payload);
    }

    /// Waits until the broker has read all that was sent. It reads in order, so its answer to a ping proves that.
    pub async fn confirm(&mut self) -> Result<()> {
        let (pongs, start) = (self.connection.wire.ping(), Instant::now());
        loop {
            self.receive()?;
            let (wire, patience) = (&self.connection.wire, self.patience);
            if wire.pongs() >= pongs && self.subscriptions_due == 0 {
                return Ok(());
            }
            let late = |_| Error::Silent { awaited: "confirmation", patience };
            timeout_at(start.max(wire.drained_at()) + patience, wire.changed()).await.map_err(late)?;
        }
    }

    /// The topic and payload of the next message that has arrived.
    pub fn next_message(&mut self) -> Result<Option<(String, Vec<u8>)>> {
        self.receive().map(|()| self.inbox.pop_front())
    }

    /// Waits until [`Self::next_message`] may have something. Safe to cancel.
    pub async fn changed(&self) {
        self.connection.wire.changed().await;
    }

    /// Sends what is buffered, and withdraws the last will.
    pub async fn close(&self) {
        self.connection.wire.close().await;
    }

    fn receive(&mut self) -> Result<()> {
        while let Some(frame) = self.connection.wire.next_frame()? {
            match frame.first & 0xF0 {
                frame::PUBLISH => self.keep(&frame)?,
                frame::SUBACK => match Reason(frame.body.last().copied().unwrap_or(0x80)) {
                    reason if reason.is_failure() => return Err(Error::Refused { what: "subscription", reason }),
                    _ => self.subscriptions_due = self.subscriptions_due.saturating_sub(1),
                },
                _ => return Err(frame.unexpected()),
            }
        }
        Ok(())
    }

    fn keep(&mut self, frame: &Frame) -> Result<()> {
        if let (Qos::AtLeastOnce, id, ..) = message::head(frame)? {
            packet::put_acknowledgement(&mut self.connection.wire.output(), frame::PUBACK, id);
        }
        let message = self.reader.read(frame)?;
        if message.flaw.is_none() {
            self.inbox.push_back((message.topic.to_owned(), message.payload.to_vec()));
            self.inbox.drain(..self.inbox.len().saturating_sub(INBOX));
        }
        Ok(())
    }
}
