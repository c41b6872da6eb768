//! Signed requests to one service. Everything here blocks.

use std::sync::Arc;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use ring::digest;
use serde_json::Value;
use weir_api::prelude::*;
use weir_api::{ErrorKind, Property, ValueInfo};
use weir_http::client::{self, Body, Cancel, Client, Request, Response, Settings, Url};
use weir_http::{Headers, Method};
use weir_processors_http::shared::AGENT;

use crate::credentials::Identity;
use crate::fault::{Answered, Fault, LONGEST_REFUSAL};
use crate::signing::Signed;
use crate::wire::{each_piece, whole_answer};

/// The services allow five minutes, and S3 fifteen.
const TOLERATED_SKEW: SignedDuration = SignedDuration::from_mins(4);

#[derive(Clone)]
pub struct Endpoint {
    pub is_secure: bool,
    /// With the port, unless that is the usual one.
    pub host: String,
    /// Empty, or with a slash before it and none after.
    pub path: String,
}

impl Endpoint {
    pub fn url(&self, path: &str) -> String {
        format!("{}://{}{}{path}", if self.is_secure { "https" } else { "http" }, self.host, self.path)
    }
}

impl Property for Endpoint {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        if text.contains(['?', '#', '@']) {
            return Err("an endpoint has no query and no login".into());
        }
        let text = if text.contains("://") { text.to_owned() } else { format!("https://{}", text.trim()) };
        let url: Url = text.parse().map_err(|error: client::Error| error.to_string())?;
        let (is_secure, whole) = (url.is_secure(), url.to_string());
        let host = whole.split('/').nth(2).unwrap_or_default();
        let host = host.strip_suffix(if is_secure { ":443" } else { ":80" }).unwrap_or(host);
        Ok(Self { is_secure, host: host.to_owned(), path: url.path().trim_end_matches('/').to_owned() })
    }
}

pub struct Call<'a> {
    pub method: Method,
    pub endpoint: Endpoint,
    /// Escaped.
    pub path: String,
    /// From [`query`](crate::wire::query).
    pub query: String,
    pub headers: Headers,
    pub body: Option<&'a dyn Body>,
}

/// One task's way to a service.
pub struct Aws {
    client: Client,
    identity: Arc<Identity>,
    /// Its name in signatures and host names.
    service: &'static str,
    pub region: String,
    pub own_endpoint: Option<Endpoint>,
    /// The service's time at some moment, once ours has proved wrong.
    correction: Option<(Instant, Timestamp)>,
}

impl Aws {
    pub fn new(service: &'static str, region: String, identity: Arc<Identity>, settings: Settings) -> Self {
        let client = Client::new(Settings { follow_redirects: false, ..settings });
        Self { client, identity, service, region, own_endpoint: None, correction: None }
    }

    pub fn canceller(&self) -> Cancel {
        self.client.canceller()
    }

    pub fn now(&self) -> Timestamp {
        self.correction
            .and_then(|(moment, time)| time.checked_add(moment.elapsed()).ok())
            .unwrap_or_else(Timestamp::now)
    }

    pub fn endpoint(&self) -> Endpoint {
        self.own_endpoint.clone().unwrap_or_else(|| {
            let domain = match self.region.split('-').next() {
                Some("cn") => "amazonaws.com.cn",
                Some("eusc") => "amazonaws.eu",
                _ => "amazonaws.com",
            };
            let host = format!("{}.{}.{domain}", self.service, self.region);
            Endpoint { is_secure: true, host, path: String::new() }
        })
    }

