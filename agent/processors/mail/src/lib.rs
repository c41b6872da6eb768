//! Mail in and out, over SMTP.

mod client;
mod headers;
mod letter;
mod listen_smtp;
mod put_email;
mod session;
mod wire;

pub use listen_smtp::ListenSmtp;
pub use put_email::PutEmail;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[ListenSmtp::DESCRIPTOR, PutEmail::DESCRIPTOR];
