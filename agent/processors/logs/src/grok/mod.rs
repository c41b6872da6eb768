//! Grok: regular expressions made of named patterns.

mod compiler;
mod extract;
mod library;
mod reader;
#[cfg(test)]
mod tests;

pub use compiler::{Capture, Grok};
pub use extract::ExtractGrok;
pub use library::{Library, Resource};
pub use reader::GrokReader;
