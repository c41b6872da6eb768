//! Who we are to the cluster.

use base64::prelude::{BASE64_STANDARD, Engine};
use weir_api::prelude::*;
use weir_http::Headers;
use weir_net::Credentials;
use weir_processors_http::AccessTokens;

#[derive(Properties)]
pub(super) struct AuthorizationProperties {
    /// How to log in. Unset, it is `API_KEY` or `JWT` if a key or a token provider is given, and else `BASIC`.
    #[property]
    authorization_scheme: Option<Scheme>,
    /// The user for `BASIC`. Without one, no login is sent.
    #[property(alias = "el-cs-username", expand)]
    username: Option<String>,
    /// That user's password.
    #[property(alias = "el-cs-password", expand)]
    password: Option<Secret>,
    /// The id of the API key. Leave it out if the key is in its encoded form, which includes the id.
    #[property(name = "API Key ID")]
    api_key_id: Option<String>,
    /// The API key.
    #[property(name = "API Key")]
    api_key: Option<Secret>,
    /// The source of tokens for `JWT`.
    #[property(name = "OAuth2 Access Token Provider", alias = "el-cs-oauth2-token-provider")]
    tokens: Option<Service<AccessTokens>>,
    /// The client secret of the JWT realm.
    #[property(name = "JWT Shared Secret")]
    jwt_shared_secret: Option<Secret>,
    /// A user on whose behalf requests are made.
    #[property(alias = "el-cs-run-as-user", expand)]
    run_as_user: Option<String>,
}

#[derive(Choice, Clone, Copy)]
enum Scheme {
    /// No login.
    #[choice(name = "NONE")]
    Anonymous,
    /// The certificate of the SSL context service.
    #[choice(name = "PKI")]
    Certificate,
    /// A user and a password.
    #[choice(name = "BASIC")]
    Basic,
    /// An API key.
    #[choice(name = "API_KEY")]
    ApiKey,
    /// A bearer token.
    #[choice(name = "JWT")]
    Jwt,
}

/// The source of tokens, if the login is not a fixed header.
pub(super) type Authorization = Option<Service<AccessTokens>>;

fn given(text: Option<&str>) -> Option<&str> {
    text.filter(|text| !text.is_empty())
}

impl AuthorizationProperties {
    /// Adds the headers that never change.
    pub fn build(self, headers: &mut Headers, setup: &Setup<'_>) -> Result<Authorization> {
        let [password, key, shared_secret] =
            [&self.password, &self.api_key, &self.jwt_shared_secret].map(|it| given(it.as_ref().map(Secret::expose)));
        let required = |property| Error::property(property, "this authorization scheme needs a value");
        if let Some(user) = given(self.run_as_user.as_deref()) {
            headers.set("es-security-runas-user", user);
        }
        let implied = key.map(|_| Scheme::ApiKey).or(self.tokens.as_ref().map(|_| Scheme::Jwt));
        match self.authorization_scheme.or(implied).unwrap_or(Scheme::Basic) {
            Scheme::Certificate if !setup.is_set("SSL Context Service") => return Err(required("SSL Context Service")),
            Scheme::Anonymous | Scheme::Certificate => {}
            Scheme::Basic => match Credentials::from_settings(self.username.as_deref(), password) {
                Some(login) => headers.set("Authorization", login.basic()),
                None if password.is_some() => return Err(Error::property("Username", "a password needs its user")),
                None => {}
            },
            Scheme::ApiKey => {
                let key = key.ok_or_else(|| required("API Key"))?;
                let encoded = given(self.api_key_id.as_deref()).map(|id| BASE64_STANDARD.encode(format!("{id}:{key}")));
                headers.set("Authorization", format!("ApiKey {}", encoded.as_deref().unwrap_or(key)));
            }
            Scheme::Jwt => {
                if let Some(secret) = shared_secret {
                    headers.set("ES-Client-Authentication", format!("sharedsecret {secret}"));
                }
                return self.tokens.map(Some).ok_or_else(|| required("OAuth2 Access Token Provider"));
            }
        }
        Ok(None)
    }
}
