//! The part of OPC UA's binary protocol that a polling client needs: a secure channel, a session, and the services
//! Browse, TranslateBrowsePathsToNodeIds, Read, Write and AddNodes.
//!
//! A [`Client`] is one session on one connection. After an [`Error`], or once it is no longer fresh, make another.

mod channel;
mod codec;
mod error;
mod keys;
mod policy;
pub mod rsa;
mod services;
mod session;
mod value;

pub use codec::{Identifier, NodeId};
pub use error::{Error, Result, Status};
pub use keys::{Identity, Trust};
pub use policy::Policy;
pub use services::{Child, Reference};
pub use session::{Client, Endpoint, Options};
pub use value::{DataValue, Scalar, Variant};
