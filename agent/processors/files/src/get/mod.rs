//! How GetFile finds the files that are complete, and deletes those that are safe.

pub mod collector;
pub mod describe;
pub mod filter;
pub mod stamp;
pub mod writers;
