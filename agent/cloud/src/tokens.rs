//! Bearer tokens that renew.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use weir_api::{Error, Result};
use weir_http::Method;
use weir_http::client::{Client, Request, Settings, Url};

use crate::{read_text, send};

/// A token is renewed this long before its end, or halfway if that is later.
const MARGIN: Duration = Duration::from_secs(300);
const USUAL_LIFETIME: u32 = 3600;

/// Where to post which form.
pub struct TokenRequest {
    pub url: Url,
    pub form: String,
}

/// The processors that share it wait for one renewal.
pub struct Tokens {
    grant: Box<dyn Fn() -> Result<TokenRequest> + Send + Sync>,
    held: Mutex<(Client, Option<Token>)>,
}

struct Token {
    header: String,
    renewal: Instant,
}

impl Tokens {
    /// `grant` is called for each renewal.
    pub fn new(settings: Settings, grant: impl Fn() -> Result<TokenRequest> + Send + Sync + 'static) -> Self {
        Self { grant: Box::new(grant), held: Mutex::new((Client::new(settings), None)) }
    }

    /// The value of the header `Authorization`. Whatever keeps us from a token is an outage.
    pub fn header(&self) -> Result<String> {
        let (client, held) = &mut *self.held.lock();
        let token = match held.take().filter(|token| Instant::now() < token.renewal) {
            Some(token) => token,
            None => self.renew(client).map_err(|cause| Error::unavailable(cause).context("cannot get a token"))?,
        };
        Ok(held.insert(token).header.clone())
    }

    /// Gives up the token, after a service has refused it.
    pub fn forget(&self) {
        self.held.lock().1 = None;
    }

    fn renew(&self, client: &mut Client) -> Result<Token> {
        let (TokenRequest { url, form }, asked) = ((self.grant)()?, Instant::now());
        let mut request = Request { body: Some(&form), ..Request::new(Method::POST, url) };
        request.headers.add("Content-Type", "application/x-www-form-urlencoded");
        let mut response = send(client, request)?;
        let answer: Value = serde_json::from_str(&read_text(&mut response)?).unwrap_or_default();
        let is_valid = |token: &&str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        let Some(token) = answer["access_token"].as_str().filter(is_valid) else {
            // Only the error's code: its description may quote what we sent.
            let (status, code) = (response.status, answer["error"].as_str().unwrap_or(&response.reason));
            return Err(Error::refused(format!("the credentials were answered with {status} {code:.64}")));
        };
        let seconds = answer["expires_in"].as_u64().and_then(|seconds| u32::try_from(seconds).ok());
        let lifetime = Duration::from_secs(seconds.unwrap_or(USUAL_LIFETIME).into());
        Ok(Token { header: format!("Bearer {token}"), renewal: asked + (lifetime - MARGIN.min(lifetime / 2)) })
    }
}
