//! The one delivery suite that every connector passes.

mod relay;
mod trial;

use weir_rig::free_port;

use self::relay::Relay;
use self::trial::Trial;
use crate::Rig;

type Send<'a> = dyn FnMut(u16, &[String]) -> usize + 'a;

enum Peer<'a> {
    Receiver(Box<dyn FnMut() -> String + 'a>),
    Publisher(Box<dyn FnMut(&str) + 'a>),
    Client(Box<Send<'a>>),
    Device,
}

/// Takes a connector through an outage, cut connections, a silent peer and power cuts.
///
/// `rig` describes the processor, aimed at or listening on the loopback port that it is given.
#[must_use = "call `run`"]
pub struct Delivery<'a> {
    rig: Box<dyn Fn(u16) -> Rig + 'a>,
    peer: Peer<'a>,
    /// The peer's port, or the listener's.
    target: u16,
    relay_port: Option<u16>,
    message: Box<dyn Fn(&str) -> String + 'a>,
    route: &'a str,
    is_acknowledged: bool,
    is_ordered: bool,
}

impl<'a> Delivery<'a> {
    /// `received` returns all that the peer has got so far, in order.
    pub fn sink(peer_port: u16, rig: impl Fn(u16) -> Rig + 'a, received: impl FnMut() -> String + 'a) -> Self {
        Self::new(peer_port, Box::new(rig), Peer::Receiver(Box::new(received)))
    }

    /// `publish` gives the peer a message for the source to fetch.
    pub fn source(peer_port: u16, rig: impl Fn(u16) -> Rig + 'a, publish: impl FnMut(&str) + 'a) -> Self {
        Self::new(peer_port, Box::new(rig), Peer::Publisher(Box::new(publish)))
    }

    /// `send` sends messages to a port, and returns how many of the first were acknowledged, or else written.
    pub fn listener(rig: impl Fn(u16) -> Rig + 'a, send: impl FnMut(u16, &[String]) -> usize + 'a) -> Self {
        Self::new(free_port(), Box::new(rig), Peer::Client(Box::new(send)))
    }

    /// For a source that reads a current value: after each fault, items must come again.
    pub fn poller(peer_port: u16, rig: impl Fn(u16) -> Rig + 'a) -> Self {
        Self::new(peer_port, Box::new(rig), Peer::Device)
    }

    fn new(target: u16, rig: Box<dyn Fn(u16) -> Rig + 'a>, peer: Peer<'a>) -> Self {
        let message = Box::new(str::to_owned);
        Self { rig, peer, target, relay_port: None, message, route: "success", is_acknowledged: true, is_ordered: true }
    }

    /// Makes a message that holds the marker.
    pub fn message(self, message: impl Fn(&str) -> String + 'a) -> Self {
        Self { message: Box::new(message), ..self }
    }

    /// Allows the loss of what is on its way at a fault, and of the last checkpoint interval at a power cut.
    pub fn unacknowledged(self) -> Self {
        Self { is_acknowledged: false, ..self }
    }

    pub fn unordered(self) -> Self {
        Self { is_ordered: false, ..self }
    }

    /// The route of a source's items.
    pub fn route(self, route: &'a str) -> Self {
        Self { route, ..self }
    }

    /// The relay's port, for a peer that must advertise it.
    pub fn through(self, port: u16) -> Self {
        Self { relay_port: Some(port), ..self }
    }

    pub fn run(self) {
        let listens = matches!(self.peer, Peer::Client(_));
        let relay = Relay::start(self.relay_port.unwrap_or_else(free_port), self.target, listens);
        let running = (self.rig)(if listens { self.target } else { relay.port() }).retrying().start();
        Trial::new(self, relay, running).run();
    }
}
