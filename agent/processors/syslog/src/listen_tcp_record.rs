use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_listening::{Binding, Place, Security, sender_text, socket_buffer, tcp};
use weir_net::Stream;
use weir_net::rustls::ServerConfig;
use weir_record::RecordIo;

use crate::record_stream::{Reading, RecordStream};

/// Reads records from TCP or TLS connections.
///
/// If a connection has a record on each line, as JSON Lines, CSV and logs do, lines are read as they arrive, and a header
/// at its start applies to them all. A line break inside such a record is not supported. Anything else, such as an
/// indented JSON array, XML or Avro, is read as a whole: once it is complete, the sender has closed, or `Read Timeout` has
/// passed.
///
/// What cannot be read goes to the dead-letter queue with its cause, and the connection stays open. A sender that is faster
/// than the flow is slowed. TCP has no acknowledgements, so a crash can lose the last second and an unfinished document.
#[derive(Processor)]
#[processor(name = "ListenTCPRecord", input = forbidden, serial)]
#[route(success, "Records that arrived together on one connection.")]
#[writes("tcp.sender", "The sender's IP address and port; in a flow from NiFi, after a slash.")]
#[writes("tcp.port", "The port that took the connection.")]
#[writes("record.count", "The number of records.")]
#[writes("mime.type", "The writer's media type.")]
#[writes("client.certificate.subject.dn", "The subject of the client's certificate, if it showed one.")]
#[writes("client.certificate.issuer.dn", "The issuer of that certificate.")]
pub struct ListenTcpRecord {
    /// The port.
    #[property(alias = "Listening Port", expand)]
    port: u16,
    #[property(flatten)]
    binding: Binding,
    #[property(flatten)]
    security: Security,
    #[property(flatten)]
    io: RecordIo,
    /// The most records in an item.
    #[property(default = "1000")]
    record_batch_size: NonZeroUsize,
    /// After this much silence, an unfinished document is read as it is.
    #[property(default = "10 seconds")]
    read_timeout: Duration,
    /// What becomes of good lines that arrive together with a bad one.
    #[property(alias = "reader-error-handling-strategy", default = "Transfer")]
    read_error_strategy: ErrorStrategy,
    /// The largest line or document, which is whole in memory. A larger one ends its connection.
    #[property(default = "16 MB", only = native)]
    maximum_document_size: Size,
    /// The kernel's buffer for a connection, within `net.core.rmem_max`. Unless it is given, it adapts by itself.
    #[property(name = "Max Size of Socket Buffer", alias = "max-size-socket-buffer", java_default = "1 MB")]
    socket_buffer: Option<Size>,
    /// Further senders wait, and take the place of a connection that has been silent for 3 seconds.
    #[property(
        name = "Max Number of TCP Connections",
        alias = "max-number-tcp-connections",
        alias = "Max Connections"
    )]
    #[property(default = "2", native_default = "512")]
    max_connections: NonZeroUsize,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum ErrorStrategy {
    /// They go on.
    Transfer,
    /// They go to the dead-letter queue with it.
    Discard,
}

struct Server {
    settings: ListenTcpRecord,
    place: Place,
    tls: Option<Arc<ServerConfig>>,
    reading: Reading,
    dialect: Dialect,
}

impl Build for ListenTcpRecord {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let reading = Reading {
            recoder: self.io.recoder(setup),
            batch_size: self.record_batch_size.get(),
            timeout: self.read_timeout,
            keeps_good_lines: self.read_error_strategy == ErrorStrategy::Transfer,
            limit: self.maximum_document_size.as_usize(),
        };
        let (dialect, tls) = (setup.dialect(), self.security.server_config()?);
        let (place, is_slow) = (self.binding.place(dialect)?, reading.recoder.now(|reader, _| reader.is_slow()));
        Ok(weir_listening::task(Server { place, tls, reading, dialect, settings: self }, is_slow))
    }
}

impl Listener for Server {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let address = SocketAddr::new(self.place.address()?, self.settings.port);
        let listener = tcp::bind(address, self.tls.clone(), self.settings.socket_buffer.map(socket_buffer))?;
        intake.ready();
        let port = listener.address().port().to_string();
        let open = |sender: SocketAddr, stream: &Stream| {
            let attributes = tcp::attributes(&sender_text(sender, self.dialect), &port, stream);
            RecordStream::new(&self.reading, intake.clone(), attributes)
        };
        tcp::serve(listener, self.settings.max_connections.get(), &intake, open).await;
        Ok(())
    }
}
