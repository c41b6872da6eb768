//! The family, in the real engine and with real programs.

mod device;
mod journal;
mod policy;
mod programs;
