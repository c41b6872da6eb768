use std::cell::RefCell;

use weir_api::prelude::*;
use weir_net::Tls;
use weir_syslog::Message;

use crate::sending::{Destination, Form, Sender, Transport};

/// Sends a syslog message for each item, over UDP, TCP or TLS: `<PRIORITY>VERSION TIMESTAMP HOSTNAME BODY`.
///
/// The content is not sent. A message must follow RFC 5424 or RFC 3164. Over TCP a line feed ends it, so one inside it
/// makes it invalid; unlike in NiFi, UDP may carry one. Delivery is that of PutTCP or PutUDP, and an unused connection is
/// kept for 15 seconds where NiFi says 5.
///
/// Tested against rsyslog.
#[derive(Processor)]
#[route(success, "The message was sent.", role = done)]
#[route(failure, "The message is too large for UDP; in an imported flow, also a server that cannot be reached.")]
#[route(invalid, "The properties make no valid message.", role = failure)]
#[inert("Batch Size", "all waiting messages are sent together", unless = "25")]
pub struct PutSyslog {
    #[property(flatten)]
    destination: Destination,
    /// What carries the messages.
    #[property(default = "UDP")]
    protocol: Protocol,
    /// Makes TCP use TLS.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    #[property(flatten)]
    parts: Parts,
}

#[derive(Properties)]
struct Parts {
    /// Eight times the facility plus the severity, without angle brackets.
    #[property]
    message_priority: Expr<String>,
    /// `1` for RFC 5424, and nothing for RFC 3164.
    #[property]
    message_version: Option<Expr<String>>,
    /// The time, such as `2024-05-01T12:00:00.000Z` or `May 1 12:00:00`.
    #[property(default = "${now():format('MMM d HH:mm:ss')}")]
    message_timestamp: Expr<String>,
    /// The host that the message names.
    #[property(default = "${hostname(true)}")]
    message_hostname: Expr<String>,
    /// All that follows the host name.
    #[property]
    message_body: Expr<String>,
    /// The encoding of the message.
    #[property(default = "UTF-8", expand)]
    character_set: Charset,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum Protocol {
    /// One message in each datagram.
    #[choice(name = "UDP")]
    Udp,
    /// A stream of lines, with or without TLS.
    #[choice(name = "TCP")]
    Tcp,
}

struct Messages {
    parts: Parts,
    is_stream: bool,
    text: RefCell<String>,
}

impl Build for PutSyslog {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let is_stream = self.protocol == Protocol::Tcp;
        if self.tls.is_some() && !is_stream {
            weir_listening::object_to_tls_over_udp(setup)?;
        }
        Ok(Task::sink(Sender {
            destination: self.destination,
            transport: if is_stream {
                Transport::Tcp { tls: self.tls, connection_per_item: false }
            } else {
                Transport::Udp
            },
            form: Box::new(Messages { parts: self.parts, is_stream, text: RefCell::default() }),
            success: Self::SUCCESS,
            failure: Self::FAILURE,
        }))
    }
}

impl Parts {
    fn compose(&self, item: &Item, text: &mut String) -> Result<()> {
        text.extend(["<", &self.message_priority.text(item)?, ">"]);
        let version = self.message_version.as_ref().map(|version| version.text(item)).transpose()?;
        if let Some(version) = version.filter(|version| !version.is_empty()) {
            text.extend([&version, " "]);
        }
        text.extend([&self.message_timestamp.text(item)?, " ", &self.message_hostname.text(item)?, " "]);
        text.push_str(&self.message_body.text(item)?);
        match Message::parse(text.as_bytes()) {
            Some(_) => Ok(()),
            None => {
                Err(Error::invalid("the priority, version, timestamp or host name is not that of a syslog message"))
            }
        }
    }
}

impl Form for Messages {
    fn has_content(&self) -> bool {
        false
    }

    fn append(&self, item: &mut Item, out: &mut Vec<u8>) -> Result<()> {
        let text = &mut *self.text.borrow_mut();
        text.clear();
        self.parts.compose(item, text).map_err(|error| error.via(PutSyslog::INVALID))?;
        if self.is_stream {
            if text.contains('\n') {
                return Err(Error::invalid("a line feed would start a second message").via(PutSyslog::INVALID));
            }
            text.push('\n');
        }
        out.extend_from_slice(&self.parts.character_set.encode(text));
        Ok(())
    }
}
