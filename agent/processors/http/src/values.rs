//! Property types and groups that the HTTP components share.

use std::num::NonZeroU64;

use weir_api::prelude::*;
use weir_api::{Property, ValueInfo};
use weir_http::client::{Settings, Url};
use weir_net::{Proxy, Tls};

#[derive(Clone)]
pub struct Address(pub Url);

impl Property for Address {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        text.parse::<Url>().map(Self).map_err(|error| error.to_string())
    }
}

/// Bytes a second, written like `500 KB/s` or `500 KB`. Zero is no limit.
#[derive(Clone, Copy)]
pub struct Rate(pub Option<NonZeroU64>);

impl Property for Rate {
    const INFO: ValueInfo = ValueInfo { optional: true, ..String::INFO };

    fn parse(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().trim_end_matches("/s") {
            "" => Ok(Self(None)),
            size => Size::parse(size).map(|size| Self(NonZeroU64::new(size.0))),
        }
    }

    fn absent() -> Option<Self> {
        Some(Self(None))
    }
}

/// How a client reaches its server.
#[derive(Properties)]
pub struct Reach {
    /// Our certificate and the authorities for `https`. Unset, the server is checked against the system's authorities.
    #[property(name = "SSL Context Service")]
    tls: Option<Service<Tls>>,
    /// The proxy to go through.
    #[property]
    proxy_configuration_service: Option<Service<Option<Proxy>>>,
}

impl Reach {
    pub fn settings(&self) -> Settings {
        Settings {
            tls: self.tls.as_deref().cloned().unwrap_or_default(),
            proxy: self.proxy_configuration_service.as_deref().cloned().flatten(),
            ..Settings::default()
        }
    }
}

/// Exported flows write an empty text for "unset".
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// Refuses a time-out of zero.
pub fn time_limit(timeout: Duration, property: &str) -> Result<Duration> {
    if timeout.is_zero() {
        return Err(Error::property(property, "without a time-out a silent server would stop the flow for ever"));
    }
    Ok(timeout)
}
