use std::io;
use std::net::IpAddr;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_listening::{delimiter_bytes, tcp};
use weir_net::Tls;

use crate::receiving::{Delimited, Delimiting, Inbox, Joining, message_limit};

/// Connects to TCP servers, and receives messages that end in a delimiter. Each message keeps its delimiter.
///
/// All endpoints are read at once, and each is tried again without limit. TCP has no acknowledgements, so a crash can lose
/// the last second. A server that vanishes without a word is noticed after about ten minutes.
///
/// Every delimiter ends a message, whereas NiFi looks only at the last byte of each read.
///
/// Tested against socat.
#[derive(Processor)]
#[processor(name = "GetTCP", input = forbidden, serial)]
#[route(success, "A message.")]
#[route(partial, "A piece of a message that is too large, or one that the connection's end cut off.", role = failure)]
#[writes("source.endpoint", "The server's IP address and port; in a flow from NiFi, after its name and a slash.")]
#[inert("Connection Attempt Count", "attempts have no limit", alias = "connection-attempt-timeout", unless = "3")]
#[inert("Max Size of Message Queue", "servers are slowed, and nothing is dropped from a queue", unless = "10000")]
#[inert("Max Batch Size", "messages that arrive together are taken in together", unless = "500")]
pub struct GetTcp {
    /// The servers, as `host:port`.
    #[property]
    endpoint_list: Vec<Endpoint>,
    /// What ends a message. `\n`, `\r`, `\t` and `\0` are understood.
    #[property(default = "\\n", only = cpp)]
    message_delimiter: String,
    /// Gives the delimiter as the number of a byte instead, from -128 to 255.
    #[property(name = "End of message delimiter byte", alias = "end-of-message-byte", java_default = "13", only = java)]
    delimiter_byte: Option<i32>,
    /// The largest message, at most 16 MB.
    #[property(alias = "Maximum Message Size", default = "16 MB", unit = "B")]
    receive_buffer_size: Size,
    /// The pause before connecting again.
    #[property(alias = "Reconnection Interval", default = "5 sec", cpp_default = "1 min", expand)]
    reconnect_interval: Duration,
    /// How long connecting may take.
    #[property(default = "10 sec", cpp_default = "1 sec", expand, only = cpp)]
    timeout: Duration,
    /// Makes the connections use TLS.
    #[property(name = "SSL Context Service", only = cpp)]
    tls: Option<Service<Tls>>,
    /// Each sets an attribute of its name on every message.
    #[property(dynamic)]
    attributes: Dynamic<String>,
}

struct Endpoint {
    host: String,
    port: u16,
}

impl Property for Endpoint {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let parts = text.trim().rsplit_once(':').filter(|(host, _)| !host.is_empty());
        let endpoint = parts.and_then(|(host, port)| Some(Self { host: host.to_owned(), port: port.parse().ok()? }));
        endpoint.ok_or_else(|| format!("`{text}` is not of the form host:port"))
    }
}

struct Client {
    settings: GetTcp,
    rules: Delimiting,
    dialect: Dialect,
}

impl Build for GetTcp {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        if self.endpoint_list.is_empty() {
            return Err(Error::property("Endpoint List", "this names no server"));
        }
        let delimiter = match self.delimiter_byte.filter(|_| !setup.is_set("Message Delimiter")) {
            Some(byte @ -128..=255) => vec![byte as u8],
            Some(_) => return Err(Error::property("End of message delimiter byte", "this must be from -128 to 255")),
            None => delimiter_bytes(&self.message_delimiter, Charset::UTF_8),
        };
        let mut rules = Delimiting::new(&delimiter, message_limit(self.receive_buffer_size)?)?;
        (rules.keeps_delimiter, rules.partial) = (true, Some(Self::PARTIAL));
        Ok(Task::listener(Client { settings: self, rules, dialect: setup.dialect() }))
    }
}

impl Listener for Client {
    async fn listen(&mut self, intake: Intake) -> Result<()> {
        let mut all =
            FuturesUnordered::from_iter(self.settings.endpoint_list.iter().map(|at| self.follow(at, &intake)));
        while all.next().await.is_some() {}
        Ok(())
    }
}

impl Client {
    async fn follow(&self, endpoint: &Endpoint, intake: &Intake) {
        loop {
            if let Err(error) = self.read(endpoint, intake).await {
                intake.report(error);
            }
            let pause = tokio::time::sleep(self.settings.reconnect_interval.max(Duration::from_millis(10)));
            if intake.stopping().run_until_cancelled(pause).await.is_none() {
                return;
            }
        }
    }

    async fn read(&self, Endpoint { host, port }: &Endpoint, intake: &Intake) -> io::Result<()> {
        let connecting = weir_net::connect(host, *port, self.settings.tls.as_deref(), None, self.settings.timeout);
        let Some(stream) = intake.stopping().run_until_cancelled(connecting).await.transpose()? else { return Ok(()) };
        intake.ready();
        let reading = async {
            let address = stream.socket().peer_addr()?;
            let source = match self.dialect {
                Dialect::Java if host.parse::<IpAddr>().is_ok() => format!("/{address}"),
                Dialect::Java => format!("{host}/{address}"),
                _ => address.to_string(),
            };
            let mut attributes = Attributes::from_iter([("source.endpoint", source)]);
            self.settings.attributes.iter().for_each(|(name, value)| attributes.set(name, value));
            let apart = Joining { most: 1, delimiter: Vec::new() };
            let inbox = Inbox::new(intake.clone(), &apart, GetTcp::SUCCESS, attributes);
            tcp::read(stream, Box::new(Delimited::new(&self.rules, inbox)), intake).await
        };
        reading.await.map_err(|error| io::Error::other(format!("the connection to {host}:{port} failed: {error}")))
    }
}
