//! Turns an answer into attributes and an item.

use std::io::{self, Read};

use weir_api::Property;
use weir_api::prelude::*;
use weir_http::Method;
use weir_http::client::{Response, Url};

use super::request::{UNKNOWN_TYPE, optional_text};

#[derive(Properties)]
pub(super) struct ResponseProperties {
    /// Put the start of the answer's body into this attribute of the original, instead of making a response.
    #[property(name = "Response Body Attribute Name", alias = "Put Response Body In Attribute")]
    body_attribute: Option<Expr>,
    /// The most bytes of the body that go into an attribute.
    #[property(
        name = "Response Body Attribute Size",
        alias = "Max Length To Put In Attribute",
        default = "256",
        cpp_default = "1048576"
    )]
    body_attribute_size: u32,
    /// Skip the answer's body. A response is then empty.
    #[property(
        name = "Response Body Ignored",
        alias = "ignore-response-content",
        alias = "Ignore response's content",
        default = "false"
    )]
    body_ignored: bool,
    /// Make a response of every answer, whatever its status.
    #[property(name = "Response Generation Required", alias = "Always Output Response", default = "false")]
    pub always: bool,
    /// Where the `filename` of a response comes from.
    #[property(name = "Response FlowFile Naming Strategy", alias = "flow-file-naming-strategy", default = "RANDOM")]
    naming: Naming,
    /// Write the answer's headers on the original too.
    #[property(
        name = "Response Header Request Attributes Enabled",
        alias = "Add Response Headers to Request",
        default = "false"
    )]
    headers_on_original: bool,
    /// Text to put before the names of those attributes.
    #[property(name = "Response Header Request Attributes Prefix")]
    header_prefix: Option<Expr>,
    /// Penalize the items that take `No Retry`.
    #[property(name = "Request Failure Penalization Enabled", alias = "Penalize on \"No Retry\"", default = "false")]
    pub penalize_no_retry: bool,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Naming {
    /// The original's, or a new one if there is no input.
    #[choice(name = "RANDOM")]
    Random,
    /// For GET, the last part of the URL's path.
    #[choice(name = "URL_PATH")]
    UrlPath,
}

/// A request that was answered.
pub(super) struct Exchange {
    pub method: Method,
    pub url: Url,
    pub duration: Duration,
    pub answer: Response,
}

/// Writes down answers.
pub(super) struct Recorder {
    pub properties: ResponseProperties,
    pub dialect: Dialect,
    pub contents: Contents,
    pub original_is_read: bool,
    pub response_is_read: bool,
}

impl Recorder {
    pub fn writes_body_on_original(&self) -> bool {
        self.properties.body_attribute.as_ref().is_some_and(|name| name.constant().is_none_or(|name| !name.is_empty()))
    }

    /// Describes the exchange on `original`, and returns the response if there is to be one.
    pub fn record(&self, exchange: &mut Exchange, original: &mut Item) -> Result<Option<Item>> {
        let ResponseProperties { always, body_ignored, .. } = self.properties;
        let success = exchange.answer.is_success();
        let makes_response = self.response_is_read && (always || (success && !self.writes_body_on_original()));
        if success && !makes_response && !self.original_is_read {
            return Ok(None);
        }
        self.write_status(exchange, original);
        let attribute = optional_text(&self.properties.body_attribute, original)?
            .or_else(|| (!success && self.dialect != Dialect::Cpp).then(|| "invokehttp.response.body".into()))
            .filter(|_| !body_ignored);
        let wanted = if attribute.is_some() { self.properties.body_attribute_size } else { 0 };
        let start = match exchange.answer.read_up_to(wanted.into()) {
            // A refusal stands without its explanation.
            Err(_) if !success && !makes_response => Vec::new(),
            start => start.map_err(unreadable)?,
        };
        let response = makes_response.then(|| self.response(exchange, original, &start)).transpose()?;
        if let Some(attribute) = attribute {
            original.set(&attribute, charset(&exchange.answer).decode(&start));
        }
        if self.properties.headers_on_original {
            let prefix = optional_text(&self.properties.header_prefix, original)?;
            write_headers(&exchange.answer, &prefix.unwrap_or_default(), original);
        }
        Ok(response)
    }

    fn write_status(&self, Exchange { url, duration, answer, .. }: &Exchange, item: &mut Item) {
        item.set("invokehttp.status.code", answer.status.to_string());
        item.set("invokehttp.request.url", url.to_string());
        item.set("invokehttp.tx.id", Item::new().id().to_string());
        if self.dialect == Dialect::Cpp {
            item.set("invokehttp.status.message", format!("HTTP/1.1 {} {}", answer.status, answer.reason));
        } else {
            item.set("invokehttp.status.message", &answer.reason);
            item.set("invokehttp.request.duration", duration.as_millis().to_string());
            item.set("invokehttp.response.url", answer.url.to_string());
        }
    }

    fn response(
        &self,
        Exchange { method, url, answer, .. }: &mut Exchange,
        original: &Item,
        start: &[u8],
    ) -> Result<Item> {
        let mut response = original.child();
        if self.dialect == Dialect::Cpp {
            response.set("mime.type", UNKNOWN_TYPE);
        } else {
            write_headers(answer, "", &mut response);
        }
        if self.properties.naming == Naming::UrlPath
            && *method == Method::GET
            && let Some(name) = url.path().rsplit('/').find(|part| !part.is_empty())
        {
            response.set("filename", name);
        }
        if !self.properties.body_ignored {
            if let Some(content_type) = answer.headers.get("Content-Type") {
                response.set("mime.type", content_type);
            }
            response.set_content(self.contents.copy(start.chain(answer)).map_err(unreadable)?);
        }
        Ok(response)
    }
}

/// The answer to this one item may always be broken, and must then not hold up the others.
fn unreadable(cause: io::Error) -> Error {
    Error::refused(cause).context("cannot take in the answer")
}

fn write_headers(answer: &Response, prefix: &str, item: &mut Item) {
    for (name, value) in answer.headers.joined() {
        item.set(&format!("{prefix}{name}"), value);
    }
    if let Some(peer) = &answer.peer {
        item.set("invokehttp.remote.dn", &peer.subject);
    }
}

fn charset(answer: &Response) -> Charset {
    let named = answer.headers.get("Content-Type").and_then(|value| value.split_once("charset="));
    let named = named.and_then(|(_, rest)| Charset::parse(rest.split(';').next()?.trim_matches('"')).ok());
    named.unwrap_or_else(|| Charset::parse("UTF-8").expect("UTF-8 is a character set"))
}
