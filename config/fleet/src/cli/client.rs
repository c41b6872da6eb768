//! Calling the API.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hyper::StatusCode;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use weir_http::Method;
use weir_http::client::{self, Body, Request, Settings};
use weir_net::{Tls, Trust};

use super::output;
use crate::api::access::Profile;
use crate::error::{Error, Result};
use crate::server::{DATA_DIR, PROFILE_FILE};

const LARGEST_RESPONSE: u64 = 64 << 20;

pub struct Client {
    http: client::Client,
    profile: Profile,
    pub prints_json: bool,
}

pub fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

pub fn path<const N: usize>(parts: [&str; N]) -> String {
    parts.map(escaped).join("/")
}

impl Client {
    pub fn open(file: Option<PathBuf>, server: Option<String>, prints_json: bool) -> Result<Self> {
        let file = file.or_else(|| std::env::var_os("WEIR_FLEET_PROFILE").map(PathBuf::from));
        let file = file.unwrap_or_else(|| Path::new(DATA_DIR).join(PROFILE_FILE));
        let unusable = |cause: String| {
            let advice = "the server writes one at its first start, and `weir-fleet keys create` prints one";
            Error::invalid(format_args!("the profile {} is unusable ({cause}); {advice}", file.display()))
        };
        let text = weir_flow::read_text(&file).map_err(unusable)?;
        let mut profile: Profile = serde_json::from_str(&text).map_err(|_| unusable("it is malformed".to_owned()))?;
        profile.server = server.unwrap_or(profile.server).trim_end_matches('/').to_owned();
        if !profile.server.starts_with("https://") {
            return Err(Error::invalid("the server's URL must start with https://"));
        }
        let tls = Tls::new(None, Some(Trust::from_pem(profile.authority.as_bytes()).map_err(Error::invalid)?));
        let settings =
            Settings { tls, read_timeout: Duration::from_secs(120), follow_redirects: false, ..Settings::default() };
        Ok(Self { http: client::Client::new(settings), profile, prints_json })
    }

    /// A refusal is an error with its status, and an unreachable server one with 503.
    pub fn bytes(&mut self, method: Method, path: &str, body: Option<&dyn Body>) -> Result<Vec<u8>> {
        let server = &self.profile.server;
        let mut request = Request::new(method, format!("{server}/api/v1/{path}").parse().map_err(Error::invalid)?);
        request.headers.set("Authorization", format!("Bearer {}", self.profile.key));
        request.body = body;
        let unreachable = |cause: String| Error::busy(format_args!("cannot reach {server}: {cause}"), 1);
        let mut response = self.http.send(request).map_err(|error| unreachable(error.to_string()))?;
        let bytes = response.read_up_to(LARGEST_RESPONSE).map_err(|error| unreachable(error.to_string()))?;
        if response.is_success() {
            return Ok(bytes);
        }
        let status = StatusCode::from_u16(response.status).map_err(Error::invalid)?;
        let refusal: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let findings = serde_json::from_value(refusal["findings"].clone()).unwrap_or_default();
        Err(Error { findings, ..Error::new(status, refusal["error"].as_str().unwrap_or(&status.to_string())) })
    }

    pub fn send(&mut self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let body = (!body.is_null()).then(|| body.to_string());
        let bytes = self.bytes(method, path, body.as_ref().map(|body| body as &dyn Body))?;
        if bytes.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(&bytes).map_err(Error::invalid) }
    }

    pub fn get(&mut self, path: &str) -> Result<Value> {
        self.send(Method::GET, path, &Value::Null)
    }

    pub fn post(&mut self, path: &str, body: &Value) -> Result<Value> {
        self.send(Method::POST, path, body)
    }

    pub fn delete(&mut self, path: &str) -> Result<()> {
        self.send(Method::DELETE, path, &Value::Null).map(drop)
    }

    /// Prints every page of a list.
    pub fn list(&mut self, path: &str, columns: &[&str]) -> Result<()> {
        let (mut rows, separator) = (Vec::new(), if path.contains('?') { '&' } else { '?' });
        loop {
            let mut page = self.get(&format!("{path}{separator}limit=1000&offset={}", rows.len()))?;
            match page["items"].as_array_mut() {
                Some(items) if !items.is_empty() => rows.append(items),
                _ => return self.table(&rows.into(), columns),
            }
        }
    }

    pub fn table(&self, rows: &Value, columns: &[&str]) -> Result<()> {
        if self.prints_json {
            output::json(rows)
        } else {
            output::table(rows.as_array().map_or(&[], Vec::as_slice), columns)
        }
    }

    pub fn show(&self, record: &Value) -> Result<()> {
        if self.prints_json { output::json(record) } else { output::members(record) }
    }
}
