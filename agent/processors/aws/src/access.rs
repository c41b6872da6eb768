//! The properties that say who calls a service, and where.

use std::num::NonZeroU16;
use std::sync::Arc;

use weir_api::prelude::*;
use weir_api::{Property, Subject};
use weir_http::client::Settings;
use weir_net::{Credentials, Proxy, ProxyKind};
use weir_processors_http::shared::{Reach, given};
use weir_processors_http::time_limit;

use crate::client::{Aws, Endpoint};
use crate::credentials::{Identity, KeyProperties};

#[derive(Properties)]
pub struct Account {
    /// The region, such as `eu-central-1`. `use-custom-region` takes it from `Custom Region`, and
    /// `attribute-defined-region` from the attribute `s3.region`. Only for an S3 object may it vary with the item.
    #[property(alias = "aws-region", alias = "Amazon Region", alias = "aws-gateway-region", default = "us-west-2")]
    region: Expr,
    /// The region, if `Region` says so.
    #[property]
    custom_region: Option<Expr>,
    /// Where the credentials come from. It goes before those of the processor itself.
    #[property(name = "AWS Credentials Provider Service")]
    identity: Option<Service<Identity>>,
    #[property(flatten)]
    keys: KeyProperties,
    #[property(flatten)]
    reach: Reach,
    /// An HTTP proxy, where no service names one.
    #[property(expand)]
    proxy_host: Option<String>,
    /// Its port.
    #[property(alias = "Proxy Host Port", expand)]
    proxy_port: Option<NonZeroU16>,
    /// The user's name for the proxy.
    #[property(expand)]
    proxy_username: Option<String>,
    /// The password for the proxy.
    #[property(alias = "proxy-user-password", expand)]
    proxy_password: Option<Secret>,
}

impl Account {
    /// `unsigned` lets a flow that names no credentials send its requests without a signature.
    pub fn open(&self, service: &'static str, timeouts: [Duration; 2], unsigned: bool) -> Result<Aws> {
        let identity = match (&self.identity, self.keys.identity()?) {
            (Some(service), _) => service.shared(),
            (None, Some(own)) => Arc::new(own),
            (None, None) if unsigned => Arc::new(Identity::anonymous()),
            (None, None) => {
                let advice = "name this service, give keys or a credentials file, or set Use Default Credentials";
                return Err(Error::property("AWS Credentials Provider Service", advice));
            }
        };
        let [connect_timeout, read_timeout] = timeouts;
        let mut settings =
            Settings { connect_timeout, read_timeout, write_timeout: read_timeout, ..self.reach.settings() };
        if settings.proxy.is_none() {
            let password = self.proxy_password.as_ref().map(Secret::expose);
            let login = Credentials::from_settings(self.proxy_username.as_deref(), password);
            settings.proxy = http_proxy(&self.proxy_host, self.proxy_port, login).or_blame("Proxy Port")?;
        }
        let region = self.region()?;
        let region = match region.constant() {
            None if service == "s3" => String::new(),
            _ => region_for(&region, &NoAttributes).or_blame("Region")?,
        };
        Ok(Aws::new(service, region, identity, settings))
    }

    pub fn region(&self) -> Result<Expr> {
        match self.region.constant().map(String::as_str) {
            Some("use-custom-region") => {
                self.custom_region.clone().ok_or("a value is required").or_blame("Custom Region")
            }
            Some("attribute-defined-region") => Expr::parse("${s3.region}").or_blame("Region"),
            _ => Ok(self.region.clone()),
        }
    }
}

#[derive(Properties)]
pub struct Access {
    #[property(flatten)]
    pub account: Account,
    /// The service's address in place of the region's, as for a VPC endpoint or another maker's store. Without a
    /// scheme it is `https`.
    #[property(name = "Endpoint Override URL", expand)]
    endpoint: Option<String>,
    /// The time for making a connection, and how long the service may be silent.
    #[property(default = "30 secs")]
    communications_timeout: Duration,
}

impl Access {
    pub fn open(&self, service: &'static str, setup: &Setup<'_>) -> Result<Aws> {
        self.open_patiently(service, Duration::ZERO, setup)
    }

    /// For a service that is asked to hold its answer back for up to `wait`.
    pub fn open_patiently(&self, service: &'static str, wait: Duration, setup: &Setup<'_>) -> Result<Aws> {
        let timeout = time_limit(self.communications_timeout, "Communications Timeout")?;
        let mut aws = self.account.open(service, [timeout, timeout + wait], setup.dialect() == Dialect::Java)?;
        aws.own_endpoint = given(&self.endpoint).map(Endpoint::parse).transpose().or_blame("Endpoint Override URL")?;
        Ok(aws)
    }
}

pub fn region_for(region: &Expr, item: &dyn Subject) -> Result<String> {
    checked_region(&region.text(item)?)
}

/// A region becomes part of a host's name.
pub fn checked_region(text: &str) -> Result<String> {
    let region = text.trim();
    if region.is_empty() || !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Err(Error::invalid(format!("{region:?} is not a region, such as eu-central-1")));
    }
    Ok(region.to_owned())
}

pub fn http_proxy(
    host: &Option<String>,
    port: Option<NonZeroU16>,
    credentials: Option<Credentials>,
) -> Result<Option<Proxy>, &'static str> {
    let Some(host) = given(host) else { return Ok(None) };
    let port = port.ok_or("a proxy needs a port")?.get();
    Ok(Some(Proxy { kind: ProxyKind::Http, host: host.trim_start_matches("http://").to_owned(), port, credentials }))
}
