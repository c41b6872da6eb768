use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use weir_api::prelude::*;
use weir_listening::udp::{self, Mailbox, UdpPort};
use weir_listening::{Place, sender_text};

use crate::receiving::{Batching, Inbox, Joining};

/// Receives UDP datagrams.
///
/// UDP has no acknowledgements: a crash can lose the last second, and what is sent while the store is full is lost. A
/// datagram that is too large goes whole to the dead-letter queue, where NiFi cuts it short.
///
/// Tested against rsyslog and socat.
#[derive(Processor)]
#[processor(name = "ListenUDP", input = forbidden, serial)]
#[route(success, "A datagram, or several that were joined.")]
#[writes("udp.sender", "The sender's IP address; in a flow from NiFi, after a slash.")]
#[writes("udp.sender.port", "The port that it sent from.")]
#[writes("udp.port", "The port that received the datagram.")]
#[difference(
    java = "`Max Batch Size` joins datagrams into one FlowFile. Empty datagrams are skipped.",
    cpp = "Datagrams stay apart, and an empty one is a FlowFile too."
)]
#[inert("Max Size of Message Queue", "nothing is dropped from a queue", unless = "10000")]
pub struct ListenUdp {
    #[property(flatten)]
    port: UdpPort,
    #[property(flatten)]
    batching: Batching,
}

struct Server {
    port: UdpPort,
    place: Place,
    joining: Joining,
    dialect: Dialect,
}

impl Build for ListenUdp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let dialect = setup.dialect();
        let (place, joining) = (self.port.place(dialect)?, self.batching.joining(dialect));
        Ok(Task::listener(Server { port: self.port, place, joining, dialect }))
    }
}

impl Listener for Server {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let socket = self.port.bind(&self.place).await?;
        intake.ready();
        let attributes = Attributes::from_iter([("udp.port", socket.local_addr()?.port().to_string())]);
        let inbox = Inbox::new(intake.clone(), &self.joining, ListenUdp::SUCCESS, attributes);
        Ok(udp::serve(socket, Datagrams { server: self, inbox, sender: None, next_port: 0 }, &intake).await?)
    }
}

struct Datagrams<'a> {
    server: &'a Server,
    inbox: Inbox<'a>,
    sender: Option<SocketAddr>,
    next_port: u16,
}

impl Mailbox for Datagrams<'_> {
    fn note_port(&mut self, port: u16) {
        self.next_port = port;
    }

    fn take(&mut self, host: IpAddr, datagram: &[u8]) {
        let sender = SocketAddr::new(host, self.next_port);
        let last = self.sender.replace(sender);
        if last != Some(sender) {
            self.inbox.end_item();
            self.inbox.attributes.set("udp.sender.port", itoa::Buffer::new().format(sender.port()));
        }
        if last.map(|last| last.ip()) != Some(host) {
            self.inbox.attributes.set("udp.sender", &sender_text(host.to_canonical(), self.server.dialect));
        }
        match self.server.port.check_size(datagram) {
            Err(error) => self.inbox.reject(datagram, error),
            Ok(()) if datagram.is_empty() && self.server.dialect != Dialect::Cpp => {}
            Ok(()) => self.inbox.accept(datagram, |_| {}),
        }
    }

    fn end_burst(&mut self) -> Option<Instant> {
        self.flush();
        None
    }

    fn flush(&mut self) {
        self.inbox.commit();
    }
}
