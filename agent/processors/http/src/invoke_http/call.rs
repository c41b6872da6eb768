//! One request, and what its outcome means for the item.

use std::io;
use std::time::Instant;

use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_http::client::{self, Cancel, Client, Url};

use super::InvokeHttp;
use super::connection::Renewal;
use super::request::RequestProperties;
use super::response::{Exchange, Recorder};
use crate::AccessTokens;

/// Everything here blocks.
pub(super) struct Caller {
    client: Client,
    request: RequestProperties,
    recorder: Recorder,
    tokens: Option<Service<AccessTokens>>,
    renewal: Renewal,
    dialect: Dialect,
}

impl Caller {
    pub fn new(InvokeHttp { request, connection, response }: InvokeHttp, setup: &mut Setup<'_>) -> Result<Self> {
        let recorder = Recorder {
            properties: response,
            dialect: setup.dialect(),
            contents: setup.contents(),
            original_is_read: setup.is_wired(InvokeHttp::ORIGINAL),
            response_is_read: setup.is_wired(InvokeHttp::RESPONSE),
        };
        // Leaves a native poller one output, for which its bare name then stands.
        if setup.dialect() == Dialect::Native && !setup.has_input() {
            if !recorder.writes_body_on_original() {
                setup.remove_route(InvokeHttp::ORIGINAL);
            } else if !recorder.properties.always {
                setup.remove_route(InvokeHttp::RESPONSE);
            }
        }
        let client = Client::new(connection.settings()?);
        Ok(Self {
            client,
            request,
            recorder,
            tokens: connection.tokens,
            renewal: connection.renewal,
            dialect: setup.dialect(),
        })
    }

    pub fn canceller(&self) -> Cancel {
        self.client.canceller()
    }

    /// Sends `item`, writes the outcome on it, and gives any response to `emit`.
    pub fn call(&mut self, item: &mut Item, emit: impl FnOnce(Item)) -> Result<()> {
        let unanswered = if self.dialect == Dialect::Native { InvokeHttp::RETRY } else { InvokeHttp::FAILURE };
        let place = |error: Error| if error.kind() == ErrorKind::Invalid { error } else { error.via(unanswered) };
        let mut exchange = self.exchange(item).map_err(place)?;
        let tls_fault = exchange.answer.tls_fault();
        self.recorder.record(&mut exchange, item).map_err(place)?.map(emit);
        if exchange.answer.is_success() {
            exchange.answer.discard();
            return Ok(());
        }
        Err(self.refusal(exchange, tls_fault))
    }

    /// Makes a request without an input, and returns the items that come of it.
    pub fn poll(&mut self) -> (Vec<(Item, Route)>, Result<()>) {
        let (mut original, mut items) = (Item::new(), Vec::new());
        // NiFi's agents never make up a body.
        if self.dialect != Dialect::Native && self.request.has_body(&original).unwrap_or(false) {
            return (items, Ok(()));
        }
        let outcome = self.call(&mut original, |response| items.push((response, InvokeHttp::RESPONSE)));
        if self.dialect == Dialect::Cpp || self.recorder.writes_body_on_original() {
            match &outcome {
                Ok(()) => items.push((original, InvokeHttp::ORIGINAL)),
                Err(_) if self.dialect == Dialect::Native => {}
                Err(error) => items.push((original, error.route().unwrap_or(InvokeHttp::FAILURE))),
            }
        }
        // There is no item to blame, so every failure is a reason to wait.
        let wait = |error: Error| Error::unavailable(&error).retry_after(error.requested_wait().unwrap_or_default());
        (items, outcome.map_err(wait))
    }

    fn exchange(&mut self, item: &mut Item) -> Result<Exchange> {
        let token = self.tokens.as_deref().map(AccessTokens::token).transpose()?;
        let (method, url, duration, answer) = self.request.with_request(item, |mut request| {
            if let Some(token) = &token {
                request.headers.set("Authorization", format!("Bearer {token}"));
            }
            let (method, url, start) = (request.method.clone(), request.url.clone(), Instant::now());
            let answer = self.client.send(request);
            Ok((method, url, start.elapsed(), answer))
        })?;
        let answer = answer.map_err(|error| self.no_answer(&error, &url, item))?;
        if let (401, Renewal::OnRefusal, Some(tokens), Some(token)) = (answer.status, self.renewal, &self.tokens, token)
        {
            tokens.forget(&token);
        }
        Ok(Exchange { method, url, duration, answer })
    }

    fn no_answer(&self, error: &client::Error, url: &Url, item: &mut Item) -> Error {
        // A server may hang up on one item, or stall on it, every time.
        let unanswered = if self.client.reached_server() { ErrorKind::Refused } else { ErrorKind::Unavailable };
        let (kind, class) = match error {
            client::Error::Invalid(_) => (ErrorKind::Invalid, "java.lang.IllegalArgumentException"),
            client::Error::Io(cause) => match cause.kind() {
                io::ErrorKind::ConnectionRefused => (ErrorKind::Unavailable, "java.net.ConnectException"),
                io::ErrorKind::TimedOut => (unanswered, "java.net.SocketTimeoutException"),
                io::ErrorKind::InvalidData => (ErrorKind::Unavailable, "javax.net.ssl.SSLHandshakeException"),
                _ => (unanswered, "java.io.IOException"),
            },
        };
        if self.dialect != Dialect::Cpp {
            item.set("invokehttp.java.exception.class", class);
            item.set("invokehttp.java.exception.message", error.to_string());
        }
        let error = Error::new(kind, error);
        if self.client.reached_server() { error.context(format_args!("no answer from {}", url.host())) } else { error }
    }

    fn refusal(&self, Exchange { mut answer, .. }: Exchange, tls_fault: Option<&str>) -> Error {
        answer.discard();
        let wait = answer.retry_after();
        let kind = if tls_fault.is_some() { ErrorKind::Unavailable } else { refusal_kind(answer.status, wait) };
        let retried = answer.status / 100 == 5 || (self.dialect == Dialect::Native && kind != ErrorKind::Invalid);
        let reason = tls_fault.unwrap_or(&answer.reason);
        // The path and the query stay out of the message: they may hold a key, and they vary from item to item.
        let mut message = format!("{} answered {} {reason:.80}", answer.url.host(), answer.status);
        if answer.status / 100 == 3 {
            message += "; the redirect was not followed, so check the URL";
        }
        let error = match Error::new(kind, message) {
            error if retried => error.via(InvokeHttp::RETRY),
            error => error.via(InvokeHttp::NO_RETRY).penalize(self.recorder.properties.penalize_no_retry),
        };
        wait.into_iter().fold(error, Error::retry_after)
    }
}

/// Whom an answer that is not 2xx blames. `wait` is its `Retry-After`.
pub fn refusal_kind(status: u16, wait: Option<Duration>) -> ErrorKind {
    match (status, wait) {
        // The server speaks of itself, so there is no point in trying other items.
        (429, _) | (503, Some(_)) => ErrorKind::Unavailable,
        (401 | 403 | 404 | 407 | 408, _) => ErrorKind::Refused,
        (400..=499, _) => ErrorKind::Invalid,
        _ => ErrorKind::Refused,
    }
}
