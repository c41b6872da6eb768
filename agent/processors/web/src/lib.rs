//! Web services, and the older HTTP clients.

mod client;
mod get_http;
mod handle_http_request;
mod handle_http_response;
mod package;
mod post_http;
mod request_attributes;
mod standard_http_context_map;

pub use get_http::GetHttp;
pub use handle_http_request::HandleHttpRequest;
pub use handle_http_response::HandleHttpResponse;
pub use post_http::PostHttp;
pub use standard_http_context_map::StandardHttpContextMap;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[
    GetHttp::DESCRIPTOR,
    HandleHttpRequest::DESCRIPTOR,
    HandleHttpResponse::DESCRIPTOR,
    PostHttp::DESCRIPTOR,
    StandardHttpContextMap::DESCRIPTOR,
];
