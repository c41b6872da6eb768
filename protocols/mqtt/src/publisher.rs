//! Sends a window of messages and reports the broker's answer to each.

use std::{collections::VecDeque, io::Read, rc::Rc, sync::Arc};

use bytes::{BufMut, BytesMut};
use tokio::time::{Instant, timeout_at};

use crate::{
    Properties,
    client::{Client, Connection},
    error::{Error, Reason, Result},
    frame::{self, Frame},
    options::{Qos, Version},
    packet,
    topic::check_topic,
    transport::Broker,
    trial,
    wire::WRITE_AHEAD,
};

/// The most messages in flight. It is far below the number of packet ids, so no id is used twice at once.
const MOST_IN_FLIGHT: usize = 1024;
/// The windows for a broker that names none. Common brokers take this many; Mosquitto holds 20 of QoS 2.
const QOS_1_WINDOW: usize = 100;
const QOS_2_WINDOW: usize = 10;
const PACKET_IDS: u64 = u16::MAX as u64;
/// Packets up to this size are presumed to fit, until a connection is lost.
const SMALL: usize = 1024;
/// After so many fruitless connections, a message that was alone in flight counts as refused.
const STRIKES: u32 = 3;

/// All of a message but its payload.
pub struct Outgoing<'a> {
    pub topic: &'a str,
    pub qos: Qos,
    pub retain: bool,
    /// Sent under MQTT 5 only. Its strings must have passed [`crate::check_text`].
    pub properties: Option<&'a Properties>,
    /// The length of the payload.
    pub length: u64,
}

/// What became of a message.
#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The broker has it: it sent a PUBACK or PUBCOMP or, for QoS 0, answered a ping that followed the message.
    Delivered,
    /// The message can never be sent as it is.
    Invalid(String),
    /// The broker turned it down for a reason that may pass, or that may hold for every message.
    Refused(String),
}

/// One connection that sends. A message whose outcome has not been reported when it fails must be sent again.
pub struct Publisher {
    client: Rc<Client>,
    connection: Connection,
    flights: VecDeque<Flight>,
    /// The serial number of the first flight. Packet ids follow from serial numbers.
    first_serial: u64,
    /// The largest packet that the broker is known to take. A larger one travels alone, so that if the broker hangs
    /// up, there is one suspect.
    proven: usize,
    outcomes: Vec<Outcome>,
}

struct Flight {
    size: usize,
    awaits: Awaits,
}

#[derive(PartialEq, Eq)]
enum Awaits {
    /// A packet of this type.
    Packet(u8),
    /// A ping that is still to be sent.
    Ping,
    /// The answer to the ping with this number.
    Pong(u64),
    /// Only the outcomes of the messages before it.
    Turn(Outcome),
}

impl Publisher {
    pub async fn connect(client: &Rc<Client>) -> Result<Self> {
        let connection = client.connect().await?;
        let presumed = if client.losses.get() == 0 { SMALL } else { 0 };
        Ok(Self {
            client: Rc::clone(client),
            proven: connection.largest_packet.unwrap_or(presumed),
            connection,
            flights: VecDeque::new(),
            first_serial: 0,
            outcomes: Vec::new(),
        })
    }

    pub fn broker(&self) -> &Broker {
        &self.connection.broker
    }

