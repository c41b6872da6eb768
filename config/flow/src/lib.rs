//! The flow model and its file formats.

mod dialect;
mod names;
mod units;

pub use dialect::Dialect;
pub use names::{normalize, suggest};
pub use units::{parse_duration, parse_size};
