//! Why a connection ended, and what the broker's reason codes mean.

use std::{fmt, io, sync::Arc, time::Duration};

/// Why a connection could not be made or is over. After any of these, connect anew.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Io(Arc<io::Error>),
    #[error("the broker closed the connection")]
    Closed,
    #[error("the broker ended the connection: {0}")]
    Disconnected(Reason),
    #[error("the broker sent no {awaited} within {patience:?}")]
    Silent { awaited: &'static str, patience: Duration },
    #[error("the broker refused the {what}: {reason}")]
    Refused { what: &'static str, reason: Reason },
    #[error("the broker broke the MQTT protocol: {0}")]
    Protocol(&'static str),
    #[error("{0}")]
    Unreachable(String),
    #[error("cannot read the payload: {0}")]
    Payload(Arc<io::Error>),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Whether the peer hung up, which is all that an MQTT 3 broker can say against a packet.
    pub(crate) fn is_hang_up(&self) -> bool {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        match self {
            Self::Closed | Self::Disconnected(_) => true,
            Self::Io(error) => matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof),
            _ => false,
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(weir_net::explain(error)))
    }
}

/// A reason code of MQTT 5. The few return codes of MQTT 3 are translated to these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reason(pub u8);

impl Reason {
    pub(crate) const UNSUPPORTED_VERSION: Self = Self(0x84);
    pub(crate) const TOPIC_INVALID: Self = Self(0x90);
    pub(crate) const TOO_LARGE: Self = Self(0x95);
    pub(crate) const PAYLOAD_INVALID: Self = Self(0x99);

    /// The reason in a CONNACK of any version: MQTT 3 counts its refusals from 1.
    pub(crate) fn of_connack(code: u8) -> Self {
        Self(match code {
            1 => 0x84,
            2 => 0x85,
            3 => 0x88,
            4 => 0x86,
            5 => 0x87,
            code => code,
        })
    }

    pub(crate) fn is_failure(self) -> bool {
        self.0 >= 0x80
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self.0 {
            0x00 | 0x80 => "no reason given",
            0x81 => "malformed packet",
            0x82 => "protocol error",
            0x83 => "an error of the broker's own",
            0x84 => "unsupported protocol version",
            0x85 => "the client id is not valid",
            0x86 => "bad user name or password",
            0x87 => "not authorized",
            0x88 => "server unavailable",
            0x89 => "server busy",
            0x8A => "banned",
            0x8B => "server shutting down",
            0x8C => "bad authentication method",
            0x8D => "keep-alive time-out",
            0x8E => "another client connected with the same client id",
            0x8F => "the topic filter is not valid",
            0x90 => "the topic is not valid",
            0x91 => "packet id in use",
            0x92 => "packet id not found",
            0x93 => "too many messages in flight",
            0x94 => "the topic alias is not valid",
            0x95 => "packet too large",
            0x96 => "message rate too high",
            0x97 => "quota exceeded",
            0x98 => "administrative action",
            0x99 => "the payload format is not valid",
            0x9A => "retained messages are not supported",
            0x9B => "this QoS is not supported",
            0x9C => "use another server",
            0x9D => "server moved",
            0x9E => "shared subscriptions are not supported",
            0x9F => "connection rate exceeded",
            0xA0 => "maximum connection time reached",
            0xA2 => "wildcard subscriptions are not supported",
            code => return write!(formatter, "reason code {code:#04x}"),
        })
    }
}
