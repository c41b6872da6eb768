//! Encryption in the format `age-encryption.org/v1`, to X25519 keys.
//!
//! The ciphers are those of ring, which TLS links anyway; this crate has the format around them.

mod armor;
mod header;
mod keys;
mod payload;
mod processors;
#[cfg(test)]
mod tests;

pub use processors::{DecryptContentAge, EncryptContentAge};

pub static COMPONENTS: &[&weir_api::Descriptor] = &[DecryptContentAge::DESCRIPTOR, EncryptContentAge::DESCRIPTOR];
