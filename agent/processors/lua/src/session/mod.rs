//! Scripts that are triggered with a session, as in MiNiFi C++.
//!
//! A trigger works on a `Transaction`, which reaches the flow only if the script ends well and has decided on every
//! item that it touched.

mod bindings;
mod runner;
mod transaction;

pub use bindings::with_item;
pub use runner::{Entry, Trigger};
