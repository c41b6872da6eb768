//! What can go wrong in a processor. The processor says which kind; the engine alone acts on it.

use std::fmt::{self, Display};
use std::io;
use std::time::Duration;

use crate::Route;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The item is at fault. It takes `failure`, or goes to the dead-letter queue with the reason.
    Invalid,
    /// Something outside cannot be reached. The processor pauses and retries in order, without limit.
    Unavailable,
    /// The destination answered this item with an error, and either may be at fault. It is retried like
    /// `Unavailable`; if later items then succeed, this one is set aside and retried alone.
    Refused,
    /// The processor is broken. It is rebuilt, with its input still queued.
    Fatal,
}

#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    route: Option<Route>,
    retry_after: Option<Duration>,
    penalize: Option<bool>,
    property: Option<String>,
    attribute: Option<&'static str>,
    mark: Option<(&'static str, &'static str)>,
}

impl Error {
    pub fn new(kind: ErrorKind, cause: impl Display) -> Self {
        Self(Box::new(Details {
            kind,
            message: cause.to_string(),
            route: None,
            retry_after: None,
            penalize: None,
            property: None,
            attribute: None,
            mark: None,
        }))
    }

    pub fn invalid(cause: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, cause)
    }

    pub fn unavailable(cause: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, cause)
    }

    pub fn refused(cause: impl Display) -> Self {
        Self::new(ErrorKind::Refused, cause)
    }

    pub fn fatal(cause: impl Display) -> Self {
        Self::new(ErrorKind::Fatal, cause)
    }

    /// A fault in the settings, for [`Build`](crate::Build). `weir check` points at the line of `property`.
    pub fn property(property: &str, cause: impl Display) -> Self {
        let mut error = Self::fatal(cause);
        error.0.property = Some(property.to_owned());
        error
    }

    /// Names the relationship that NiFi uses for this error, where that is not `failure`.
    #[must_use]
    pub fn via(mut self, route: Route) -> Self {
        self.0.route = Some(route);
        self
    }

    /// Names an attribute that gets the message, if the item leaves its queue for this error.
    #[must_use]
    pub fn noted_in(mut self, attribute: &'static str) -> Self {
        self.0.attribute = Some(attribute);
        self
    }

    /// Gives an attribute a value, if the item leaves its queue for this error.
    #[must_use]
    pub fn marking(mut self, attribute: &'static str, value: &'static str) -> Self {
        self.0.mark = Some((attribute, value));
        self
    }

    /// Passes on how long the destination asked us to wait.
    #[must_use]
    pub fn retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    /// Says whether the item is penalized if it leaves by its route. Unsaid, all but invalid items are.
    /// On a route that leads back to the processor it always is.
    #[must_use]
    pub fn penalize(mut self, penalize: bool) -> Self {
        self.0.penalize = Some(penalize);
        self
    }

    /// Says what was being done: `"cannot open /a/b: permission denied"`.
    #[must_use]
    pub fn context(mut self, doing: impl Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn route(&self) -> Option<Route> {
        self.0.route
    }

    pub fn requested_wait(&self) -> Option<Duration> {
        self.0.retry_after
    }

    pub fn penalizes(&self) -> bool {
        self.0.penalize.unwrap_or(self.0.kind != ErrorKind::Invalid)
    }

    pub fn attribute_name(&self) -> Option<&'static str> {
        self.0.attribute
    }

    pub fn mark(&self) -> Option<(&'static str, &'static str)> {
        self.0.mark
    }

    pub fn property_name(&self) -> Option<&str> {
        self.0.property.as_deref()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// I/O may work later, unless the bytes themselves are bad.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::InvalidData => Self::invalid(error),
            _ => Self::unavailable(error),
        }
    }
}

impl From<weir_expr::Error> for Error {
    fn from(error: weir_expr::Error) -> Self {
        Self::invalid(error)
    }
}

/// Turns any library's error into ours: `file.sync_all().or_unavailable("cannot sync")?`.
pub trait Classify<T> {
    fn or_invalid(self, doing: impl Display) -> Result<T>;
    fn or_unavailable(self, doing: impl Display) -> Result<T>;
    /// Blames a property; see [`Error::property`].
    fn or_blame(self, property: &str) -> Result<T>;
}

impl<T, E: Display> Classify<T> for std::result::Result<T, E> {
    fn or_invalid(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::invalid(cause).context(doing))
    }

    fn or_unavailable(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::unavailable(cause).context(doing))
    }

    fn or_blame(self, property: &str) -> Result<T> {
        self.map_err(|cause| Error::property(property, cause))
    }
}
