//! Grok: regular expressions made of named patterns.

mod compiler;
mod library;
mod reader;
#[cfg(test)]
mod tests;

pub use compiler::{Capture, Grok};
pub use library::{Library, Resource};
pub use reader::GrokReader;
