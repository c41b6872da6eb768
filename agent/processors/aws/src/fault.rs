//! A service's refusal, and whom it blames.

use roxmltree::Document;
use serde_json::Value;
use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_http::client::Response;
use weir_processors_http::shared::refusal_kind;

use crate::wire::{json_text, xml_text};

pub const LONGEST_REFUSAL: u64 = 64 * 1024;
const LONGEST_MESSAGE: usize = 500;

// Most services answer 400 to everything, so the code decides. Each service spells it a little differently, and these
// are the parts that they share.
const OF_CREDENTIALS: &[&str] = &[
    "AccessKey",
    "AuthenticationToken",
    "AuthFailure",
    "AuthorizationHeader",
    "ClientToken",
    "ExpiredToken",
    "InvalidSecurity",
    "InvalidToken",
    "RequestExpired",
    "RequestTimeTooSkewed",
    "Signature",
    "TokenRefresh",
    "UnrecognizedClient",
];
const OF_LOAD: &[&str] =
    &["LimitExceeded", "OverLimit", "SlowDown", "Throttl", "ThroughputExceeded", "TooManyRequests"];
const OF_ITEM: &[&str] = &["InvalidObjectState", "NoSuchKey", "NoSuchVersion"];
const OF_SET_UP_OR_PASSING: &[&str] = &[
    "AccessControlListNotSupported",
    "AccessDenied",
    "BadDigest",
    "ChecksumMismatch",
    "Conflict",
    "Disabled",
    "DoesNotExist",
    "IllegalLocation",
    "IncompleteBody",
    "Internal",
    "InvalidAction",
    "InvalidSource",
    "InvalidStorageClass",
    "KMS",
    "Kms",
    "NonExistent",
    "NotAuthorized",
    "NotFound",
    "OperationAborted",
    "RequestTimeout",
    "ResourceInUse",
    "SHA256Mismatch",
    "Subscription",
    "Unavailable",
    "UnknownOperation",
];

/// An error, with what the service said if it answered.
#[derive(Clone)]
pub struct Fault {
    pub error: Error,
    pub status: String,
    pub code: String,
    pub message: String,
    pub request_id: String,
}

pub type Answered<T> = Result<T, Fault>;

impl Fault {
    pub fn of_answer(response: &Response, body: &str) -> Self {
        let header = |name| response.headers.get(name).unwrap_or_default();
        let (code, message) = match Document::parse(body.trim_start()) {
            Ok(document) => ["Code", "Message"].map(|name| xml_text(document.root(), name).to_owned()).into(),
            Err(_) => {
                let json: Value = serde_json::from_str(body).unwrap_or_default();
                (
                    json_text(&json, "__type").to_owned(),
                    [json_text(&json, "message"), json_text(&json, "Message")].concat(),
                )
            }
        };
        let code = if code.is_empty() { header("x-amzn-ErrorType") } else { &code };
        let code = code.split(':').next().and_then(|code| code.rsplit('#').next()).unwrap_or_default();
        let usual = match response.status {
            // Without a code it came from something in front of the service.
            status if code.is_empty() && !matches!(status, 413 | 429) => ErrorKind::Refused,
            status => refusal_kind(status, response.retry_after()),
        };
        let mut fault = Self::of_entry(code, if message.is_empty() { &response.reason } else { &message }, usual);
        fault.error = fault.error.context(format_args!("{} answered {}", response.url.host(), response.status));
        if fault.is_of_credentials() {
            fault.error = fault.error.context("the AWS credentials were refused");
        }
        Self {
            error: response.retry_after().into_iter().fold(fault.error, Error::retry_after),
            status: response.status.to_string(),
            request_id: [header("x-amzn-RequestId"), header("x-amz-request-id")].concat(),
            ..fault
        }
    }

    /// The refusal of one entry of a batch. `usual` is its kind if the code does not tell.
    pub fn of_entry(code: &str, message: &str, usual: ErrorKind) -> Self {
        let kind = match code {
            code if is_among(code, OF_LOAD) => ErrorKind::Unavailable,
            code if is_among(code, OF_ITEM) => ErrorKind::Invalid,
            code if is_among(code, OF_CREDENTIALS) || is_among(code, OF_SET_UP_OR_PASSING) => ErrorKind::Refused,
            _ => usual,
        };
        // The further lines of a complaint about a signature quote the request, with its session token.
        let message = message.trim().lines().next().unwrap_or_default();
        let message = &message[..message.floor_char_boundary(LONGEST_MESSAGE)];
        let error = Error::new(kind, message);
        let error = if code.is_empty() { error } else { error.context(code) };
        Self { code: code.to_owned(), message: message.to_owned(), ..error.into() }
    }

    pub fn is_of_credentials(&self) -> bool {
        is_among(&self.code, OF_CREDENTIALS)
    }

    pub fn is_of_item(&self) -> bool {
        self.error.kind() == ErrorKind::Invalid
    }
}

fn is_among(code: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| code.contains(part))
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let (status, code, request_id) = Default::default();
        Self { message: error.to_string(), error, status, code, request_id }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}
