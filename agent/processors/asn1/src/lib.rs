//! A reader of ASN.1 values in the Basic Encoding Rules.
//!
//! Modules are parsed into `syntax`, the root type is compiled into a `model`, a `stream` finds the element of each
//! record, and `decode` walks it beside the model.

mod ber;
mod decode;
mod model;
mod parser;
mod primitive;
mod reader;
mod stream;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;

pub use reader::Jasn1Reader;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[Jasn1Reader::DESCRIPTOR];
