//! RestLookupService.

mod call;
mod request;

use std::sync::Arc;

use weir_api::prelude::*;
use weir_http::client::{Authentication, Settings};
use weir_net::Credentials;
use weir_processors_http::{AccessTokens, time_limit};
use weir_record::{Entries, Lookup, LookupService, ReaderService, RecordPath};

use self::call::Caller;
use self::request::RequestProperties;

/// Asks an HTTP server for each look-up, and gives the first record of its answer.
///
/// The coordinates `request.method` (`get`, `post`, `put` or `delete`), `request.body` and `mime.type` shape the
/// request. An empty answer is no match, and one over 16 MiB is an error. No answer, a redirect that cannot be
/// followed, 5xx, 401, 403, 407, 408 and 429 are an outage: the item waits, and is tried again.
///
/// Tested against a scripted server.
#[derive(Service)]
pub struct RestLookupService {
    #[property(flatten)]
    request: RequestProperties,
    /// Reads the answer.
    #[property(alias = "rest-lookup-record-reader")]
    record_reader: Service<ReaderService>,
    /// The part of the answer to give. A value that is no record is put in one, under its own name.
    #[property(alias = "rest-lookup-record-path", expand)]
    record_path: Option<RecordPath>,
    /// What the other statuses from 400 to 499 mean.
    #[property(alias = "rest-lookup-response-handling-strategy", default = "RETURNED", native_default = "INTERPRETED")]
    response_handling_strategy: Handling,
    /// Our certificate and the authorities for `https`. Unset, the server is checked against the system's authorities.
    #[property(name = "SSL Context Service", alias = "rest-lookup-ssl-context-service")]
    tls: Option<Service<weir_net::Tls>>,
    /// The proxy to go through.
    #[property]
    proxy_configuration_service: Option<Service<Option<weir_net::Proxy>>>,
    /// How to log in. Unset, it follows from whether a user or a token provider is given.
    #[property(alias = "rest-lookup-authentication-strategy")]
    authentication_strategy: Option<Login>,
    /// The source of bearer tokens.
    #[property(name = "OAuth2 Access Token Provider", alias = "rest-lookup-oauth2-access-token-provider")]
    tokens: Option<Service<AccessTokens>>,
    /// The user for Basic or Digest authentication.
    #[property(alias = "rest-lookup-basic-auth-username", expand)]
    basic_authentication_username: Option<String>,
    /// That user's password.
    #[property(alias = "rest-lookup-basic-auth-password", expand)]
    basic_authentication_password: Option<Secret>,
    /// Answer the server's Digest challenge instead of sending the password.
    #[property(alias = "rest-lookup-digest-auth", default = "false")]
    use_digest_authentication: bool,
    /// The time for making a connection, and again for its TLS handshake.
    #[property(alias = "rest-lookup-connection-timeout", default = "5 secs")]
    connection_timeout: Duration,
    /// How long the server may be silent.
    #[property(alias = "rest-lookup-read-timeout", default = "15 secs")]
    read_timeout: Duration,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Handling {
    /// The answer is read like any other.
    #[choice(name = "RETURNED")]
    Returned,
    /// The look-up fails.
    #[choice(name = "EVALUATED")]
    Evaluated,
    /// 404 and 410 are no match, and with the rest the look-up fails. Not in NiFi.
    #[choice(name = "INTERPRETED")]
    Interpreted,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Login {
    /// As if unset, since NiFi sends a login that is given all the same.
    #[choice(name = "NONE")]
    Unstated,
    /// With the user and the password.
    #[choice(name = "BASIC")]
    Basic,
    /// With a bearer token.
    #[choice(name = "OAUTH2")]
    OAuth2,
}

impl Provide for RestLookupService {
    type Service = LookupService;

    fn provide(mut self, _setup: &mut Setup<'_>) -> Result<LookupService> {
        match self.authentication_strategy {
            Some(Login::Basic) => self.tokens = None,
            Some(Login::OAuth2) if self.tokens.is_none() => {
                return Err(Error::property("OAuth2 Access Token Provider", "OAuth2 needs one"));
            }
            Some(Login::OAuth2) => self.basic_authentication_username = None,
            Some(Login::Unstated) | None => {}
        }
        self.request.check()?;
        Ok(Box::new(Remote(Arc::new(Caller::new(self.client_settings()?, self)))))
    }
}

impl RestLookupService {
    fn client_settings(&self) -> Result<Settings> {
        let user = self.basic_authentication_username.as_deref().filter(|user| !user.is_empty());
        let login = Credentials::from_settings(user, self.basic_authentication_password.as_ref().map(Secret::expose));
        if login.is_some() && self.tokens.is_some() {
            return Err(Error::property("Authentication Strategy", "choose between the login and OAuth2"));
        }
        let scheme = if self.use_digest_authentication { Authentication::Digest } else { Authentication::Basic };
        Ok(Settings {
            tls: self.tls.as_deref().cloned().unwrap_or_default(),
            proxy: self.proxy_configuration_service.as_deref().cloned().flatten(),
            connect_timeout: time_limit(self.connection_timeout, "Connection Timeout")?,
            read_timeout: time_limit(self.read_timeout, "Read Timeout")?,
            follow_redirects: true,
            authentication: login.map(scheme),
            ..Settings::default()
        })
    }
}

struct Remote(Arc<Caller>);

impl Lookup for Remote {
    fn required_keys(&self) -> Vec<String> {
        Vec::new()
    }

    fn entries(&self, _contents: &Contents) -> Result<Arc<dyn Entries>> {
        Ok(self.0.clone())
    }

    fn is_slow(&self) -> bool {
        true
    }
}
