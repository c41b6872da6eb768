//! The request for one look-up.

use std::borrow::Cow;
use std::cell::Cell;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use weir_api::Subject;
use weir_api::prelude::*;
use weir_http::Method;
use weir_http::client::{Body, Request, Url};
use weir_record::Record;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Properties)]
pub struct RequestProperties {
    /// Its expressions see the coordinates, and behind them the item's attributes.
    #[property(name = "URL", alias = "rest-lookup-url")]
    url: Expr,
    /// Whether to percent-encode each expression of the URL that uses a coordinate, so that a record's text cannot
    /// change the path or the query. A URL that calls `urlEncode` is left to itself. Not in NiFi.
    #[property(default = "false", native_default = "true")]
    encode_coordinates: bool,
    /// A header, and its value.
    #[property(dynamic)]
    headers: Dynamic<Expr>,
}

impl RequestProperties {
    pub fn check(&mut self) -> Result<()> {
        self.encode_coordinates &= !self.url.expression().source().contains("urlEncode");
        self.url.constant().map_or(Ok(()), |url| url.parse::<Url>().map(drop).or_blame("URL"))
    }

    pub fn with_request<T>(
        &self,
        coordinates: &Record,
        item: &dyn Subject,
        send: impl FnOnce(Request<'_>) -> Result<T>,
    ) -> Result<T> {
        let text = |name| coordinates.get(name).to_text();
        let (method, body, mime_type) = (text("request.method"), text("request.body"), text("mime.type"));
        let method = match &*method.trim().to_ascii_lowercase() {
            "" | "get" => Method::GET,
            "delete" => Method::DELETE,
            "post" | "put" if body.trim().is_empty() => {
                return Err(Error::invalid(format!("`{method}` needs the coordinate `request.body`")));
            }
            "post" => Method::POST,
            "put" => Method::PUT,
            _ => return Err(Error::invalid(format!("`{method:.20}` is not one of: get, post, put, delete"))),
        };
        let body = body.as_bytes();
        let has_body = !body.is_empty() && method != Method::GET;
        let mut request = Request::new(method, self.url(coordinates, item)?);
        if has_body && mime_type.trim().is_empty() {
            return Err(Error::invalid("`request.body` needs the coordinate `mime.type`"));
        } else if has_body {
            request.headers.set("Content-Type", mime_type);
            request.body = Some(&body as &dyn Body);
        }
        for (name, value) in &self.headers {
            request.headers.set(name.clone(), value.text(item)?);
        }
        send(request)
    }

    fn url(&self, coordinates: &Record, item: &dyn Subject) -> Result<Url> {
        let variables = Variables { coordinates, item, is_coordinate_used: Cell::new(false) };
        let (mut url, mut climbs) = (String::new(), false);
        self.url.expression().evaluate_pieces(&variables, |piece| {
            if variables.is_coordinate_used.take() && self.encode_coordinates {
                climbs |= matches!(piece, "." | "..") && !url.contains('?');
                url.extend(utf8_percent_encode(piece, RESERVED));
            } else {
                url.push_str(piece);
            }
        })?;
        if climbs {
            return Err(Error::invalid("a coordinate of only dots cannot be part of a URL's path"));
        }
        url.parse().or_invalid("the URL")
    }
}

struct Variables<'a> {
    coordinates: &'a Record,
    item: &'a dyn Subject,
    is_coordinate_used: Cell<bool>,
}

impl Subject for Variables<'_> {
    fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        let coordinate = self.coordinates.get(name);
        if coordinate.is_null() {
            return self.item.attribute(name);
        }
        self.is_coordinate_used.set(true);
        Some(coordinate.to_text())
    }

    fn for_each_attribute(&self, visit: &mut dyn FnMut(&str, &str)) {
        self.is_coordinate_used.set(true);
        self.coordinates.iter().for_each(|(name, value)| visit(name, &value.to_text()));
        self.item.for_each_attribute(visit);
    }
}
