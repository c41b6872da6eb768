use std::path::PathBuf;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use serde_json::{Value, json};
use weir_api::policy;
use weir_api::prelude::*;
use weir_cloud::{Link, TokenRequest, Tokens};
use weir_processors_http::AccessTokens;
use weir_processors_http::shared::given;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
const ASSERTION_SECONDS: i64 = 3600;

/// Logs in to Google Cloud with the key of a service account, or through workload identity federation.
///
/// A token is fetched when a request needs it, and renewed five minutes before its end. A key's file is read again for
/// each renewal, so it can be replaced while the agent runs. While no token can be had, items wait. The metadata server
/// of Compute Engine is never asked. Tested against a fake that verifies the signatures.
#[derive(Service)]
#[service(name = "GCPCredentialsControllerService")]
#[inert(
    "Use Application Default Credentials",
    "they are used if no key is given",
    alias = "application-default-credentials"
)]
#[refused(
    "Use Compute Engine Credentials",
    "use a service account's key",
    alias = "compute-engine-credentials",
    unless = "false"
)]
pub struct GcpCredentialsControllerService {
    /// Where the login comes from. Unset, from the key that is given, or else the application default.
    #[property(alias = "Credentials Location")]
    authentication_strategy: Option<Strategy>,
    /// The file with a service account's key.
    #[property(name = "Service Account JSON File", expand)]
    key_file: Option<PathBuf>,
    /// The text of such a file.
    #[property(name = "Service Account JSON", expand)]
    key: Option<Secret>,
    /// Whom the service account acts as.
    #[property(default = "Service Account")]
    delegation_strategy: Delegation,
    /// The user, for `Delegated Account`.
    #[property(expand)]
    delegation_user: Option<String>,
    /// What the tokens may be used for.
    #[property(default = "https://www.googleapis.com/auth/cloud-platform", expand)]
    scope: String,
    /// For federation, the full name of the workload identity provider.
    #[property(expand)]
    audience: Option<String>,
    /// For federation, where tokens are exchanged.
    #[property(name = "STS Token Endpoint", default = "https://sts.googleapis.com/v1/token", expand)]
    exchange_url: String,
    /// For federation, the source of the tokens to exchange.
    #[property]
    subject_token_provider: Option<Service<AccessTokens>>,
    /// For federation, their type.
    #[property(default = "urn:ietf:params:oauth:token-type:jwt")]
    subject_token_type: String,
    #[property(flatten)]
    link: Link,
}

#[derive(Choice, Clone, Copy)]
enum Strategy {
    /// The file that `GOOGLE_APPLICATION_CREDENTIALS` names, or else the one that `gcloud` wrote.
    #[choice(
        name = "APPLICATION_DEFAULT",
        alias = "Application Default Credentials",
        alias = "Google Application Default Credentials"
    )]
    ApplicationDefault,
    /// A key in a file.
    #[choice(name = "SERVICE_ACCOUNT_JSON_FILE", alias = "Service Account Credentials (Json File)")]
    File,
    /// A key in the flow.
    #[choice(name = "SERVICE_ACCOUNT_JSON", alias = "Service Account Credentials (Json Value)")]
    Text,
    /// A token of another provider, which is exchanged.
    #[choice(name = "WORKLOAD_IDENTITY_FEDERATION")]
    Federation,
    /// No login, for public data and emulators.
    #[choice(name = "ANONYMOUS", alias = "Use Anonymous credentials")]
    Anonymous,
}

#[derive(Choice, Clone, Copy)]
enum Delegation {
    /// Itself.
    #[choice(name = "Service Account")]
    Itself,
    /// A user of the domain.
    #[choice(name = "Delegated Account")]
    User,
}

pub struct Identity {
    pub(crate) tokens: Option<Tokens>,
    /// The project that the key belongs to.
    pub(crate) project: Option<String>,
}

fn needed<T>(value: Option<T>, property: &str) -> Result<T> {
    value.ok_or("this strategy needs a value").or_blame(property)
}

impl Provide for GcpCredentialsControllerService {
    type Service = Identity;

