use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use futures_util::future::OptionFuture;
use weir_api::prelude::*;
use weir_listening::{Binding, Place, Security, delimiter_bytes, object_to_tls_over_udp, socket_buffer, tcp, udp};
use weir_net::rustls::ServerConfig;

use crate::inbox::{Format, Frames, Inbox};

/// Receives syslog messages over UDP, TCP or TLS, and puts their fields into attributes.
///
/// Over TCP each message may be counted (`11 <13>1 - - x`) or end in the delimiter. A sender that is faster than the
/// flow is slowed, and nothing is dropped; at a stop, what the kernel has taken is still read. Syslog has no
/// acknowledgements, so a crash can lose the last second, and UDP loses what is sent while the store is full.
///
/// RFC 5424 and RFC 3164 are understood, with a body of several lines too; an RFC 3164 message must name its host.
/// A native flow sets the attributes of both NiFi and MiNiFi C++, drops a final line ending from the content, and
/// takes a priority above 191 as invalid. A message that is too large is skipped and reported.
///
/// Tested against rsyslog and util-linux `logger`.
#[derive(Processor)]
#[processor(input = forbidden, serial)]
#[route(success, "A message, or several that were joined.")]
#[route(invalid, "A message that cannot be parsed, or that was cut off.", role = failure)]
#[writes("syslog.protocol", "`UDP` or `TCP`.")]
#[writes("syslog.port", "The port that received the message.")]
#[writes("syslog.sender", "The sender's IP address.")]
#[writes("mime.type", "`text/plain`.")]
#[writes("syslog.valid", "Whether the message could be parsed. The attributes below are set only if so.")]
#[writes("syslog.priority", "The number in angle brackets.")]
#[writes("syslog.severity", "From 0, an emergency, to 7, debugging.")]
#[writes("syslog.facility", "From 0 to 23.")]
#[writes("syslog.version", "The version, if the message has one.")]
#[writes("syslog.timestamp", "The time as it was written, unless that is `-`.")]
#[writes("syslog.hostname", "The host that the message names, unless that is `-`.")]
#[writes("syslog.body", "All that follows the host name.")]
#[writes("syslog.app_name", "RFC 5424: the program, or `-`.")]
#[writes("syslog.proc_id", "RFC 5424: its process, or `-`.")]
#[writes("syslog.msg_id", "RFC 5424: the kind of message, or `-`.")]
#[writes("syslog.structured_data", "RFC 5424: the elements with their brackets, or `-`.")]
#[writes("syslog.msg", "The text that follows the structured data; in RFC 3164, the body.")]
#[difference(
    java = "Sets `syslog.body` and `mime.type`, and no attribute from `syslog.app_name` on.",
    cpp = "Sets those from `syslog.app_name` on, and neither of the two. An RFC 5424 message must have all its fields."
)]
#[difference(java = "`Max Batch Size` joins messages into one FlowFile.", cpp = "The messages of a batch stay apart.")]
#[inert("Max Size of Message Queue", "senders are slowed, and nothing is dropped from a queue", unless = "10000")]
#[inert(
    "Worker Threads",
    "connections need no threads; `Max Connections` limits them",
    alias = "Max Number of TCP Connections",
    unless = "2"
)]
#[inert("Socket Keep Alive", "silent connections are always probed", unless = "true", unless = "false")]
pub struct ListenSyslog {
    /// What to listen with. Unless it is given, a native flow uses `TCP Port` and `UDP Port`, both if both are set,
    /// and `Port` for UDP or, with an SSL context service, for TLS.
    #[property(java_default = "UDP", cpp_default = "UDP")]
    protocol: Option<Protocol>,
    /// The port, for either protocol.
    #[property(alias = "Listening Port", cpp_default = "514", expand)]
    port: Option<u16>,
    /// The port for TCP and TLS.
    #[property(name = "TCP Port", expand, only = java)]
    tcp_port: Option<u16>,
    /// The port for UDP.
    #[property(name = "UDP Port", expand, only = java)]
    udp_port: Option<u16>,
    #[property(flatten)]
    binding: Binding,
    #[property(flatten)]
    security: Security,
    /// Whether to check messages and set their fields as attributes.
    #[property(default = "true", cpp_default = "false")]
    parse_messages: bool,
    /// Joins up to this many messages that arrive together from one sender. They cannot be parsed then.
    #[property(default = "1", cpp_default = "500")]
    max_batch_size: usize,
    /// What ends a message over TCP, and what stands between joined ones. `\n`, `\r`, `\t` and `\0` are understood.
    #[property(default = "\\n", only = java)]
    message_delimiter: String,
    /// How the attributes are decoded. The content stays as it came.
    #[property(default = "UTF-8", expand, only = java)]
    character_set: Charset,
    /// The largest message, at most 16 MB.
    #[property(default = "65507 B", only = java)]
    receive_buffer_size: Size,
    /// The kernel's buffer for a socket, within `net.core.rmem_max`. Unless it is given, UDP asks for 4 MB and TCP
    /// adapts by itself.
    #[property(name = "Max Size of Socket Buffer", java_default = "1 MB", only = java)]
    socket_buffer: Option<Size>,
    /// Further senders wait, and take the place of a connection that has been silent for 3 seconds.
    #[property(default = "512", only = native)]
    max_connections: NonZeroUsize,
}

