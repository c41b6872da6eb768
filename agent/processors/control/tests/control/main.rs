//! The family, in the real engine.

mod counting;
mod rate;
mod routing;
