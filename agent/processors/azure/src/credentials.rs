//! The properties that name an account and its login, in a service or in a processor.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use weir_api::prelude::*;
use weir_cloud::{Link, TokenRequest, Tokens, escape};
use weir_http::client::Url;
use weir_processors_http::shared::given;

use crate::account::{Account, Login};

/// Names an Azure storage account and its login: an account key, a shared access signature or a service principal.
///
/// A principal's token is fetched when a request needs it, and renewed five minutes before its end. While the login is
/// refused, items wait. Managed and workload identities are not supported, and the values cannot come from an item's
/// attributes. Keys and signatures are tested against Azurite, principals against a fake of Microsoft Entra ID.
#[derive(Service)]
#[service(alias = "AzureStorageCredentialsControllerService", alias = "AzureStorageCredentialsControllerService_v12")]
pub struct AzureStorageCredentialsService {
    #[property(flatten)]
    credentials: Credentials,
    #[property(flatten)]
    link: Link,
}

impl Provide for AzureStorageCredentialsService {
    type Service = Account;

    fn provide(self, setup: &mut Setup<'_>) -> Result<Account> {
        self.credentials.account(&self.link, setup)
    }
}

#[derive(Properties)]
#[refused("Use Managed Identity Credentials", "use a key, a signature or a service principal", unless = "false")]
#[refused(
    "Credential Configuration Strategy",
    "use a key, a signature or a service principal",
    unless = "From Properties"
)]
#[refused("Managed Identity Client ID", "use a key, a signature or a service principal")]
#[refused("Identity Federation Token Provider", "use a key, a signature or a service principal")]
pub(crate) struct Credentials {
    /// The storage account.
    #[property(expand)]
    storage_account_name: Option<String>,
    /// Which login to use. Unset, the one that is given.
    #[property]
    credentials_type: Option<CredentialsType>,
    /// The account's key.
    #[property(alias = "Account Key", expand)]
    storage_account_key: Option<Secret>,
    /// A shared access signature, with or without its `?`.
    #[property(name = "SAS Token", alias = "storage-sas-token", expand)]
    sas_token: Option<Secret>,
    /// The end of the account's host name, for another cloud than `core.windows.net`.
    #[property(alias = "Common Storage Account Endpoint Suffix", alias = "storage-endpoint-suffix", expand)]
    endpoint_suffix: Option<String>,
    /// A connection string, whose values come before the other properties. Its `BlobEndpoint` and `QueueEndpoint` may
    /// name an emulator or a private address.
    #[property(expand)]
    connection_string: Option<Secret>,
    /// The tenant of the service principal.
    #[property(name = "Service Principal Tenant ID", expand)]
    tenant: Option<String>,
    /// The principal's client id.
    #[property(name = "Service Principal Client ID", expand)]
    client_id: Option<String>,
    /// The principal's secret.
    #[property(name = "Service Principal Client Secret", expand)]
    client_secret: Option<Secret>,
    /// Where the principal gets its tokens.
    #[property(default = "https://login.microsoftonline.com", expand)]
    authority_host: String,
}

#[derive(Choice, Clone, Copy)]
enum CredentialsType {
    /// The account's key.
    #[choice(name = "ACCOUNT_KEY")]
    Key,
    /// A shared access signature.
    #[choice(name = "SAS_TOKEN")]
    Signature,
    /// A client id and secret of Microsoft Entra ID.
    #[choice(name = "SERVICE_PRINCIPAL")]
    Principal,
}

pub(crate) fn exposed(secret: &Option<Secret>) -> Option<&str> {
    secret.as_ref().map(|secret| secret.expose().trim()).filter(|text| !text.is_empty())
}

pub(crate) fn needed<'a>(value: Option<&'a str>, property: &str) -> Result<&'a str> {
    value.ok_or("this login needs a value").or_blame(property)
}

impl Credentials {
    pub fn suffix(&self) -> Option<&str> {
        self.connection("EndpointSuffix").or(given(&self.endpoint_suffix))
    }

    fn connection(&self, key: &str) -> Option<&str> {
        let mut pairs = exposed(&self.connection_string)?.split(';').filter_map(|pair| pair.split_once('='));
        pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
    }

    pub fn account(&self, link: &Link, setup: &mut Setup<'_>) -> Result<Account> {
        let name = self.connection("AccountName").or(given(&self.storage_account_name));
        let (key, signature) = match (self.connection("AccountKey"), self.connection("SharedAccessSignature")) {
            (None, None) => (exposed(&self.storage_account_key), exposed(&self.sas_token)),
            in_string => in_string,
        };
        let kind = match (self.credentials_type, key, signature, exposed(&self.client_secret)) {
            (Some(kind), ..) => kind,
            (None, Some(_), None, None) => CredentialsType::Key,
            (None, None, Some(_), None) => CredentialsType::Signature,
            (None, None, None, Some(_)) => CredentialsType::Principal,
            _ => {
                let advice = "give exactly one of an account key, a SAS token and a service principal";
                return Err(Error::property("Storage Account Key", advice));
            }
        };
        let login = match kind {
            CredentialsType::Key => {
                needed(name, "Storage Account Name")?;
                let key = BASE64_STANDARD.decode(needed(key, "Storage Account Key")?);
                if key.is_err() {
                    if setup.dialect() == Dialect::Native {
                        return Err(Error::property("Storage Account Key", "it is not Base64"));
                    }
                    // Upstream accepts a placeholder.
                    setup.warn("Storage Account Key", "it is not Base64, so items will wait");
                }
                Login::Key(key.ok().map(|key| hmac::Key::new(hmac::HMAC_SHA256, &key)))
            }
            CredentialsType::Signature => {
                Login::Signature(needed(signature, "SAS Token")?.trim_start_matches('?').to_owned())
            }
            CredentialsType::Principal => Login::Principal(Box::new(self.tokens(link)?)),
        };
        let endpoints = [("blob", "BlobEndpoint"), ("queue", "QueueEndpoint")].into_iter();
        Ok(Account {
            name: name.unwrap_or_default().to_owned(),
            suffix: self.suffix().map(str::to_owned),
            endpoints: endpoints.filter_map(|(service, key)| Some((service, self.connection(key)?.into()))).collect(),
            scheme: self.connection("DefaultEndpointsProtocol").unwrap_or("https").to_owned(),
            login,
        })
    }

    fn tokens(&self, link: &Link) -> Result<Tokens> {
        let tenant = escape(needed(given(&self.tenant), "Service Principal Tenant ID")?);
        let url = format!("{}/{tenant}/oauth2/v2.0/token", self.authority_host.trim_end_matches('/'));
        let url: Url = url.parse().or_blame("Authority Host")?;
        let fields = [
            ("grant_type", "client_credentials"),
            ("scope", "https://storage.azure.com/.default"),
            ("client_id", needed(given(&self.client_id), "Service Principal Client ID")?),
            ("client_secret", needed(exposed(&self.client_secret), "Service Principal Client Secret")?),
        ];
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Ok(Tokens::new(link.settings()?, move || Ok(TokenRequest { url: url.clone(), form: form.clone() })))
    }
}
