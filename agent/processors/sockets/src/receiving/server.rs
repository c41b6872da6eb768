//! A TCP port, whatever is spoken on it.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_listening::tcp::{self, Conversation};
use weir_listening::{Binding, Place, Security, socket_buffer};
use weir_net::Stream;
use weir_net::rustls::ServerConfig;

#[derive(Properties)]
pub struct TcpPort {
    /// The port.
    #[property(alias = "Listening Port", expand)]
    port: u16,
    #[property(flatten)]
    binding: Binding,
    #[property(flatten)]
    security: Security,
    /// The kernel's buffer for a connection, within `net.core.rmem_max`. Unless it is given, it adapts by itself.
    #[property(name = "Max Size of Socket Buffer", java_default = "1 MB", only = java)]
    socket_buffer: Option<Size>,
    /// Further senders wait, and take the place of a connection that has been silent for 3 seconds.
    #[property(default = "512", only = native)]
    max_connections: NonZeroUsize,
}

pub struct Caller<'a> {
    pub sender: SocketAddr,
    /// The port that took the connection.
    pub port: &'a str,
    pub stream: &'a Stream,
    pub intake: Intake,
}

pub trait Protocol {
    fn open(&self, caller: Caller<'_>) -> Box<dyn Conversation + '_>;
}

struct Server {
    settings: TcpPort,
    place: Place,
    tls: Option<Arc<ServerConfig>>,
    protocol: Box<dyn Protocol>,
}

impl TcpPort {
    pub fn serving(self, protocol: Box<dyn Protocol>, dialect: Dialect) -> Result<Task> {
        let (place, tls) = (self.binding.place(dialect)?, self.security.server_config()?);
        Ok(Task::listener(Server { settings: self, place, tls, protocol }))
    }
}

impl Listener for Server {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let address = SocketAddr::new(self.place.address()?, self.settings.port);
        let listener = tcp::bind(address, self.tls.clone(), self.settings.socket_buffer.map(socket_buffer))?;
        intake.ready();
        let port = &listener.address().port().to_string();
        let open =
            |sender, stream: &Stream| self.protocol.open(Caller { sender, port, stream, intake: intake.clone() });
        tcp::serve_boxed(listener, self.settings.max_connections.get(), &intake, &open).await;
        Ok(())
    }
}
