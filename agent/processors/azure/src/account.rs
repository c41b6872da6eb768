//! A storage account: where it is, and how a request proves its right.

use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use weir_api::prelude::*;
use weir_cloud::Tokens;
use weir_http::client::{Request, Url};

const PUBLIC_CLOUD: &str = "core.windows.net";
/// In the order in which they are signed, after `Content-Length`.
const SIGNED_HEADERS: [&str; 8] = [
    "Content-MD5",
    "Content-Type",
    "Date",
    "If-Modified-Since",
    "If-Match",
    "If-None-Match",
    "If-Unmodified-Since",
    "Range",
];

pub struct Account {
    pub(crate) name: String,
    pub(crate) suffix: Option<String>,
    /// The URLs that a connection string gives, by service.
    pub(crate) endpoints: Vec<(&'static str, String)>,
    pub(crate) scheme: String,
    pub(crate) login: Login,
}

pub(crate) enum Login {
    /// `None` if the key is not Base64.
    Key(Option<hmac::Key>),
    Signature(String),
    Principal(Box<Tokens>),
}

pub(crate) fn sign(key: &hmac::Key, text: &str) -> String {
    BASE64_STANDARD.encode(hmac::sign(key, text.as_bytes()))
}

impl Account {
    /// The URL of the service `blob` or `queue`, without a final slash.
    pub(crate) fn endpoint(&self, service: &str, suffix: Option<&str>) -> Result<String> {
        let url = match self.endpoints.iter().find(|(name, _)| *name == service) {
            Some((_, url)) => url.trim_end_matches('/').to_owned(),
            None if self.name.is_empty() => return Err(Error::property("Storage Account Name", "a value is required")),
            None => {
                // Some generations include a service in the suffix.
                let suffix = suffix.or(self.suffix.as_deref()).unwrap_or(PUBLIC_CLOUD).trim_start_matches('.');
                let is_service = |label: &str| matches!(label, "blob" | "queue");
                let mut labels: Vec<_> =
                    suffix.split('.').map(|it| if is_service(it) { service } else { it }).collect();
                if !labels.contains(&service) {
                    labels.insert(0, service);
                }
                format!("{}://{}.{}", self.scheme, self.name, labels.join("."))
            }
        };
        url.parse::<Url>().map_err(Error::fatal).map(|_| url)
    }

    /// What `Authorization` must say for a request that is otherwise complete. `query` is sorted and not escaped.
    pub(crate) fn authorization(&self, request: &Request<'_>, query: &[(&str, &str)]) -> Result<Option<String>> {
        let key = match &self.login {
            Login::Signature(_) => return Ok(None),
            Login::Principal(tokens) => return tokens.header().map(Some),
            Login::Key(key) => key.as_ref().ok_or_else(|| Error::unavailable("the account key is not Base64"))?,
        };
        let size = request.body.map(|body| body.size()).filter(|&size| size > 0).map(|size| size.to_string());
        let mut text = format!("{}\n\n\n{}\n", request.method, size.unwrap_or_default());
        text.extend(SIGNED_HEADERS.iter().flat_map(|name| [request.headers.get(name).unwrap_or_default(), "\n"]));
        let mut own: Vec<_> = request.headers.iter().filter(|(name, _)| name.starts_with("x-ms-")).collect();
        own.sort_by_cached_key(|(name, _)| collation_key(name));
        for (name, value) in own {
            let _ = writeln!(text, "{}:{value}", name.to_ascii_lowercase());
        }
        text.extend(["/", &self.name, request.url.path()]);
        text.extend(query.iter().flat_map(|(name, value)| ["\n", name, ":", value]));
        Ok(Some(format!("SharedKey {}:{}", self.name, sign(key, &text))))
    }
}

/// The service sorts names as .NET does: hyphens count for nothing, and an underscore comes before the digits.
fn collation_key(name: &str) -> Vec<u8> {
    name.bytes().filter(|&it| it != b'-').map(|it| if it == b'_' { 0 } else { it.to_ascii_lowercase() }).collect()
}
