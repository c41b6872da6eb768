use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_listening::{Binding, Place, Security, tcp};
use weir_net::rustls::ServerConfig;
use weir_processors_http::time_limit;

use crate::session::attend;

/// Takes in each mail as an item, headers and all, and answers 250 only once it is safe.
///
/// Mail of any size is streamed. Every sender and recipient is accepted, up to 100 recipients a mail, and nothing is
/// relayed. A mail that is too large gets 552. While the flow is full, senders get 452 and try again later.
///
/// With an SSL Context Service, a client must use STARTTLS before it sends mail; NiFi asks that only if it requires
/// certificates. No `Received` header is added, and of a client's certificates only the subject of the first is
/// written.
///
/// Tested with Python's smtplib and curl as clients.
#[derive(Processor)]
#[processor(name = "ListenSMTP", input = forbidden, serial)]
#[route(success, "A mail.")]
#[writes("smtp.helo", "The name that the client gave itself.")]
#[writes("smtp.src", "The client's address and port.")]
#[writes("smtp.from", "The sender on the envelope.")]
#[writes("smtp.recipient.*", "Each recipient on the envelope, counted from 0.")]
#[writes("smtp.certificate.0.subjectName", "The subject of the client's certificate.")]
#[writes("mime.type", "`message/rfc822`.")]
pub struct ListenSmtp {
    /// The port.
    #[property(alias = "SMTP_PORT", expand)]
    listening_port: u16,
    #[property(flatten)]
    binding: Binding,
    #[property(flatten)]
    security: Security,
    /// The most connections at a time. More clients wait, and silent ones make way for them.
    #[property(
        name = "Maximum number of SMTP connection",
        alias = "SMTP_MAXIMUM_CONNECTIONS",
        alias = "Max Connections",
        default = "1",
        native_default = "16"
    )]
    connections: NonZeroUsize,
    /// How long a client may be silent.
    #[property(name = "SMTP connection timeout", alias = "SMTP_TIMEOUT", default = "60 seconds")]
    timeout: Duration,
    /// The most that a mail may have.
    #[property(name = "SMTP Maximum Message Size", alias = "SMTP_MAXIMUM_MSG_SIZE", default = "20 MB")]
    largest: Size,
    /// The name in our greeting.
    #[property(name = "SMTP hostname", default = "localhost")]
    hostname: String,
}

impl Build for ListenSmtp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::listener(Server {
            place: self.binding.place(setup.dialect())?,
            port: self.listening_port,
            connections: self.connections.get(),
            tls: self.security.server_config()?,
            timeout: time_limit(self.timeout, "SMTP connection timeout")?,
            largest: self.largest.0,
            hostname: self.hostname.replace(char::is_control, ""),
            contents: setup.contents(),
        }))
    }
}

pub(crate) struct Server {
    place: Place,
    port: u16,
    connections: usize,
    pub tls: Option<Arc<ServerConfig>>,
    pub timeout: Duration,
    pub largest: u64,
    pub hostname: String,
    pub contents: Contents,
}

impl Listener for Server {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let listener = tcp::bind(SocketAddr::new(self.place.address()?, self.port), None, None)?;
        intake.ready();
        let (server, intake) = (&*self, &intake);
        tcp::serve_streams(listener, self.connections, intake, &|peer, stream, seat| {
            Box::pin(async move { attend(server, intake.clone(), peer, stream, &seat).await })
        })
        .await;
        Ok(())
    }
}
