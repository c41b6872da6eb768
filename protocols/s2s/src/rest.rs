//! The names that both sides of the HTTP transport use.

pub const VERSION: &str = "x-nifi-site-to-site-protocol-version";
pub const COMPRESSION: &str = "x-nifi-site-to-site-use-compression";
pub const TIME_TO_LIVE: &str = "x-nifi-site-to-site-server-transaction-ttl";
pub const JSON: &str = "application/json";

/// Whether `text` can be a port's or a transaction's id, and so a part of a path.
pub fn is_id(text: &str) -> bool {
    (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}