    pub fn call(&self, method: Method, path: String) -> Call<'static> {
        Call { method, endpoint: self.endpoint(), path, query: String::new(), headers: Headers::default(), body: None }
    }

    /// Any status is a response. A request that was refused while our clock was wrong is sent again.
    pub fn exchange(&mut self, call: &Call<'_>) -> Result<Response> {
        let payload_hash = self.payload_hash(call)?;
        let mut response = self.attempt(call, &payload_hash)?;
        let is_skewed = |time: &Timestamp| time.duration_since(self.now()).abs() > TOLERATED_SKEW;
        let Some(time) = time_of(&response).filter(|_| matches!(response.status, 400 | 401 | 403)).filter(is_skewed)
        else {
            return Ok(response);
        };
        log::warn!(
            "the clock says {:.0} and {} says {time}, which is now used to sign",
            self.now(),
            call.endpoint.host
        );
        self.correction = Some((Instant::now(), time));
        response.discard();
        self.attempt(call, &payload_hash)
    }

    /// Only 2xx is a response.
    pub fn send(&mut self, call: &Call<'_>) -> Answered<Response> {
        let mut response = self.exchange(call)?;
        if response.is_success() {
            return Ok(response);
        }
        // A refusal stands even if its text was cut short.
        let body = response.read_up_to(LONGEST_REFUSAL).unwrap_or_default();
        Err(self.fault(&response, &body))
    }

    pub fn fault(&self, response: &Response, body: &[u8]) -> Fault {
        let fault = Fault::of_answer(response, &String::from_utf8_lossy(body));
        if fault.is_of_credentials() {
            self.identity.forget();
        }
        fault
    }

    pub fn text(&mut self, call: &Call<'_>) -> Answered<String> {
        Ok(whole_answer(&mut self.send(call)?)?)
    }

    /// An action of a service that speaks JSON, in version `1.0` or `1.1` of that protocol.
    pub fn json(&mut self, version: &str, action: &str, body: &str) -> Answered<Value> {
        let mut call = Call { body: Some(&body), ..self.call(Method::POST, "/".into()) };
        call.headers.add("Content-Type", format!("application/x-amz-json-{version}"));
        call.headers.add("X-Amz-Target", action);
        Ok(serde_json::from_str(&self.text(&call)?).or_unavailable("the answer is not the service's JSON")?)
    }

    /// An action of a service that takes a form.
    pub fn form(&mut self, form: &str) -> Answered<Response> {
        let mut call = Call { body: Some(&form), ..self.call(Method::POST, "/".into()) };
        call.headers.add("Content-Type", "application/x-www-form-urlencoded; charset=utf-8");
        self.send(&call)
    }

    fn payload_hash(&self, call: &Call<'_>) -> Result<String> {
        // TLS already protects the content, and hashing it is most of an upload's work.
        if self.service == "s3" && call.endpoint.is_secure && call.body.is_some() {
            return Ok("UNSIGNED-PAYLOAD".into());
        }
        let mut hash = digest::Context::new(&digest::SHA256);
        each_piece(call.body.unwrap_or(&""), |piece| hash.update(piece))?;
        Ok(hex::encode(hash.finish()))
    }

    fn attempt(&mut self, call: &Call<'_>, payload_hash: &str) -> Result<Response> {
        let Call { method, endpoint, path, query, body, .. } = call;
        let mark = if query.is_empty() { "" } else { "?" };
        let url: Url = format!("{}{mark}{query}", endpoint.url(path)).parse().map_err(Error::invalid)?;
        let mut headers = call.headers.clone();
        headers.set("Host", &endpoint.host);
        if self.service == "s3" {
            headers.set("X-Amz-Content-Sha256", payload_hash);
        }
        if let Some(keys) = self.identity.keys()? {
            let (service, region, time) = (self.service, &*self.region, self.now());
            Signed { method: method.as_str(), path: url.path(), query, payload_hash, service, region, time }
                .sign(&keys, &mut headers);
        }
        // Also keeps the client from unpacking an object that was stored compressed.
        for (name, value) in [("Accept-Encoding", "identity"), ("User-Agent", AGENT)] {
            if headers.get(name).is_none() {
                headers.add(name, value);
            }
        }
        let response = self.client.send(Request { headers, body: *body, ..Request::new(method.clone(), url) });
        response.map_err(|error| match error {
            client::Error::Invalid(cause) => Error::invalid(cause),
            client::Error::Io(cause) => {
                // A server may hang up on one item every time.
                let kind = if self.client.reached_server() { ErrorKind::Refused } else { ErrorKind::Unavailable };
                Error::new(kind, cause).context(format_args!("no answer from {}", endpoint.host))
            }
        })
    }
}

/// The time by the server's clock.
pub fn time_of(response: &Response) -> Option<Timestamp> {
    http_time(response.headers.get("Date")?)
}

pub fn http_time(text: &str) -> Option<Timestamp> {
    httpdate::parse_http_date(text).ok()?.try_into().ok()
}
