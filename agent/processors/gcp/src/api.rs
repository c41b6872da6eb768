//! Requests to one of Google's services.

use serde_json::Value;
use weir_api::prelude::*;
use weir_cloud::{Link, read_text, refusal, send};
use weir_http::client::{Body, Cancel, Client, Request, Response, Url};
use weir_http::{Headers, Method};
use weir_net::{Credentials, Proxy, ProxyKind};
use weir_processors_http::shared::given;

use crate::credentials::Identity;

/// The reasons that `gcs.error.reason` can have.
const REASONS: [&str; 5] = ["conditionNotMet", "forbidden", "invalid", "notFound", "required"];
/// These come with 403 too.
const THROTTLING: [&str; 3] = ["quotaExceeded", "rateLimitExceeded", "userRateLimitExceeded"];

#[derive(Properties)]
#[inert("Number of Retries", "an outage is waited out, however long", alias = "gcp-retry-count")]
pub(crate) struct Access {
    /// The login.
    #[property(name = "GCP Credentials Provider Service")]
    identity: Service<Identity>,
    /// The project of a topic or a table. Unset, that of the key.
    #[property(name = "Project ID", alias = "gcp-project-id", expand)]
    project: Option<String>,
    /// A URL, or a host and port for HTTPS, to use in place of Google's own: a regional or private address, or an
    /// emulator.
    #[property(name = "Endpoint Override URL", alias = "Storage API URL", alias = "API Endpoint", expand)]
    endpoint: Option<String>,
    /// An HTTP proxy, if there is no proxy service.
    #[property(alias = "gcp-proxy-host", expand)]
    proxy_host: Option<String>,
    /// Its port.
    #[property(alias = "gcp-proxy-port", expand)]
    proxy_port: Option<u16>,
    /// The user for that proxy.
    #[property(name = "HTTP Proxy Username", alias = "gcp-proxy-user-name", expand)]
    proxy_user: Option<String>,
    /// That user's password.
    #[property(name = "HTTP Proxy Password", alias = "gcp-proxy-user-password", expand)]
    proxy_password: Option<Secret>,
    #[property(flatten)]
    link: Link,
}

impl Access {
    pub fn project(&self) -> Result<&str> {
        let project = given(&self.project).or(self.identity.project.as_deref());
        project.ok_or("a value is required, since the login names no project").or_blame("Project ID")
    }

    /// `service` starts the name of Google's own host.
    pub fn open(&self, service: &str) -> Result<Api> {
        let base = match given(&self.endpoint) {
            Some(url) if url.contains("://") => url.trim_end_matches('/').to_owned(),
            Some(host) => format!("https://{}", host.trim_end_matches(":443")),
            None => format!("https://{service}.googleapis.com"),
        };
        base.parse::<Url>().or_blame("Endpoint Override URL")?;
        let mut settings = self.link.settings()?;
        if let (None, Some(host)) = (&settings.proxy, given(&self.proxy_host)) {
            let port = self.proxy_port.ok_or("a proxy needs its port").or_blame("Proxy Port")?;
            let credentials =
                Credentials::from_settings(given(&self.proxy_user), self.proxy_password.as_ref().map(Secret::expose));
            settings.proxy = Some(Proxy { kind: ProxyKind::Http, host: host.to_owned(), port, credentials });
        }
        Ok(Api { identity: self.identity.clone(), base, client: Client::new(settings) })
    }
}

pub(crate) struct Api {
    identity: Service<Identity>,
    base: String,
    client: Client,
}

impl Api {
    pub fn canceller(&self) -> Cancel {
        self.client.canceller()
    }

    /// `target` is the path and the query, escaped. Any status is a response.
    pub fn exchange(
        &mut self,
        method: Method,
        target: &str,
        mut headers: Headers,
        body: Option<&dyn Body>,
    ) -> Result<Response> {
        if let Some(tokens) = &self.identity.tokens {
            headers.add("Authorization", tokens.header()?);
        }
        let url = format!("{}{target}", self.base).parse().map_err(Error::invalid)?;
        let response = send(&mut self.client, Request { headers, body, ..Request::new(method, url) })?;
        if let (401, Some(tokens)) = (response.status, &self.identity.tokens) {
            tokens.forget();
        }
        Ok(response)
    }

    pub fn get(&mut self, target: &str, headers: Headers) -> Result<Response> {
        self.exchange(Method::GET, target, headers, None)
    }

    pub fn post_json(&mut self, target: &str, mut headers: Headers, body: &dyn Body) -> Result<Response> {
        headers.add("Content-Type", "application/json; charset=UTF-8");
        self.exchange(Method::POST, target, headers, Some(body))
    }
}

pub(crate) fn accepted(mut response: Response) -> Result<Response> {
    if response.is_success() {
        return Ok(response);
    }
    let answer: Value = serde_json::from_str(&read_text(&mut response).unwrap_or_default()).unwrap_or_default();
    let reason = answer["error"]["errors"][0]["reason"].as_str().unwrap_or_default();
    let status = if THROTTLING.contains(&reason) { 429 } else { response.status };
    let error = refusal(&response, status, answer["error"]["message"].as_str().unwrap_or(&response.reason));
    let known = REASONS.into_iter().filter(|known| *known == reason);
    Err(known.fold(error, |error, reason| error.marking("gcs.error.reason", reason)))
}

/// The JSON of a success.
pub(crate) fn resource(response: Response) -> Result<Value> {
    serde_json::from_str(&read_text(&mut accepted(response)?)?).or_unavailable("the answer is not JSON")
}

/// Google writes large numbers as text.
pub(crate) fn text_at(resource: &Value, pointer: &str) -> Option<String> {
    match resource.pointer(pointer)? {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
