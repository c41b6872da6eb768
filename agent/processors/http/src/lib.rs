//! HTTP processors and the OAuth2 service.

mod invoke_http;
mod listen_http;
mod oauth2;
mod values;

pub use invoke_http::InvokeHttp;
pub use listen_http::ListenHttp;
pub use oauth2::{AccessTokens, StandardOauth2AccessTokenProvider};
pub use values::time_limit;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[InvokeHttp::DESCRIPTOR, ListenHttp::DESCRIPTOR, StandardOauth2AccessTokenProvider::DESCRIPTOR];
