//! The services that provide credentials.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;

use weir_api::Property;
use weir_api::prelude::*;
use weir_http::client::Settings;
use weir_net::{Proxy, Tls};
use weir_processors_http::AccessTokens;
use weir_processors_http::shared::given;

use super::role::{Role, Sts};
use super::{Identity, environment, files};
use crate::access::{checked_region, http_proxy};
use crate::client::Endpoint;
use crate::signing::Keys;

#[derive(Properties)]
pub struct KeyProperties {
    /// The id of an access key.
    #[property(name = "Access Key ID", alias = "Access Key", expand)]
    id: Option<Secret>,
    /// Its secret.
    #[property(name = "Secret Access Key", alias = "Secret Key", expand)]
    secret: Option<Secret>,
    /// The token that comes with temporary keys.
    #[property(only = native)]
    session_token: Option<Secret>,
    /// A file with the lines `accessKey=...` and `secretKey=...`, or one like `~/.aws/credentials`. It is read again
    /// every five minutes, and when its keys are refused.
    #[property]
    credentials_file: Option<PathBuf>,
    /// Look where AWS's tools do: environment variables, a web identity token, the profile files, the credential
    /// service of a container or of Greengrass, and an EC2 instance's role. Keys and a file go before this.
    #[property(alias = "default-credentials", default = "false")]
    use_default_credentials: bool,
}

impl KeyProperties {
    /// `None` if nothing is set.
    pub fn identity(&self) -> Result<Option<Identity>> {
        self.identity_with(None, &Sts::default())
    }

    fn identity_with(&self, profile: Option<&str>, sts: &Sts) -> Result<Option<Identity>> {
        let text = |secret: &Option<Secret>| {
            secret.as_ref().map(|secret| secret.expose().trim().to_owned()).filter(|text| !text.is_empty())
        };
        let (sts, profile) = (sts.clone(), profile.map(str::to_owned));
        let file = self.credentials_file.clone().filter(|path| !path.as_os_str().is_empty());
        Ok(Some(match (text(&self.id), text(&self.secret), file, profile) {
            (Some(id), Some(secret), ..) => Identity::fixed(Keys { id, secret, token: text(&self.session_token) }),
            (Some(_), None, ..) => return Err(Error::property("Secret Access Key", "an access key needs its secret")),
            (None, Some(_), ..) => return Err(Error::property("Access Key ID", "a secret needs its access key")),
            (.., Some(path), name) => {
                Identity::new(move || files::from_file(&path, name.as_deref().unwrap_or("default")))
            }
            (.., Some(name)) => Identity::new(move || environment::named_profile(&name, &sts)),
            _ if self.use_default_credentials => Identity::new(move || environment::search(&sts)),
            _ => return Ok(None),
        }))
    }
}

/// Gives AWS processors their credentials: keys, a file, a profile, the environment, or a role assumed with any of these.
///
/// With nothing set it acts as with `Use Default Credentials`. Temporary credentials are renewed five minutes before
/// they end, by the issuer's clock, and whenever a service refuses them. A profile may assume a role through
/// `source_profile` or `web_identity_token_file`; `credential_process` and single sign-on are refused by name.
///
/// Tested against MinIO, which checks the signatures and issues roles; renewal, web identities and the credential
/// services of containers and instances against a fake.
#[derive(Service)]
#[service(name = "AWSCredentialsProviderControllerService")]
#[refused(
    "Assume Role STS Signer Override",
    "requests are signed with Signature Version 4",
    unless = "Default Signature",
    unless = "AWS4SignerType"
)]
#[refused("Custom Signer Class Name", "a signer in Java cannot run here")]
#[refused("Custom Signer Module Location", "a signer in Java cannot run here")]
pub struct AwsCredentialsProviderControllerService {
    #[property(flatten)]
    keys: KeyProperties,
    /// A profile of `Credentials File`, or else of `~/.aws/credentials` and `~/.aws/config`.
    #[property(expand)]
    profile_name: Option<String>,
    /// Send requests without a signature, as for a public bucket.
    #[property(alias = "anonymous-credentials", default = "false")]
    use_anonymous_credentials: bool,
    /// A role to assume.
    #[property(name = "Assume Role ARN", expand)]
    role: Option<String>,
    /// The session's name in AWS's logs. Unset, it is `weir`.
    #[property(expand)]
    assume_role_session_name: Option<String>,
    /// The seconds for which the role's keys last, from 900 to 43200.
    #[property(alias = "Session Time", default = "3600")]
    assume_role_session_time: u32,
    /// The id that the role's owner demands.
    #[property(name = "Assume Role External ID")]
    external_id: Option<String>,
    /// The region whose token service is asked.
    #[property(name = "Assume Role STS Region", default = "us-west-2")]
    region: String,
    /// The token service's address in place of the region's.
    #[property(name = "Assume Role STS Endpoint Override", alias = "Assume Role STS Endpoint")]
    endpoint: Option<String>,
    /// The authorities that the token service is checked against in place of the system's.
    #[property(name = "Assume Role SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// The proxy on the way to the token service.
    #[property(name = "Assume Role Proxy Configuration Service")]
    proxy: Option<Service<Option<Proxy>>>,
    /// An HTTP proxy, where no service names one.
    #[property]
    assume_role_proxy_host: Option<String>,
    /// Its port.
    #[property]
    assume_role_proxy_port: Option<NonZeroU16>,
    /// Assume the role with this provider's access token as a web identity, instead of with keys.
    #[property(name = "OAuth2 Access Token Provider")]
    tokens: Option<Service<AccessTokens>>,
}

