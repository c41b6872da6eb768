//! TLS and proxy services. Processors take them as `Service<weir_net::Tls>` and `Service<Option<weir_net::Proxy>>`.

mod pem_encoded_ssl_context_provider;
mod proxy_configuration_service;
mod ssl_context_service;
mod standard_ssl_context_service;
mod tls_protocol;

pub use pem_encoded_ssl_context_provider::PemEncodedSslContextProvider;
pub use proxy_configuration_service::ProxyConfigurationService;
pub use ssl_context_service::SslContextService;
pub use standard_ssl_context_service::{StandardRestrictedSslContextService, StandardSslContextService};

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    PemEncodedSslContextProvider::DESCRIPTOR,
    ProxyConfigurationService::DESCRIPTOR,
    SslContextService::DESCRIPTOR,
    StandardRestrictedSslContextService::DESCRIPTOR,
    StandardSslContextService::DESCRIPTOR,
];
