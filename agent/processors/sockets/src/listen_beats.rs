use weir_api::prelude::*;
use weir_listening::sender_text;
use weir_listening::tcp::Conversation;

use crate::receiving::lumberjack::{Lumberjack, Names};
use crate::receiving::{Batching, Caller, Inbox, Joining, Protocol, TcpPort};

/// Receives events from Filebeat and the other Beats, through their Logstash output. Each event's JSON is an item.
///
/// A window of events is acknowledged only once all of it is safe. While the store is full, a sender waits or times out
/// and sends its window again. An event may have 16 MB; a larger or damaged one ends its connection. Version 1 of the
/// protocol is understood too, as by ListenLumberjack.
///
/// Tested against pylogbeat.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "An event, or several that were joined.")]
#[writes("beats.sender", "The sender's IP address.")]
#[writes("beats.port", "The port that took the connection.")]
#[writes("beats.sequencenumber", "The event's number, unless events are joined.")]
#[writes("mime.type", "`application/json`.")]
#[inert("Max Size of Message Queue", "senders are slowed, and nothing is dropped from a queue", unless = "10000")]
#[inert(
    "Worker Threads",
    "connections need no threads",
    alias = "Max Number of TCP Connections",
    alias = "Max Number of Worker Threads",
    unless = "2"
)]
#[inert("Receive Buffer Size", "a message may have 16 MB", unless = "65507 B")]
pub struct ListenBeats {
    #[property(flatten)]
    port: TcpPort,
    #[property(flatten)]
    batching: Batching,
}

/// Receives lines from logstash-forwarder and other senders of version 1 of the Lumberjack protocol.
///
/// An event's field `line` is the content. Acknowledgements and limits are those of ListenBeats, and an event may have
/// 1000 fields. Unlike NiFi, it also works without TLS, and takes the JSON events of version 2.
///
/// Version 1 is tested against a sender written from the protocol's description, and version 2 against pylogbeat.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "A line, or several that were joined.")]
#[writes("lumberjack.sender", "The sender's IP address; in a flow from NiFi, after a slash.")]
#[writes("lumberjack.port", "The port that took the connection.")]
#[writes("lumberjack.sequencenumber", "The event's number, unless events are joined.")]
#[writes("lumberjack.fields.*", "Each other field of the event, unless events are joined.")]
#[writes("mime.type", "`text/plain`.")]
#[inert("Max Size of Message Queue", "senders are slowed, and nothing is dropped from a queue", unless = "10000")]
#[inert("Worker Threads", "connections need no threads", alias = "Max Number of TCP Connections", unless = "2")]
#[inert("Receive Buffer Size", "a message may have 16 MB", unless = "65507 B")]
pub struct ListenLumberjack {
    #[property(flatten)]
    port: TcpPort,
    #[property(flatten)]
    batching: Batching,
}

static BEATS: Names =
    Names { sender: "beats.sender", port: "beats.port", sequence: "beats.sequencenumber", field: "beats.fields." };
static LUMBERJACK: Names = Names {
    sender: "lumberjack.sender",
    port: "lumberjack.port",
    sequence: "lumberjack.sequencenumber",
    field: "lumberjack.fields.",
};

struct Server {
    joining: Joining,
    names: &'static Names,
    media_type: &'static str,
    success: Route,
    /// Whose way of writing the sender's address applies.
    spelling: Dialect,
}

impl Build for ListenBeats {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (joining, spelling) = (self.batching.joining(setup.dialect()), Dialect::Native);
        let server =
            Server { joining, names: &BEATS, media_type: "application/json", success: Self::SUCCESS, spelling };
        self.port.serving(Box::new(server), setup.dialect())
    }
}

impl Build for ListenLumberjack {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (joining, spelling) = (self.batching.joining(setup.dialect()), setup.dialect());
        let server = Server { joining, names: &LUMBERJACK, media_type: "text/plain", success: Self::SUCCESS, spelling };
        self.port.serving(Box::new(server), setup.dialect())
    }
}

impl Protocol for Server {
    fn open(&self, caller: Caller<'_>) -> Box<dyn Conversation + '_> {
        let sender = sender_text(caller.sender.ip(), self.spelling);
        let attributes =
            [(self.names.sender, &*sender), (self.names.port, caller.port), ("mime.type", self.media_type)];
        let inbox = Inbox::new(caller.intake, &self.joining, self.success, Attributes::from_iter(attributes));
        Box::new(Lumberjack::new(inbox, self.names))
    }
}
