use weir_api::prelude::*;
use weir_listening::tcp::Conversation;

use crate::receiving::{Batching, Caller, Delimited, Delimiting, Inbox, Joining, Protocol, TcpPort, message_limit};

/// Receives messages that end in a delimiter, over TCP or TLS.
///
/// A sender that is faster than the flow is slowed; at a stop, what the kernel has taken is still read. TCP has no
/// acknowledgements, so a crash can lose the last second. In a native flow the delimiter `\n` covers `\r\n` too.
///
/// Nothing is dropped, unlike in NiFi: the last message before the sender closes needs no delimiter, and one that is cut
/// off, or the pieces of one that is too large, go to the dead-letter queue.
///
/// Tested against rsyslog and socat.
#[derive(Processor)]
#[processor(name = "ListenTCP", input = forbidden, serial)]
#[route(success, "A message, or several that were joined.")]
#[writes("tcp.sender", "The sender's IP address.")]
#[writes("tcp.port", "The port that took the connection.")]
#[writes("client.certificate.subject.dn", "The subject of the client's certificate, if it showed one.")]
#[writes("client.certificate.issuer.dn", "The issuer of that certificate.")]
#[difference(
    java = "`Max Batch Size` joins messages into one FlowFile. Empty messages are skipped.",
    cpp = "Messages stay apart, and an empty one is a FlowFile too."
)]
#[inert("Max Size of Message Queue", "senders are slowed, and nothing is dropped from a queue", unless = "10000")]
#[inert(
    "Worker Threads",
    "connections need no threads",
    alias = "Max Number of TCP Connections",
    alias = "Max Number of Worker Threads",
    unless = "2"
)]
#[inert("Pool Receive Buffers", "all connections share one buffer", unless = "True")]
#[inert(
    "Max Number of Receiving Message Handler Threads",
    "connections need no threads",
    alias = "max-receiving-threads"
)]
pub struct ListenTcp {
    #[property(flatten)]
    port: TcpPort,
    #[property(flatten)]
    batching: Batching,
    /// The largest message, at most 16 MB.
    #[property(default = "65507 B", native_default = "1 MB", cpp_default = "16 MB", only = java)]
    receive_buffer_size: Size,
    /// Whether a message loses its delimiter.
    #[property(default = "true", only = cpp)]
    consume_delimiter: bool,
    /// A connection that is silent for this long is closed. Zero means never.
    #[property(alias = "idle-timeout", default = "0 seconds", only = java)]
    idle_connection_timeout: Duration,
}

struct Server {
    joining: Joining,
    rules: Delimiting,
}

impl Build for ListenTcp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (dialect, mut joining) = (setup.dialect(), self.batching.joining(setup.dialect()));
        let mut rules = Delimiting::new(&joining.delimiter, message_limit(self.receive_buffer_size)?)?;
        rules.keeps_delimiter = !self.consume_delimiter;
        rules.keeps_empty = dialect == Dialect::Cpp;
        rules.drops_return = dialect == Dialect::Native && self.consume_delimiter && joining.delimiter == b"\n";
        rules.idle_timeout = Some(self.idle_connection_timeout).filter(|timeout| !timeout.is_zero());
        if rules.keeps_delimiter {
            joining.delimiter.clear();
        }
        self.port.serving(Box::new(Server { joining, rules }), dialect)
    }
}

impl Protocol for Server {
    fn open(&self, caller: Caller<'_>) -> Box<dyn Conversation + '_> {
        let attributes = weir_listening::tcp::attributes(&caller.sender.ip().to_string(), caller.port, caller.stream);
        Box::new(Delimited::new(&self.rules, Inbox::new(caller.intake, &self.joining, ListenTcp::SUCCESS, attributes)))
    }
}
