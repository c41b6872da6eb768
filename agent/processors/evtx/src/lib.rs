//! Windows event log files.

mod binxml;
mod file;
mod parse;
#[cfg(test)]
mod tests;
mod values;

pub use parse::ParseEvtx;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[ParseEvtx::DESCRIPTOR];
