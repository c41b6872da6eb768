//! The part of the benchmarks that the end-to-end tests run too, at a small size.

pub mod fleet;
