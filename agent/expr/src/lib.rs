//! NiFi Expression Language, with Java's dates, numbers and regular expressions.
//!
//! An [`Expression`] is compiled once and evaluated against a [`Subject`]. The modules that its functions stand on
//! are public, since processors need the same Java behaviour.

#![warn(missing_docs)]

mod cursor;
pub mod date;
mod error;
mod expression;
mod functions;
pub mod json;
pub mod json_path;
pub mod number;
mod parser;
pub mod regex;
mod spreadsheet;
mod subject;
mod value;
mod words;

pub use error::{Error, MAX_RESULT};
pub use expression::Expression;
pub use functions::codec;
pub use functions::escape::unescape_json;
pub use functions::system::read_host_name;
pub use regex::Regex;
pub use spreadsheet::is_formula;
pub use subject::{NoAttributes, Scope, Subject};
