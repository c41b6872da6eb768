//! What lookup services provide.

use weir_api::{Result, Subject};

use crate::{Record, Value};

pub trait Lookup: Send + Sync {
    /// The coordinates that every look-up must have.
    fn required_keys(&self) -> Vec<String>;

    /// `None` if there is no such entry. `item` serves the service's expressions.
    fn lookup(&self, coordinates: &Record, item: &dyn Subject) -> Result<Option<Value>>;

    /// Whether a look-up may wait for the network or a script, and so must run beside the actors.
    fn is_slow(&self) -> bool {
        false
    }
}

/// What a lookup service provides.
pub type LookupService = Box<dyn Lookup>;
