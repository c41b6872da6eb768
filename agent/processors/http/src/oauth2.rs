use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;
use weir_api::ErrorKind;
use weir_api::prelude::*;
use weir_http::Method;
use weir_http::client::{Authentication, Client, Request, Url};
use weir_net::Credentials;

use crate::values::{Address, Reach, given};

const LARGEST_ANSWER: u64 = 256 * 1024;
const FORM_PREFIX: &str = "FORM.";

/// Gets OAuth 2.0 access tokens, and renews them when they expire.
///
/// The first token is fetched when a request needs it, so the agent starts while the authorization server is away.
/// While no token can be had, items wait. A refresh token that the server replaces is kept in memory only: after a
/// restart the one in the flow is used again. Tested against a fake written from RFC 6749.
#[derive(Service)]
#[inert("HTTP Protocols", "HTTP/1.1 is always used")]
pub struct StandardOauth2AccessTokenProvider {
    /// The token endpoint.
    #[property(name = "Authorization Server URL", expand)]
    url: Address,
    /// Where the client's id and secret are sent.
    #[property(default = "REQUEST_BODY")]
    client_authentication_strategy: ClientAuthentication,
    /// What is exchanged for a token.
    #[property(default = "password")]
    grant_type: Grant,
    /// The user, for the `password` grant.
    #[property(alias = "service-user-name", expand)]
    username: Option<String>,
    /// That user's password.
    #[property(alias = "service-password")]
    password: Option<Secret>,
    /// The token to start from, for the `refresh_token` grant.
    #[property(expand)]
    refresh_token: Option<Secret>,
    /// The client's id.
    #[property(name = "Client ID", expand)]
    client_id: Option<String>,
    /// The client's secret.
    #[property]
    client_secret: Option<Secret>,
    /// The scopes to ask for, separated by spaces.
    #[property]
    scope: Option<String>,
    /// The resource that the token is for (RFC 8707).
    #[property]
    resource: Option<String>,
    /// The audience that the token is for (RFC 8693).
    #[property]
    audience: Option<String>,
    /// Renew a token this long before it expires.
    #[property(default = "0 s", expand)]
    refresh_window: Duration,
    /// How long a token lasts if the server does not say.
    #[property(default = "1 hour")]
    default_expiration_time: Duration,
    #[property(flatten)]
    reach: Reach,
    /// A property named `FORM.name` adds the field `name` to each request for a token.
    #[property(dynamic)]
    fields: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum ClientAuthentication {
    /// As fields of the form.
    #[choice(name = "REQUEST_BODY")]
    RequestBody,
    /// In the `Authorization` header.
    #[choice(name = "BASIC_AUTHENTICATION")]
    Basic,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Grant {
    /// A user's name and password.
    #[choice(name = "password", alias = "User Password")]
    Password,
    /// The client's own id and secret.
    #[choice(name = "client_credentials")]
    ClientCredentials,
    /// A refresh token that was issued earlier.
    #[choice(name = "refresh_token")]
    RefreshToken,
}

impl StandardOauth2AccessTokenProvider {
    fn grant(&self) -> Result<String> {
        fn required<'a>(value: Option<&'a str>, property: &str) -> Result<&'a str> {
            value.ok_or("a value is required for this grant type").or_blame(property)
        }
        Ok(match self.grant_type {
            Grant::Password => encode([
                ("grant_type", "password"),
                ("username", required(given(&self.username), "Username")?),
                ("password", required(self.password.as_ref().map(Secret::expose), "Password")?),
            ]),
            Grant::ClientCredentials => {
                required(given(&self.client_id), "Client ID")?;
                encode([("grant_type", "client_credentials")])
            }
            Grant::RefreshToken => {
                refresh_grant(required(self.refresh_token.as_ref().map(Secret::expose), "Refresh Token")?)
            }
        })
    }

    fn common_fields(&self) -> Result<String> {
        let mut form = form_urlencoded::Serializer::new(String::new());
        let in_body = self.client_authentication_strategy == ClientAuthentication::RequestBody;
        let declared = [
            ("client_id", given(&self.client_id).filter(|_| in_body)),
            ("client_secret", self.client_secret.as_ref().map(Secret::expose).filter(|_| in_body)),
            ("scope", given(&self.scope)),
            ("resource", given(&self.resource)),
            ("audience", given(&self.audience)),
        ];
        form.extend_pairs(declared.into_iter().filter_map(|(name, value)| Some((name, value?))));
        for (property, value) in &self.fields {
            let name = property.strip_prefix(FORM_PREFIX).ok_or("an added field's name starts with `FORM.`");
            form.append_pair(name.or_blame(property)?, &value.text(&NoAttributes).or_blame(property)?);
        }
        Ok(form.finish())
    }
}

