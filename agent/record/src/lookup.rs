//! What lookup services provide.

use std::sync::Arc;

use weir_api::{Contents, Result, Subject};

use crate::{Record, Value};

pub trait Lookup: Send + Sync {
    /// The coordinates that every look-up must have.
    fn required_keys(&self) -> Vec<String>;

    /// What answers the look-ups of one item. A table that is reloaded meanwhile does not change them.
    fn entries(&self, contents: &Contents) -> Result<Arc<dyn Entries>>;

    /// Whether the next item may wait for the network, a script or the disk, and so must run beside the actors.
    fn is_slow(&self) -> bool {
        false
    }
}

pub trait Entries: Send + Sync {
    /// `None` if there is no such entry. `item` serves the service's expressions.
    fn find(&self, coordinates: &Record, item: &dyn Subject) -> Result<Option<Value>>;
}

/// What a lookup service provides.
pub type LookupService = Box<dyn Lookup>;
