//! What ends a session, and the status codes of single operations.

use std::fmt;

/// The text never holds a secret.
#[derive(Debug)]
pub struct Error(String);

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn error(message: impl Into<String>) -> Error {
    Error(message.into())
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        match cause.kind() {
            std::io::ErrorKind::UnexpectedEof => error("the server closed the connection"),
            _ => error(cause.to_string()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status(pub u32);

impl Status {
    pub fn is_good(self) -> bool {
        self.0 >> 30 == 0
    }

    pub fn is_unknown_node(self) -> bool {
        self.0 >> 16 == 0x8034
    }

    pub(crate) fn is_access_denied(self) -> bool {
        self.0 >> 16 == 0x801F
    }

    /// Whether asking again cannot help, since the node or the value is wrong.
    pub fn is_final(self) -> bool {
        matches!(self.0 >> 16, 0x8033..=0x803C | 0x805B..=0x8063 | 0x8074)
    }

    pub(crate) fn check(self, doing: &str) -> Result<()> {
        if self.is_good() { Ok(()) } else { Err(error(format!("{doing}: {self}"))) }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.0 >> 16 {
            0x8005 => "BadCommunicationError",
            0x800B => "BadServiceUnsupported",
            0x8010 => "BadTooManyOperations",
            0x8012 => "BadCertificateInvalid",
            0x8013 => "BadSecurityChecksFailed",
            0x8014 => "BadCertificateTimeInvalid",
            0x8017 => "BadCertificateUriInvalid",
            0x801A => "BadCertificateUntrusted",
            0x801F => "BadUserAccessDenied",
            0x8020 => "BadIdentityTokenInvalid",
            0x8021 => "BadIdentityTokenRejected",
            0x8025 => "BadSessionIdInvalid",
            0x8031 => "BadNoCommunication",
            0x8032 => "BadWaitingForInitialData",
            0x8033 => "BadNodeIdInvalid",
            0x8034 => "BadNodeIdUnknown",
            0x8035 => "BadAttributeIdInvalid",
            0x803A => "BadNotReadable",
            0x803B => "BadNotWritable",
            0x803C => "BadOutOfRange",
            0x8056 => "BadTooManySessions",
            0x805B => "BadParentNodeIdInvalid",
            0x805D => "BadNodeIdRejected",
            0x8061 => "BadBrowseNameDuplicated",
            0x806F => "BadNoMatch",
            0x8074 => "BadTypeMismatch",
            0x808B => "BadDeviceFailure",
            0x808C => "BadSensorFailure",
            0x8000.. => "Bad",
            0x4000.. => "Uncertain",
            _ => "Good",
        };
        write!(formatter, "{name} ({:#010X})", self.0)
    }
}
