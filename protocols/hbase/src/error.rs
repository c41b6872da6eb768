//! Whose fault a failure is.

use std::fmt::{self, Display};
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A server's message can quote a whole row or table description.
const LONGEST_MESSAGE: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request can never succeed.
    Invalid,
    NoSuchTable,
    NoSuchFamily,
    /// The server said no, and either the request or the cluster may be at fault.
    Refused,
    /// The region is not where it was: it is moving, splitting or closed.
    Displaced,
    /// A server cannot be reached, or is too busy.
    Unavailable,
}

#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string().into() }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// Classifies a server's exception. What is not known to be the request's fault is never called invalid.
    pub(crate) fn from_exception(class: &str, stack_trace: &str) -> Self {
        let name = class.rsplit('.').next().unwrap_or(class);
        let line = stack_trace.lines().next().unwrap_or_default();
        let detail = line.trim_start_matches(&format!("{class}: "));
        let kind = match name {
            "NotServingRegionException"
            | "RegionInRecoveryException"
            | "RegionMovedException"
            | "RegionOpeningException"
            | "WrongRegionException" => ErrorKind::Displaced,
            "CallDroppedException"
            | "CallQueueTooBigException"
            | "RegionServerAbortedException"
            | "RegionServerStoppedException"
            | "RegionTooBusyException"
            | "RpcThrottlingException"
            | "ServerNotRunningYetException"
            | "ThrottlingException" => ErrorKind::Unavailable,
            "NoSuchColumnFamilyException" => ErrorKind::NoSuchFamily,
            "ConstraintException" | "FailedSanityCheckException" | "RequestTooBigException" => ErrorKind::Invalid,
            // These two have no class of their own.
            "DoNotRetryIOException" if detail.contains("exceeds limit") => ErrorKind::Invalid,
            "IOException" if detail.contains("visibility.ParseException") => ErrorKind::Invalid,
            _ => ErrorKind::Refused,
        };
        Self::new(kind, format_args!("{name}: {detail:.LONGEST_MESSAGE$}"))
    }

    pub(crate) fn context(self, doing: impl Display) -> Self {
        Self::new(self.kind, format_args!("{doing}: {self}"))
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the same request may succeed in a moment, perhaps at another server.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Displaced | ErrorKind::Unavailable)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::unavailable(error)
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::unavailable(format_args!("the answer is not HBase's: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_faults_of_a_request_are_invalid() {
        let kind = |name, text| Error::from_exception(&format!("org.apache.hadoop.hbase.{name}"), text).kind();
        assert_eq!(kind("DoNotRetryIOException", "Cell with size 9 exceeds limit of 8 bytes"), ErrorKind::Invalid);
        assert_eq!(kind("DoNotRetryIOException", "region is read only"), ErrorKind::Refused);
        assert_eq!(kind("security.AccessDeniedException", "Insufficient permissions"), ErrorKind::Refused);
        assert_eq!(kind("RegionTooBusyException", "Over memstore limit"), ErrorKind::Unavailable);
    }

    #[test]
    fn a_message_is_one_short_line() {
        let error = Error::from_exception("a.B", &format!("a.B: a.B: {}\n\tat a.C", "é".repeat(1000)));
        assert_eq!(error.to_string(), format!("B: {}", "é".repeat(LONGEST_MESSAGE)));
    }
}
