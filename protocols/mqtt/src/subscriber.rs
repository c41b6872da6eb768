//! Receives messages, and acknowledges them when the caller says that they are safe.

use std::{
    cell::RefCell,
    collections::VecDeque,
    rc::{Rc, Weak},
};

use bytes::Bytes;
use tokio::time::{Instant, timeout, timeout_at};

use crate::{
    client::{Client, Connection},
    error::{Error, Reason, Result},
    frame::{self, Fields, Frame},
    message::{self, Message, Reader},
    options::{Qos, Version},
    packet,
    transport::Broker,
    window::Window,
    wire::FAREWELL,
};

const SUBSCRIBE_ID: u16 = 1;
const UNSUBSCRIBE_ID: u16 = 2;

/// What to subscribe to.
pub struct Subscription<'a> {
    pub filter: &'a str,
    pub qos: Qos,
    /// Filters that the broker's session may hold from earlier, and that are to stop.
    pub obsolete: &'a [String],
}

/// One connection that receives.
pub struct Subscriber {
    shared: Rc<Shared>,
    reader: Reader,
    /// The packet that the last message points into.
    frame: Frame,
    /// The most messages that may await their acknowledgement.
    most_outstanding: usize,
    /// The packet ids and checksums of the QoS 2 messages since the last mark.
    unmarked: Vec<(u16, u32)>,
    asked_qos: Qos,
    /// The SUBACK and UNSUBACK still to come. A resumed session's messages may come first.
    answers_due: u8,
    answers_due_by: Instant,
    /// Why the broker keeps an obsolete filter.
    objection: Option<Reason>,
}

struct Shared {
    client: Rc<Client>,
    connection: Connection,
    debts: RefCell<Debts>,
}

/// The acknowledgements that we owe, oldest first.
#[derive(Default)]
struct Debts {
    owed: VecDeque<(u8, u16)>,
    /// How many were sent on this connection, and how many were covered by a mark.
    sent: u64,
    marked: u64,
    window: Window,
}

/// A point in the stream of one connection's messages. It means nothing to any other connection, where the same
/// packet ids belong to other messages.
pub struct Mark {
    shared: Weak<Shared>,
    position: u64,
}

impl Mark {
    /// Acknowledges every message up to this point, in arrival order and in one write.
    pub fn acknowledge(self) {
        let Some(shared) = self.shared.upgrade() else { return };
        let mut debts = shared.debts.borrow_mut();
        let count = self.position.saturating_sub(debts.sent) as usize;
        let mut output = shared.connection.wire.output();
        for (kind, id) in debts.owed.drain(..count) {
            packet::put_acknowledgement(&mut output, kind, id);
        }
        debts.sent += count as u64;
        debts.window.acknowledged(count, Instant::now());
    }
}

impl Subscriber {
    /// Connects. Messages of a resumed session begin to arrive at once.
    pub async fn connect(client: &Rc<Client>, most_outstanding: usize) -> Result<Self> {
        let connection = client.connect().await?;
        if !connection.session_present {
            client.unreleased.borrow_mut().clear();
        }
        connection.pacing.allow(true);
        let announced = if connection.version == Version::V5 { client.options.receive_maximum } else { u16::MAX };
        Ok(Self {
            reader: Reader::new(&client.options, connection.version),
            shared: Rc::new(Shared { client: Rc::clone(client), connection, debts: RefCell::default() }),
            frame: Frame::default(),
            most_outstanding: most_outstanding.min(announced.into()),
            unmarked: Vec::new(),
            asked_qos: Qos::AtMostOnce,
            answers_due: 0,
            answers_due_by: Instant::now(),
            objection: None,
        })
    }

    pub fn broker(&self) -> &Broker {
        &self.shared.connection.broker
    }

    /// Sends the request. A refusal comes from [`Self::next_message`].
    pub fn subscribe(&mut self, subscription: &Subscription<'_>) {
        let Connection { wire, version, .. } = &self.shared.connection;
        let mut output = wire.output();
        // The new filter comes first, so that a topic which both match is never without a subscription.
        packet::put_subscribe(&mut output, *version, SUBSCRIBE_ID, subscription.filter, subscription.qos);
        self.answers_due += 1;
        if !subscription.obsolete.is_empty() {
            let length = subscription.obsolete.iter().map(|filter| 2 + filter.len()).sum();
            packet::put_unsubscribe_head(&mut output, *version, UNSUBSCRIBE_ID, length);
            subscription.obsolete.iter().for_each(|filter| packet::put_string(&mut output, filter.as_bytes()));
            self.answers_due += 1;
        }
        self.asked_qos = subscription.qos;
        self.answers_due_by = Instant::now() + self.shared.client.options.patience();
    }

    /// Whether the broker has agreed to the subscription, and has answered about the obsolete filters.
    pub fn is_subscribed(&self) -> bool {
        self.answers_due == 0
    }

    /// Why the broker refused to end an obsolete filter, if it did.
    pub fn objection(&self) -> Option<Reason> {
        self.objection
    }