    /// Sends a message once the window has room.
    pub async fn publish(&mut self, message: &Outgoing<'_>, payload: impl Read) -> Result<()> {
        let mut properties = BytesMut::new();
        let v5 = self.connection.version == Version::V5;
        if let Some(given) = message.properties.filter(|_| v5) {
            // This fails only on a length that is refused below.
            _ = given.write(&mut properties);
        }
        let properties = if v5 && properties.is_empty() { &[0] } else { &properties[..] };
        let head = 2 + message.topic.len() + if message.qos == Qos::AtMostOnce { 0 } else { 2 } + properties.len();
        let length = usize::try_from(message.length).unwrap_or(usize::MAX).saturating_add(head);
        let size = packet::size(length);
        let objection = self.objection(message, size);
        let alone = objection.is_none() && size > self.proven;
        let window = if alone { 1 } else { self.window(message.qos) };
        self.wait(|this| this.flights.len() < window && this.connection.wire.has_room()).await?;
        if let Some(objection) = objection {
            self.flights.push_back(Flight { size, awaits: Awaits::Turn(objection) });
            return Ok(());
        }

        let id = ((self.first_serial + self.flights.len() as u64) % PACKET_IDS + 1) as u16;
        let awaits = match message.qos {
            Qos::AtMostOnce => Awaits::Ping,
            Qos::AtLeastOnce => Awaits::Packet(frame::PUBACK),
            Qos::ExactlyOnce => Awaits::Packet(frame::PUBREC),
        };
        self.flights.push_back(Flight { size, awaits });
        {
            let mut output = self.connection.wire.output();
            let first = frame::PUBLISH | (message.qos as u8) << 1 | u8::from(message.retain);
            packet::put_header(&mut output, first, length);
            packet::put_string(&mut output, message.topic.as_bytes());
            if message.qos != Qos::AtMostOnce {
                output.put_u16(id);
            }
            output.put_slice(properties);
        }
        let sent = self.write_payload(payload, length - head).await;
        if !alone {
            return sent;
        }
        match if sent.is_ok() { self.settle().await } else { sent } {
            Err(error) if error.is_hang_up() && !self.flights.is_empty() => Box::pin(self.judge(size, error)).await,
            outcome => outcome,
        }
    }

    /// Waits for the outcome of every message.
    pub async fn settle(&mut self) -> Result<()> {
        self.wait(|this| this.flights.is_empty()).await
    }

    /// The outcomes since the last call, in the order of their messages. They hold even if the connection has failed since.
    pub fn outcomes(&mut self) -> impl Iterator<Item = Outcome> {
        self.outcomes.drain(..)
    }

    /// Waits until the connection fails. Safe to cancel.
    pub async fn ended(&mut self) -> Error {
        loop {
            match self.take_answers() {
                Ok(()) => self.connection.wire.changed().await,
                Err(error) => return error,
            }
        }
    }

    /// Says goodbye.
    pub async fn close(&self) {
        self.connection.wire.close().await;
    }

    fn objection(&self, message: &Outgoing<'_>, size: usize) -> Option<Outcome> {
        let limit = self.connection.largest_packet.unwrap_or(usize::MAX).min(packet::size(packet::LONGEST));
        Some(if let Err(flaw) = check_topic(message.topic) {
            Outcome::Invalid(format!("the topic {flaw}"))
        } else if size > limit {
            Outcome::Invalid(format!("the message is too large: it needs {size} bytes and the broker takes {limit}"))
        } else if message.qos > self.connection.highest_qos {
            Outcome::Refused(format!("the broker supports no QoS above {}", self.connection.highest_qos as u8))
        } else if message.retain && !self.connection.retains {
            Outcome::Refused("the broker does not support retained messages".to_owned())
        } else {
            return None;
        })
    }

    fn window(&self, qos: Qos) -> usize {
        match (qos, self.connection.receive_maximum) {
            (Qos::AtMostOnce, _) => MOST_IN_FLIGHT,
            (_, Some(named)) => usize::from(named).clamp(1, MOST_IN_FLIGHT),
            (Qos::AtLeastOnce, None) => QOS_1_WINDOW,
            (Qos::ExactlyOnce, None) => QOS_2_WINDOW,
        }
    }

    async fn write_payload(&mut self, mut payload: impl Read, mut left: usize) -> Result<()> {
        self.connection.wire.set_mid_packet(true);
        loop {
            let piece = left.min(WRITE_AHEAD);
            {
                let mut output = self.connection.wire.output();
                let start = output.len();
                output.resize(start + piece, 0);
                payload.read_exact(&mut output[start..]).map_err(|error| {
                    // The packet stays unfinished, or the broker would publish what is not the payload.
                    output.truncate(start);
                    Error::Payload(Arc::new(error))
                })?;
            }
            left -= piece;
            if left == 0 {
                self.connection.wire.set_mid_packet(false);
                return Ok(());
            }
            self.wait(|this| this.connection.wire.has_room()).await?;
        }
    }

