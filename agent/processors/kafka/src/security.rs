//! TLS and SASL.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use weir_api::prelude::*;
use weir_kafka::{Login, Scram, Tokens};
use weir_net::Tls;
use weir_processors_http::AccessTokens;

use crate::options::{Options, SASL_EXTENSION};

#[derive(Properties)]
#[inert("Kerberos Service Name", "it serves only Kerberos", alias = "sasl.kerberos.service.name")]
#[refused("Kerberos Credentials Service", "Kerberos is not supported")]
#[refused("Kerberos User Service", "Kerberos is not supported")]
#[refused("Kerberos Principal", "Kerberos is not supported", alias = "sasl.kerberos.principal")]
#[refused(
    "Kerberos Keytab",
    "Kerberos is not supported",
    alias = "sasl.kerberos.keytab",
    alias = "Kerberos Keytab Path"
)]
#[refused("AWS Profile Name", "AWS_MSK_IAM is not supported")]
pub struct Security {
    /// If unset in a native flow, a login means `SASL_SSL`, TLS settings alone mean `SSL`, and neither `PLAINTEXT`.
    #[property]
    security_protocol: Option<Protocol>,
    /// What to trust, and a client certificate. Without it the system's authorities are trusted.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// A PEM file of the authorities to trust, in place of the service.
    #[property(name = "Security CA", only = cpp)]
    authority: Option<PathBuf>,
    /// A PEM file with the client certificate.
    #[property(only = cpp)]
    security_cert: Option<PathBuf>,
    /// A PEM file with its key.
    #[property(only = cpp)]
    security_private_key: Option<PathBuf>,
    /// The password of that key.
    #[property(only = cpp)]
    security_pass_phrase: Option<Secret>,
    /// How to log in. If unset, `OAUTHBEARER` with a token provider, else `PLAIN`; imported flows must name one.
    #[property(name = "SASL Mechanism")]
    mechanism: Option<Mechanism>,
    /// The user for `PLAIN` and SCRAM.
    #[property(alias = "sasl.username", expand)]
    username: Option<String>,
    /// That user's password.
    #[property(alias = "sasl.password", expand)]
    password: Option<Secret>,
    /// Whether the user and password of SCRAM are a delegation token.
    #[property(alias = "sasl.token.auth", default = "false")]
    token_authentication: bool,
    /// The source of tokens for `OAUTHBEARER`.
    #[property(name = "OAuth2 Access Token Provider Service")]
    tokens: Option<Service<AccessTokens>>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
pub enum Protocol {
    /// No TLS and no login.
    #[choice(name = "PLAINTEXT")]
    Plaintext,
    /// TLS.
    #[choice(name = "SSL")]
    Ssl,
    /// A login without TLS.
    #[choice(name = "SASL_PLAINTEXT")]
    SaslPlaintext,
    /// A login over TLS.
    #[choice(name = "SASL_SSL")]
    SaslSsl,
}

#[derive(Choice, Clone, Copy)]
enum Mechanism {
    /// Sends the password.
    #[choice(name = "PLAIN")]
    Plain,
    /// Proves the password.
    #[choice(name = "SCRAM-SHA-256")]
    Scram256,
    /// The same with a longer hash.
    #[choice(name = "SCRAM-SHA-512")]
    Scram512,
    /// Sends an OAuth token.
    #[choice(name = "OAUTHBEARER")]
    Bearer,
    /// Kerberos, which is refused if the protocol has a login.
    #[choice(name = "GSSAPI")]
    Kerberos,
}

impl Security {
    /// `usual` is the protocol of an imported flow that names none.
    pub fn build(&self, usual: Protocol, options: &Options, setup: &Setup<'_>) -> Result<(Option<Tls>, Option<Login>)> {
        let is_native = setup.dialect() == Dialect::Native;
        let jaas = options.get::<Secret>("sasl.jaas.config")?;
        let has_login = self.username.is_some() || self.tokens.is_some() || jaas.is_some();
        let protocol = self.security_protocol.unwrap_or(match () {
            () if !is_native => usual,
            () if has_login => Protocol::SaslSsl,
            () if self.tls.is_some() || self.authority.is_some() || self.security_cert.is_some() => Protocol::Ssl,
            () => Protocol::Plaintext,
        });
        let tls = matches!(protocol, Protocol::Ssl | Protocol::SaslSsl).then(|| self.tls());
        let login = matches!(protocol, Protocol::SaslPlaintext | Protocol::SaslSsl)
            .then(|| self.login(is_native, jaas.as_ref().map_or("", Secret::expose), options));
        Ok((tls.transpose()?, login.transpose()?))
    }