    /// The next message, if one has arrived and there is room for another unacknowledged one.
    pub fn next_message(&mut self) -> Result<Option<Message<'_>>> {
        self.frame = Frame::default();
        loop {
            if self.is_full() {
                return Ok(None);
            }
            let Some(frame) = self.shared.connection.wire.next_frame()? else { return Ok(None) };
            if frame.first & 0xF0 != frame::PUBLISH {
                self.answer(&frame)?;
            } else if self.owe(&frame)? {
                self.frame = frame;
                return self.reader.read(&self.frame).map(Some);
            } else {
                // Even a repeat may define a topic alias.
                self.reader.read(&frame)?;
            }
        }
    }

    /// Takes the last `length` bytes of the last message: its payload, for a caller that must own it.
    pub fn take_payload(&mut self, length: usize) -> Bytes {
        self.frame.body.split_off(self.frame.body.len() - length).freeze()
    }

    /// Marks the point after the messages taken so far, if any since the last mark wants an acknowledgement.
    /// The caller is bound to keep them from here on: one of QoS 2 is not handed out again after a reconnection.
    pub fn mark(&mut self) -> Option<Mark> {
        self.shared.client.unreleased.borrow_mut().extend(self.unmarked.drain(..));
        let mut debts = self.shared.debts.borrow_mut();
        let position = debts.sent + debts.owed.len() as u64;
        let count = (position - std::mem::replace(&mut debts.marked, position)) as usize;
        let now = Instant::now();
        if count > 0 {
            debts.window.arrived(count, now);
        }
        self.shared.connection.pacing.allow(debts.window.allows_pauses(now));
        (count > 0).then(|| Mark { shared: Rc::downgrade(&self.shared), position })
    }

    /// From when on, should nothing more arrive, the broker can send no more until we acknowledge.
    pub fn stalled_from(&self) -> Option<Instant> {
        if self.is_full() { Some(Instant::now()) } else { self.shared.debts.borrow().window.stalled_from() }
    }

    /// Waits until [`Self::next_message`] may have something. Safe to cancel.
    pub async fn changed(&self) -> Result<()> {
        let wire = &self.shared.connection.wire;
        if self.is_full() {
            return wire.sent().await;
        }
        if self.is_subscribed() {
            wire.changed().await;
            return Ok(());
        }
        let patience = self.shared.client.options.patience();
        let late = |_| Error::Silent { awaited: "answer to the subscription", patience };
        timeout_at(self.answers_due_by, wire.changed()).await.map_err(late)
    }

    /// Whether acknowledgements may still reach the broker.
    pub fn is_open(&self) -> bool {
        !self.shared.connection.wire.has_failed()
    }

    /// Sends the acknowledgements that were given, and says goodbye.
    pub async fn close(mut self) {
        if self.asked_qos == Qos::ExactlyOnce {
            _ = timeout(FAREWELL, self.finish_handshakes()).await;
        }
        self.shared.connection.wire.close().await;
    }

    /// Mosquitto may publish a message again whose QoS 2 handshake was left half done. Every release that is due comes
    /// before the answer to a ping. New messages are passed over, and stay the broker's.
    async fn finish_handshakes(&mut self) -> Result<()> {
        let shared = Rc::clone(&self.shared);
        let wire = &shared.connection.wire;
        let ping = wire.ping();
        loop {
            match wire.next_frame()? {
                Some(frame) if frame.first == frame::PUBREL => self.answer(&frame)?,
                Some(_) => {}
                None if wire.pongs() >= ping => return Ok(()),
                None => wire.changed().await,
            }
        }
    }

    fn is_full(&self) -> bool {
        self.shared.debts.borrow().owed.len() >= self.most_outstanding
    }

    /// Notes the acknowledgement that a message wants, and returns whether the message is new.
    fn owe(&mut self, frame: &Frame) -> Result<bool> {
        let (qos, id, _, rest) = message::head(frame)?;
        if !self.is_subscribed() {
            self.answers_due_by = Instant::now() + self.shared.client.options.patience();
        }
        match qos {
            Qos::AtMostOnce => return Ok(true),
            Qos::AtLeastOnce => self.shared.debts.borrow_mut().owed.push_back((frame::PUBACK, id)),
            Qos::ExactlyOnce => {
                self.shared.debts.borrow_mut().owed.push_back((frame::PUBREC, id));
                // The id alone proves nothing: a broker that restarts from an old snapshot gives it out again.
                let mut payload = rest;
                if self.shared.connection.version == Version::V5 {
                    _ = payload.properties();
                }
                let checksum = crc32fast::hash(payload.0);
                self.unmarked.push((id, checksum));
                let known = self.shared.client.unreleased.borrow().get(&id) == Some(&checksum);
                return Ok(!(known && message::is_duplicate(frame)));
            }
        }
        Ok(true)
    }

    fn answer(&mut self, frame: &Frame) -> Result<()> {
        let Shared { client, connection, .. } = &*self.shared;
        match frame.first {
            frame::PUBREL => {
                let (id, _) = frame.acknowledgement()?;
                client.unreleased.borrow_mut().remove(&id);
                packet::put_acknowledgement(&mut connection.wire.output(), frame::PUBCOMP, id);
                return Ok(());
            }
            frame::SUBACK | frame::UNSUBACK if !self.is_subscribed() => {}
            _ => return Err(frame.unexpected()),
        }
        let mut fields = Fields(&frame.body);
        fields.number()?;
        if connection.version == Version::V5 {
            fields.properties()?;
        }
        let refusal = fields.0.iter().copied().map(Reason).find(|reason| reason.is_failure());
        if frame.first == frame::UNSUBACK {
            self.objection = refusal;
        } else if let Some(reason) = refusal {
            return Err(Error::Refused { what: "subscription", reason });
        } else {
            let granted = fields.take(1)?[0];
            if granted < self.asked_qos as u8 {
                log::warn!("the broker {} grants only QoS {granted}", connection.broker);
            }
        }
        self.answers_due -= 1;
        Ok(())
    }
}