impl Provide for AwsCredentialsProviderControllerService {
    type Service = Identity;

    fn provide(self, _: &mut Setup<'_>) -> Result<Identity> {
        let sts = self.sts()?;
        let named = self.keys.identity_with(given(&self.profile_name), &sts)?;
        let arn = given(&self.role).map(str::to_owned);
        if self.use_anonymous_credentials {
            if named.is_some() || arn.is_some() {
                return Err(Error::property("Use Anonymous Credentials", "other credentials are given too"));
            }
            return Ok(Identity::anonymous());
        }
        let caller = named.unwrap_or_else(|| {
            let sts = sts.clone();
            Identity::new(move || environment::search(&sts))
        });
        let Some(arn) = arn else {
            return self.tokens.map_or(Ok(caller), |_| Err(Error::property("Assume Role ARN", "a token needs a role")));
        };
        if !(900..=43_200).contains(&self.assume_role_session_time) {
            return Err(Error::property("Assume Role Session Time", "it must be from 900 to 43200 seconds"));
        }
        let [session, external_id] =
            [&self.assume_role_session_name, &self.external_id].map(|text| given(text).map(str::to_owned));
        let role = Role { arn, session, external_id, seconds: Some(self.assume_role_session_time) };
        let (caller, tokens) = (Arc::new(caller), self.tokens);
        Ok(Identity::new(move || {
            let Some(tokens) = &tokens else { return role.assume(&sts, caller.clone()) };
            let token = tokens.token()?;
            role.assume_with_token(&sts, &token).inspect_err(|_| tokens.forget(&token))
        }))
    }
}

impl AwsCredentialsProviderControllerService {
    fn sts(&self) -> Result<Sts> {
        let own_proxy = http_proxy(&self.assume_role_proxy_host, self.assume_role_proxy_port, None);
        let proxy = self.proxy.as_deref().cloned().flatten().or(own_proxy.or_blame("Assume Role Proxy Port")?);
        let endpoint = given(&self.endpoint).map(Endpoint::parse).transpose();
        Ok(Sts {
            region: Some(checked_region(&self.region).or_blame("Assume Role STS Region")?),
            endpoint: endpoint.or_blame("Assume Role STS Endpoint Override")?,
            settings: Settings { tls: self.tls.as_deref().cloned().unwrap_or_default(), proxy, ..Settings::default() },
        })
    }
}

/// Gives AWS processors their credentials, as in MiNiFi C++: keys, a file or the environment.
///
/// AWSCredentialsProviderControllerService does the same, and can assume a role.
///
/// Tested against MinIO.
#[derive(Service)]
#[service(name = "AWSCredentialsService")]
pub struct AwsCredentialsService {
    #[property(flatten)]
    keys: KeyProperties,
}

impl Provide for AwsCredentialsService {
    type Service = Identity;

    fn provide(self, _: &mut Setup<'_>) -> Result<Identity> {
        self.keys.identity()?.ok_or("give keys or a file, or set Use Default Credentials").or_blame("Access Key ID")
    }
}