    fn tls(&self) -> Result<Tls> {
        if let Some(service) = &self.tls {
            return Ok(Tls::clone(service));
        }
        let [authority, certificate, key] =
            [&self.authority, &self.security_cert, &self.security_private_key].map(Option::as_deref);
        let password = self.security_pass_phrase.as_ref().map(Secret::expose);
        Tls::from_pem_files(authority, certificate, key, password).or_blame("Security CA")
    }

    fn login(&self, is_native: bool, jaas: &str, options: &Options) -> Result<Login> {
        let hash = match self.mechanism.or(self.tokens.as_ref().map(|_| Mechanism::Bearer)) {
            None if is_native => None,
            Some(Mechanism::Plain) => None,
            Some(Mechanism::Scram256) => Some(Scram::Sha256),
            Some(Mechanism::Scram512) => Some(Scram::Sha512),
            Some(Mechanism::Bearer) => {
                let tokens = self.tokens.as_ref().ok_or("OAUTHBEARER needs one");
                let tokens = Arc::new(Provider(tokens.or_blame("OAuth2 Access Token Provider Service")?.shared()));
                let extensions = options.starting_with(SASL_EXTENSION).map(|(name, value)| (name.into(), value.into()));
                return Ok(Login::Bearer { tokens, extensions: extensions.collect() });
            }
            None | Some(Mechanism::Kerberos) => {
                let advice = "GSSAPI (Kerberos) is not supported; use PLAIN, SCRAM or OAUTHBEARER";
                return Err(Error::property("SASL Mechanism", advice));
            }
        };
        let given = |own: Option<&str>, name: &str| {
            let value = own.filter(|own| !own.is_empty()).or_else(|| jaas_option(jaas, &name.to_lowercase()));
            value.map(str::to_owned).ok_or("this SASL mechanism needs one").or_blame(name)
        };
        let user = given(self.username.as_deref(), "Username")?;
        let password = given(self.password.as_ref().map(Secret::expose), "Password")?;
        let is_delegation_token = self.token_authentication || jaas_option(jaas, "tokenauth") == Some("true");
        Ok(match hash {
            Some(hash) => Login::Scram { hash, user, password, is_delegation_token },
            None => Login::Plain { user, password },
        })
    }
}

/// A value in `Module required name="value" other='value' third=value;`.
fn jaas_option<'a>(mut rest: &'a str, wanted: &str) -> Option<&'a str> {
    loop {
        let (before, after) = rest.split_once('=')?;
        let (value, after) = (after.trim_start(), after.trim_start().get(1..)?);
        let (value, after) = match value.chars().next()? {
            quote @ ('"' | '\'') => after.split_once(quote)?,
            _ => value.split_once([' ', ';', '\n']).unwrap_or((value, "")),
        };
        if before.split_whitespace().last() == Some(wanted) {
            return Some(value);
        }
        rest = after;
    }
}

struct Provider(Arc<AccessTokens>);

impl Tokens for Provider {
    fn token(&self) -> LocalBoxFuture<'_, weir_kafka::Result<String>> {
        let tokens = Arc::clone(&self.0);
        Box::pin(blocking(move || tokens.token().map_err(weir_kafka::Error::other)))
    }

    fn forget(&self, token: String) -> LocalBoxFuture<'_, ()> {
        let tokens = Arc::clone(&self.0);
        Box::pin(blocking(move || tokens.forget(&token)))
    }
}