    /// Takes in answers until `ready` holds. Gives up on a broker that neither confirms nor reads for too long.
    async fn wait(&mut self, ready: impl Fn(&Self) -> bool) -> Result<()> {
        if ready(self) && !self.flights.is_empty() {
            return Ok(());
        }
        let patience = self.client.options.patience();
        let (mut serial, mut since) = (self.first_serial, Instant::now());
        let failure = loop {
            match self.take_answers() {
                // A connection that ends after its last answer has done this job.
                Err(_) if self.flights.is_empty() && self.first_serial != serial => return Ok(()),
                Err(error) => break error,
                Ok(()) if ready(self) => return Ok(()),
                Ok(()) => self.ping_for_qos_0(),
            }
            if serial != self.first_serial {
                (serial, since) = (self.first_serial, Instant::now());
            }
            let wire = &self.connection.wire;
            let deadline = since.max(wire.drained_at()) + patience;
            if timeout_at(deadline, wire.changed()).await.is_err() {
                break Error::Silent { awaited: "acknowledgement", patience };
            }
        };
        if !self.flights.is_empty() {
            self.client.losses.update(|losses| losses.saturating_add(1));
        }
        Err(failure)
    }

    fn ping_for_qos_0(&mut self) {
        let wire = &self.connection.wire;
        if !wire.is_mid_packet() {
            let mut ping = None;
            for flight in self.flights.iter_mut().filter(|flight| flight.awaits == Awaits::Ping) {
                flight.awaits = Awaits::Pong(*ping.get_or_insert_with(|| wire.ping()));
            }
        }
    }

    fn take_answers(&mut self) -> Result<()> {
        let read = (|| {
            while let Some(frame) = self.connection.wire.next_frame()? {
                self.take_answer(&frame)?;
            }
            Ok(())
        })();
        let pongs = self.connection.wire.pongs();
        let landed = |flight: &mut Flight| match flight.awaits {
            Awaits::Pong(ping) => ping <= pongs,
            _ => matches!(flight.awaits, Awaits::Turn(_)),
        };
        while let Some(flight) = self.flights.pop_front_if(landed) {
            let outcome = if let Awaits::Turn(outcome) = flight.awaits { outcome } else { Outcome::Delivered };
            if outcome == Outcome::Delivered {
                self.proven = self.proven.max(flight.size);
                self.client.losses.set(0);
            }
            self.outcomes.push(outcome);
            self.first_serial += 1;
        }
        read
    }

    fn take_answer(&mut self, frame: &Frame) -> Result<()> {
        if !matches!(frame.first, frame::PUBACK | frame::PUBREC | frame::PUBCOMP) {
            return Err(frame.unexpected());
        }
        let (id, reason) = frame.acknowledgement()?;
        let index = ((u64::from(id) + 2 * PACKET_IDS - 1 - self.first_serial % PACKET_IDS) % PACKET_IDS) as usize;
        // An answer that no message awaits is a repeat, and is credited to none.
        let awaiting = |flight: &&mut Flight| id != 0 && flight.awaits == Awaits::Packet(frame.first);
        let Some(flight) = self.flights.get_mut(index).filter(awaiting) else { return Ok(()) };
        if reason.is_failure() {
            let text = format!("the broker refused the message: {reason}");
            let lasting = matches!(reason, Reason::TOPIC_INVALID | Reason::TOO_LARGE | Reason::PAYLOAD_INVALID);
            flight.awaits = Awaits::Turn(if lasting { Outcome::Invalid(text) } else { Outcome::Refused(text) });
        } else if frame.first == frame::PUBREC {
            flight.awaits = Awaits::Packet(frame::PUBCOMP);
            packet::put_acknowledgement(&mut self.connection.wire.after_packet(), frame::PUBREL, id);
        } else {
            flight.awaits = Awaits::Turn(Outcome::Delivered);
        }
        Ok(())
    }

    /// The broker hung up with one message in flight. If that message was too large, carries on without it.
    async fn judge(&mut self, size: usize, error: Error) -> Result<()> {
        let (options, broker) = (&self.client.options, &self.connection.broker);
        let too_large = match error {
            Error::Disconnected(Reason::TOO_LARGE) => Ok(true),
            _ => trial::is_too_large(options, broker, size).await,
        };
        match too_large {
            Ok(true) => {
                let reason = format!("the message is too large: the broker hangs up on a packet of {size} bytes");
                self.outcomes.push(Outcome::Invalid(reason));
                self.connection = Connection::open(options, broker).await?;
                self.connection.largest_packet.get_or_insert(size - 1);
                self.flights.clear();
                return Ok(());
            }
            Ok(false) if self.client.losses.get() >= STRIKES => {
                self.outcomes.push(Outcome::Refused(format!("each time it was sent this message, {error}")));
            }
            _ => {}
        }
        Err(error)
    }
}