#[derive(Clone, Copy, PartialEq, Eq, Choice)]
enum Protocol {
    /// One message in each datagram.
    #[choice(name = "UDP")]
    Udp,
    /// A stream of messages, with or without TLS.
    #[choice(name = "TCP")]
    Tcp,
}

const LARGEST_MESSAGE: usize = 16 * 1024 * 1024;
const UDP_BUFFER: usize = 4 * 1024 * 1024;

struct Ports {
    tcp: Option<u16>,
    udp: Option<u16>,
}

impl ListenSyslog {
    fn ports(&self) -> Result<Ports> {
        let named = self.tcp_port.is_some() || self.udp_port.is_some();
        let implied = if self.security.tls.is_some() { Protocol::Tcp } else { Protocol::Udp };
        let ports = match self.protocol.or((!named).then_some(implied)) {
            Some(Protocol::Tcp) => Ports { tcp: self.tcp_port.or(self.port), udp: None },
            Some(Protocol::Udp) => Ports { tcp: None, udp: self.udp_port.or(self.port) },
            None => Ports { tcp: self.tcp_port, udp: self.udp_port },
        };
        match ports {
            Ports { tcp: None, udp: None } => {
                Err(Error::property("Port", "a port is required for the protocol in use"))
            }
            ports => Ok(ports),
        }
    }

    fn format(&self, dialect: Dialect) -> Result<Format> {
        let delimiter = delimiter_bytes(&self.message_delimiter, self.character_set);
        let (join, batch) = if dialect == Dialect::Cpp { (1, self.max_batch_size) } else { (self.max_batch_size, 0) };
        let limit = self.receive_buffer_size.as_usize();
        if delimiter.is_empty() {
            return Err(Error::property("Message Delimiter", "this cannot be empty"));
        }
        if join > 1 && self.parse_messages {
            return Err(Error::property(
                "Max Batch Size",
                "joined messages cannot be parsed: set Parse Messages to false",
            ));
        }
        if !(1..=LARGEST_MESSAGE).contains(&limit) {
            return Err(Error::property("Receive Buffer Size", "this must be from 1 B to 16 MB"));
        }
        let (charset, parse) = (self.character_set, self.parse_messages);
        Ok(Format { dialect, charset, parse, delimiter, limit, join, batch })
    }
}

impl Build for ListenSyslog {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let (dialect, ports) = (setup.dialect(), self.ports()?);
        if self.security.tls.is_some() && ports.tcp.is_none() {
            object_to_tls_over_udp(setup)?;
        }
        let tls = if ports.tcp.is_some() { self.security.server_config()? } else { None };
        Ok(Task::listener(Server {
            place: self.binding.place(dialect)?,
            format: self.format(dialect)?,
            ports,
            tls,
            socket_buffer: self.socket_buffer.map(socket_buffer),
            most_connections: self.max_connections.get(),
        }))
    }
}

struct Server {
    place: Place,
    ports: Ports,
    format: Format,
    tls: Option<Arc<ServerConfig>>,
    socket_buffer: Option<usize>,
    most_connections: usize,
}

impl Listener for Server {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let address = self.place.address()?;
        let at = |port| SocketAddr::new(address, port);
        let socket =
            self.ports.udp.map(|port| udp::bind(at(port), self.socket_buffer.unwrap_or(UDP_BUFFER))).transpose()?;
        let listener =
            self.ports.tcp.map(|port| tcp::bind(at(port), self.tls.clone(), self.socket_buffer)).transpose()?;
        intake.ready();
        let inbox = |protocol, at: SocketAddr| Inbox::new(intake.clone(), &self.format, protocol, at.port());
        let datagrams =
            socket.map(|socket| socket.local_addr().map(|at| udp::serve(socket, inbox("UDP", at), &intake)));
        let datagrams = OptionFuture::from(datagrams.transpose()?);
        let streams = listener.map(|listener| {
            let at = listener.address();
            tcp::serve(listener, self.most_connections, &intake, move |sender, _| {
                Frames::new(inbox("TCP", at), sender.ip())
            })
        });
        tokio::try_join!(async { datagrams.await.transpose() }, async { Ok(OptionFuture::from(streams).await) })?;
        Ok(())
    }
}
