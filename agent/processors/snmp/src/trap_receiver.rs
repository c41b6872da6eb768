//! Admits traps and informs, and makes their items and acknowledgements.

use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::time::Instant;

use tokio::sync::mpsc;
use weir_api::prelude::*;
use weir_listening::udp::Mailbox;

use crate::ListenTrapSnmp;
use crate::message::{
    Engine, Header, Message, NOT_IN_TIME_WINDOW, Scoped, Sealed, UNKNOWN_ENGINE, fault_counter, with_community,
};
use crate::pdu::{INFORM, Pdu, REPORT, RESPONSE, TRAP, V1_TRAP};
use crate::usm::{Level, User};
use crate::value::{COUNTER, Value};

const TIME_WINDOW: u64 = 150;

pub(crate) enum Admission {
    /// `None` admits any.
    Community(Option<Secret>),
    Users(Vec<User>, Option<Level>),
}

/// A message to send once a commit is safe.
pub(crate) type Acknowledgement = (Receipt, SocketAddr, Vec<u8>);

pub(crate) struct Receiver<'a> {
    admission: &'a Admission,
    engine: Engine,
    started: Instant,
    sender_port: u16,
    intake: Intake,
    socket: &'a UdpSocket,
    waiting: mpsc::Sender<Acknowledgement>,
}

impl<'a> Receiver<'a> {
    pub fn new(
        admission: &'a Admission,
        engine_id: &[u8],
        boots: i64,
        intake: Intake,
        socket: &'a UdpSocket,
        waiting: mpsc::Sender<Acknowledgement>,
    ) -> Self {
        let engine = Engine { id: engine_id.into(), boots, time: 0 };
        Self { admission, engine, started: Instant::now(), sender_port: 0, intake, socket, waiting }
    }

    fn admit(&mut self, sender: SocketAddr, datagram: &[u8]) -> Result<(), &'static str> {
        match (Message::decode(datagram).ok_or("it is not SNMP")?, self.admission) {
            (Message::Community { version, community, pdu }, Admission::Community(wanted)) => {
                if wanted.as_ref().is_some_and(|wanted| wanted.expose().as_bytes() != community) {
                    return Err("the community differs");
                }
                self.accept(sender, pdu, |answer| Some(with_community(version, community, &answer)))
            }
            (Message::Secured(sealed), Admission::Users(users, least)) => {
                self.admit_user(sender, &sealed, users, *least)
            }
            _ => Err("the version differs"),
        }
    }

    fn admit_user(
        &mut self,
        sender: SocketAddr,
        sealed: &Sealed,
        users: &[User],
        least: Option<Level>,
    ) -> Result<(), &'static str> {
        let header = &sealed.header;
        self.engine.time = self.started.elapsed().as_secs().cast_signed();
        let is_for_us = header.engine.id == self.engine.id;
        if header.is_reportable && !is_for_us {
            return self.report(sender, sealed, UNKNOWN_ENGINE, None);
        }
        let user = users.iter().find(|user| user.name == header.user).ok_or("the user is not known")?;
        if header.level < least.unwrap_or(user.level()) {
            return Err("the security level is too low");
        }
        let Scoped { context_engine, context, pdu } = sealed.open(user)?;
        let is_timely =
            header.engine.boots == self.engine.boots && header.engine.time.abs_diff(self.engine.time) <= TIME_WINDOW;
        if is_for_us && header.level >= Level::Signed && !is_timely {
            return self.report(sender, sealed, NOT_IN_TIME_WINDOW, Some(user));
        }
        let reply = Header { is_reportable: false, engine: self.engine.clone(), ..header.clone() };
        self.accept(sender, pdu, |pdu| reply.seal(Some(user), &Scoped { context_engine, context, pdu }))
    }

    /// Tells the sender our id and clock; signed, if there is a user.
    fn report(&self, sender: SocketAddr, sealed: &Sealed, fault: u32, user: Option<&User>) -> Result<(), &'static str> {
        let level = if user.is_some() { Level::Signed } else { Level::Open };
        let reply = Header { level, is_reportable: false, engine: self.engine.clone(), ..sealed.header.clone() };
        let pdu = Pdu::new(REPORT, vec![(fault_counter(fault), Value { tag: COUNTER, bytes: vec![1] })]);
        let pdu = Pdu { id: sealed.plain_request_id().unwrap_or_default(), ..pdu };
        let message = reply.seal(user, &Scoped::new(&self.engine, pdu));
        message.and_then(|message| self.socket.send_to(&message, sender).ok()).map(drop).ok_or("it cannot be answered")
    }

    fn accept(
        &mut self,
        sender: SocketAddr,
        pdu: Pdu,
        wrap: impl FnOnce(Pdu) -> Option<Vec<u8>>,
    ) -> Result<(), &'static str> {
        let place = match pdu.kind {
            V1_TRAP | TRAP => None,
            INFORM => Some(self.waiting.try_reserve().map_err(|_| "too many informs wait for the disk")?),
            _ => return Err("it is neither a trap nor an inform"),
        };
        let mut item = Item::new();
        pdu.describe(&mut item);
        item.set("snmp$peerAddress", format!("{}/{}", sender.ip().to_canonical(), sender.port()));
        match pdu.check_status() {
            Ok(()) => self.intake.push(item, ListenTrapSnmp::SUCCESS),
            Err(error) => self.intake.reject(item, Error::invalid(error)),
        }
        if let Some(place) = place {
            let message = wrap(Pdu { kind: RESPONSE, status: 0, index: 0, ..pdu }).ok_or("it cannot be answered")?;
            place.send((self.intake.commit(), sender, message));
        }
        Ok(())
    }
}

impl Mailbox for Receiver<'_> {
    fn note_port(&mut self, port: u16) {
        self.sender_port = port;
    }

    fn take(&mut self, sender: IpAddr, datagram: &[u8]) {
        let sender = SocketAddr::new(sender, self.sender_port);
        if let Err(reason) = self.admit(sender, datagram) {
            self.intake.report(format_args!("dropped a message from {}: {reason}", sender.ip().to_canonical()));
        }
    }

    fn end_burst(&mut self) -> Option<Instant> {
        self.flush();
        None
    }

    fn flush(&mut self) {
        if !self.intake.is_empty() {
            self.intake.commit();
        }
    }
}
