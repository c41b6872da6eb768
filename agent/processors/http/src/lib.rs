//! HTTP processors and the OAuth2 service.

mod invoke_http;
mod listen_http;
mod oauth2;
mod values;

pub use invoke_http::InvokeHttp;
pub use listen_http::ListenHttp;
pub use oauth2::{AccessTokens, StandardOauth2AccessTokenProvider};
pub use values::time_limit;

/// What other families that speak HTTP build on.
pub mod shared {
    pub use crate::invoke_http::call::refusal_kind;
    pub use crate::invoke_http::request::{AGENT, ItemBody, NEVER_HEADERS, UNKNOWN_TYPE, is_token, one_line};
    pub use crate::listen_http::endpoint::{wait_for_room, wait_until_safe};
    pub use crate::listen_http::receive::Receiver;
    pub use crate::listen_http::refusal::Refusal;
    pub use crate::values::{Address, Rate, Reach, given};
}

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[InvokeHttp::DESCRIPTOR, ListenHttp::DESCRIPTOR, StandardOauth2AccessTokenProvider::DESCRIPTOR];
