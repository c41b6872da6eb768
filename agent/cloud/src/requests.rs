//! Making requests, and judging their answers.

use std::borrow::Cow;
use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use weir_api::prelude::*;
use weir_http::client::{self, Client, Request, Response, Settings};
use weir_processors_http::shared::{Reach, refusal_kind};
use weir_processors_http::time_limit;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');
const LARGEST_ANSWER: u64 = 16 << 20;
const QUOTED_OF_ANSWER: usize = 500;

/// How a service is reached.
#[derive(Properties)]
pub struct Link {
    /// How long the service may be silent. A transfer that keeps moving has no time limit.
    #[property(alias = "Request Timeout", default = "60 sec")]
    communications_timeout: Duration,
    #[property(flatten)]
    reach: Reach,
}

impl Link {
    pub fn settings(&self) -> Result<Settings> {
        let timeout = time_limit(self.communications_timeout, "Communications Timeout")?;
        Ok(Settings {
            connect_timeout: timeout,
            read_timeout: timeout,
            write_timeout: timeout,
            // A redirect would carry secrets to whoever it names.
            follow_redirects: false,
            ..self.reach.settings()
        })
    }
}

/// For one segment of a path, or a value in a query.
pub fn escape(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, RESERVED).into()
}

pub fn escape_path(text: &str) -> Cow<'_, str> {
    utf8_percent_encode(text, RESERVED_IN_PATH).into()
}

/// The value for this item, unless it is unset or empty.
pub fn optional(property: &Option<Expr>, item: &Item) -> Result<Option<String>> {
    let text = property.as_ref().map(|expression| expression.text(item)).transpose()?;
    Ok(text.filter(|text| !text.is_empty()).map(Cow::into_owned))
}

/// A name for this item, which must be able to stand in a path.
pub fn required(property: &Expr, item: &Item, what: &str) -> Result<String> {
    match &*property.text(item)? {
        name @ ("" | "." | "..") => Err(Error::invalid(format!("`{name}` is not a name for a {what}"))),
        name => Ok(name.to_owned()),
    }
}

/// Any status is a response. The error leaves out the URL, which may hold a signature.
pub fn send(client: &mut Client, request: Request<'_>) -> Result<Response> {
    let host = request.url.host().to_owned();
    client.send(request).map_err(|error| match error {
        client::Error::Invalid(cause) => Error::invalid(cause),
        client::Error::Io(cause) => Error::unavailable(cause).context(format_args!("no answer from {host}")),
    })
}

pub fn read_text(response: &mut Response) -> Result<String> {
    let bytes = response.read_up_to(LARGEST_ANSWER + 1).or_unavailable("the answer was cut short")?;
    if bytes.len() as u64 > LARGEST_ANSWER {
        return Err(Error::refused("the answer is over 16 MiB"));
    }
    String::from_utf8(bytes).or_unavailable("the answer is not text")
}

/// The error for an answer that is not a success. It is classed by `status`, for services whose own misleads.
pub fn refusal(response: &Response, status: u16, reason: impl Display) -> Error {
    let (wait, reason) = (response.retry_after(), reason.to_string());
    let hint = if matches!(status, 401 | 403) { " (check the credentials, their rights and the clock)" } else { "" };
    let reason = &reason[..reason.floor_char_boundary(QUOTED_OF_ANSWER)];
    let message = format!("{} answered {}: {reason}{hint}", response.url.host(), response.status);
    wait.into_iter().fold(Error::new(refusal_kind(status, wait), message), Error::retry_after)
}
