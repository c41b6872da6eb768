//! Requests to the server, over one kept connection.

use std::time::Duration;

use serde::Serialize;
use weir_c2::{LARGEST_REPLY, Refusal};
use weir_http::Method;
use weir_http::client::{Body, Cancel, Client, Request, Response, Settings};
use weir_net::{Proxy, Tls};

/// Compressing takes some 300 KiB of memory, which is not worth it for less.
pub const WORTH_COMPRESSING: usize = 16 << 10;
const LONGEST_REFUSAL: u64 = 1024;

pub struct Link {
    settings: Settings,
    client: Client,
}

#[derive(Debug, Default)]
pub struct Failure {
    pub message: String,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

impl From<Failure> for String {
    fn from(failure: Failure) -> Self {
        failure.message
    }
}

impl Failure {
    /// Whether a new certificate might help.
    pub fn blames_certificate(&self) -> bool {
        self.status.map_or_else(|| self.message.contains("our certificate"), |status| status == 401)
    }
}

impl Link {
    pub fn new(tls: Tls, proxy: Option<Proxy>, read_timeout: Duration) -> Self {
        let settings = Settings { tls, proxy, read_timeout, idle_connections: 1, ..Settings::default() };
        Self { client: Client::new(settings.clone()), settings }
    }

    /// Drops the connection, and goes on with changed settings.
    pub fn reconnect(&mut self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.settings);
        self.client = Client::new(self.settings.clone());
    }

    pub fn canceller(&self) -> Cancel {
        self.client.canceller()
    }

    /// Returns the body of the answer. The request is compressed if it has more than `most_plain` bytes.
    pub fn post(&mut self, url: &str, message: &impl Serialize, most_plain: usize) -> Result<Vec<u8>, Failure> {
        let body = serde_json::to_vec(message).map_err(|error| error.to_string())?;
        read(
            self.send(url, &[("Content-Type", "application/json")], Some(&body), body.len() > most_plain)?,
            LARGEST_REPLY,
        )
    }

    /// A POST if there is a body, else a GET. Any status but success is a failure.
    pub fn send(
        &mut self,
        url: &str,
        headers: &[(&str, &str)],
        body: Option<&dyn Body>,
        gzip: bool,
    ) -> Result<Response, Failure> {
        let url = url.parse().map_err(|error: weir_http::client::Error| error.to_string())?;
        let mut request =
            Request { body, gzip, ..Request::new(if body.is_some() { Method::POST } else { Method::GET }, url) };
        // Its query may hold a key.
        let place = format!("{}{}", request.url.host(), request.url.path());
        headers.iter().for_each(|(name, value)| request.headers.set((*name).to_owned(), *value));
        let mut response = self.client.send(request).map_err(|error| format!("cannot call {place}: {error}"))?;
        if response.is_success() {
            return Ok(response);
        }
        let refusal = response.read_up_to(LONGEST_REFUSAL).ok().and_then(|body| serde_json::from_slice(&body).ok());
        let cause = refusal.map_or_else(|| response.reason.clone(), |refusal: Refusal| refusal.error);
        let message = format!("{place} answers {}: {cause}", response.status);
        Err(Failure { message, status: Some(response.status), retry_after: response.retry_after() })
    }
}

pub fn read(mut response: Response, limit: usize) -> Result<Vec<u8>, Failure> {
    let body = response.read_up_to(limit as u64 + 1).map_err(|error| format!("the answer broke off: {error}"))?;
    if body.len() > limit {
        return Err(format!("the answer is over the limit of {} MiB", limit >> 20).into());
    }
    Ok(body)
}
