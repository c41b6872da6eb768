//! The file processors, run by the engine on real directories.

mod get;
mod put;
mod scratch;
mod tail;
mod tail_model;
mod tail_rotation;