    fn provide(self, _: &mut Setup<'_>) -> Result<Identity> {
        let text = self.key.as_ref().map(|key| key.expose().to_owned()).filter(|key| !key.is_empty());
        let file = self.key_file.clone().filter(|path| !path.as_os_str().is_empty());
        let implied = match (&file, &text) {
            (Some(_), _) => Strategy::File,
            (None, Some(_)) => Strategy::Text,
            (None, None) => Strategy::ApplicationDefault,
        };
        let (source, property) = match self.authentication_strategy.unwrap_or(implied) {
            Strategy::Anonymous => return Ok(Identity { tokens: None, project: None }),
            Strategy::Federation => return self.federated(),
            Strategy::ApplicationDefault => (Source::Default, None),
            Strategy::File => {
                (Source::File(needed(file, "Service Account JSON File")?), Some("Service Account JSON File"))
            }
            Strategy::Text => (Source::Text(needed(text, "Service Account JSON")?), Some("Service Account JSON")),
        };
        let user = match self.delegation_strategy {
            Delegation::Itself => None,
            Delegation::User => Some(needed(given(&self.delegation_user), "Delegation User")?.to_owned()),
        };
        let project = source.read().ok().and_then(|key| Some(key["project_id"].as_str()?.to_owned()));
        let grant = move || grant(&source.read()?, &self.scope, user.as_deref());
        // The default is a matter of the device, which may not be where the flow is checked.
        if let Some(property) = property {
            grant().or_blame(property)?;
        }
        Ok(Identity { tokens: Some(Tokens::new(self.link.settings()?, grant)), project })
    }
}

impl GcpCredentialsControllerService {
    fn federated(self) -> Result<Identity> {
        let subject = needed(self.subject_token_provider, "Subject Token Provider")?;
        let audience = needed(given(&self.audience), "Audience")?.to_owned();
        post(&self.exchange_url, &[]).or_blame("STS Token Endpoint")?;
        let grant = move || {
            let fields = [
                ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
                ("audience", &audience),
                ("scope", &self.scope),
                ("subject_token_type", &self.subject_token_type),
                ("subject_token", &subject.token()?),
            ];
            post(&self.exchange_url, &fields)
        };
        Ok(Identity { tokens: Some(Tokens::new(self.link.settings()?, grant)), project: None })
    }
}

enum Source {
    Default,
    File(PathBuf),
    Text(String),
}

impl Source {
    fn read(&self) -> Result<Value> {
        let read = |path: &PathBuf| {
            policy::read_to_string(path).or_unavailable(format_args!("cannot read {}", path.display()))
        };
        let text = match self {
            Self::Text(text) => text.clone(),
            Self::File(path) => read(path)?,
            Self::Default => {
                let of_gcloud =
                    || Some(policy::variable("HOME")? + "/.config/gcloud/application_default_credentials.json");
                let path = policy::variable("GOOGLE_APPLICATION_CREDENTIALS").or_else(of_gcloud);
                read(&path.ok_or_else(|| Error::unavailable("GOOGLE_APPLICATION_CREDENTIALS is not set"))?.into())?
            }
        };
        serde_json::from_str(text.trim_start_matches('\u{feff}')).or_unavailable("the key is not JSON")
    }
}

fn post(url: &str, fields: &[(&str, &str)]) -> Result<TokenRequest> {
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    Ok(TokenRequest { url: url.parse().map_err(Error::unavailable)?, form })
}

fn grant(key: &Value, scope: &str, user: Option<&str>) -> Result<TokenRequest> {
    let field = |name: &str| key[name].as_str().ok_or_else(|| Error::unavailable(format!("the key lacks `{name}`")));
    let url = field("token_uri").unwrap_or(TOKEN_URL);
    match field("type")? {
        "service_account" => {
            let now = Timestamp::now().as_second();
            let mut claims = json!({ "iss": field("client_email")?, "scope": scope, "aud": url,
                "iat": now, "exp": now + ASSERTION_SECONDS });
            if let Some(user) = user {
                claims["sub"] = user.into();
            }
            let head = json!({ "alg": "RS256", "typ": "JWT", "kid": field("private_key_id").unwrap_or_default() });
            let assertion = signed(&head, &claims, field("private_key")?)?;
            post(url, &[("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)])
        }
        "authorized_user" => {
            let [id, secret, token] =
                ["client_id", "client_secret", "refresh_token"].map(|name| Ok::<_, Error>((name, field(name)?)));
            post(url, &[("grant_type", "refresh_token"), id?, secret?, token?])
        }
        other => Err(Error::unavailable(format!("keys of type `{other:.32}` are not supported"))),
    }
}

fn signed(head: &Value, claims: &Value, private_key: &str) -> Result<String> {
    let pair = pem::parse(private_key).ok().and_then(|pem| RsaKeyPair::from_pkcs8(pem.contents()).ok());
    let pair = pair.ok_or_else(|| Error::unavailable("`private_key` is not an RSA key of 2048 to 4096 bits in PEM"))?;
    let text = [head, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; pair.public().modulus_len()];
    pair.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), text.as_bytes(), &mut signature)
        .or_unavailable("cannot sign")?;
    Ok(format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
