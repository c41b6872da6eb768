use std::fmt::Display;
use std::io;

use weir_http::StatusCode;
use weir_http::server::Response;

/// Why a request was not taken in.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    status: StatusCode,
    reason: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl Display) -> Self {
        Self { status, reason: reason.to_string() }
    }

    pub fn malformed(reason: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason)
    }

    pub fn too_large(limit: u64) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, format_args!("the body is larger than {limit} bytes"))
    }

    pub fn later(reason: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    }

    pub fn unreadable(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::TimedOut => Self::new(StatusCode::REQUEST_TIMEOUT, error),
            _ => Self::malformed(error),
        }
    }

    pub fn into_response(self) -> Response {
        let response = Response::new(self.status, self.reason + "\n").with("content-type", "text/plain");
        if self.status == StatusCode::SERVICE_UNAVAILABLE { response.with("retry-after", "1") } else { response }
    }
}