impl Provide for StandardOauth2AccessTokenProvider {
    type Service = AccessTokens;

    fn provide(self, _: &mut Setup<'_>) -> Result<AccessTokens> {
        let mut settings = self.reach.settings();
        // A redirect would carry the secrets in the form to whoever it names.
        settings.follow_redirects = false;
        if self.client_authentication_strategy == ClientAuthentication::Basic {
            let secret = self.client_secret.as_ref().map(Secret::expose);
            settings.authentication =
                Credentials::from_settings(given(&self.client_id), secret).map(Authentication::Basic);
        }
        Ok(AccessTokens(Mutex::new(Issuer {
            client: Client::new(settings),
            grant: self.grant()?,
            common_fields: self.common_fields()?,
            url: self.url.0,
            refresh_window: self.refresh_window,
            default_lifetime: self.default_expiration_time,
            current: None,
            refresh_token: None,
        })))
    }
}

/// Bearer tokens for requests. Both methods block, and processors that share the service wait for one renewal.
pub struct AccessTokens(Mutex<Issuer>);

impl AccessTokens {
    /// A token that has not expired.
    pub fn token(&self) -> Result<String> {
        let mut issuer = self.0.lock();
        let token = match issuer.current.take() {
            Some(token) if token.asked.elapsed() < token.lifetime => token,
            _ => issuer.renew().map_err(|error| Error::unavailable(error).context("cannot get an OAuth2 token"))?,
        };
        Ok(issuer.current.insert(token).value.clone())
    }

    /// Gives up a token that a server has refused.
    pub fn forget(&self, refused: &str) {
        self.0.lock().current.take_if(|token| token.value == refused);
    }
}

struct Issuer {
    client: Client,
    url: Url,
    grant: String,
    common_fields: String,
    refresh_window: Duration,
    default_lifetime: Duration,
    current: Option<Token>,
    refresh_token: Option<String>,
}

struct Token {
    value: String,
    asked: Instant,
    lifetime: Duration,
}

impl Issuer {
    fn renew(&mut self) -> Result<Token> {
        if let Some(grant) = self.refresh_token.as_deref().map(refresh_grant) {
            match self.ask(grant) {
                // Only after a refusal: a server that sees a replaced refresh token again may revoke its successors.
                Err(error) if error.kind() == ErrorKind::Refused => {}
                outcome => return outcome,
            }
        }
        self.ask(self.grant.clone())
    }

    fn ask(&mut self, grant: String) -> Result<Token> {
        let asked = Instant::now();
        let form = if self.common_fields.is_empty() { grant } else { format!("{grant}&{}", self.common_fields) };
        let mut request = Request { body: Some(&form), ..Request::new(Method::POST, self.url.clone()) };
        request.headers.add("Content-Type", "application/x-www-form-urlencoded");
        request.headers.add("Accept", "application/json");
        let mut response = self.client.send(request).map_err(Error::unavailable)?;
        let body = response.read_up_to(LARGEST_ANSWER).map_err(Error::unavailable)?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !response.is_success() {
            // Only the error's code: its description may quote what we sent.
            let code = answer["error"].as_str().unwrap_or(&response.reason);
            let is_final = response.status < 500 && !matches!(response.status, 408 | 429);
            let kind = if is_final { ErrorKind::Refused } else { ErrorKind::Unavailable };
            return Err(Error::new(kind, format!("the server answered {} {code:.64}", response.status)));
        }
        let is_valid = |token: &&str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        let value = answer["access_token"].as_str().filter(is_valid);
        let value = value.ok_or_else(|| Error::unavailable("the answer holds no valid `access_token`"))?.to_owned();
        if let Some(token) = answer["refresh_token"].as_str().filter(|token| !token.is_empty()) {
            self.refresh_token = Some(token.to_owned());
        }
        // Some servers write the number as text.
        let seconds = answer["expires_in"].as_f64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
        let lifetime = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()).unwrap_or(self.default_lifetime);
        Ok(Token { value, asked, lifetime: lifetime.saturating_sub(self.refresh_window) })
    }
}

fn refresh_grant(token: &str) -> String {
    encode([("grant_type", "refresh_token"), ("refresh_token", token)])
}

fn encode<const N: usize>(fields: [(&str, &str); N]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}
