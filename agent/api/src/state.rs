//! A processor's durable keys and values.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// Changes that wait for the next commit; `None` removes the key.
pub type StateChanges = BTreeMap<String, Option<Vec<u8>>>;

/// A processor's durable state. A change is stored with the next commit, atomically with its items, and is
/// forgotten if the processor crashes first. So a source moves its cursor after pushing what it covers.
///
/// Values are encoded with postcard, which is not self-describing: when a value's type changes, change its key.
#[derive(Clone, Default)]
pub struct State(Arc<Mutex<Inner>>);

#[derive(Default)]
struct Inner {
    values: BTreeMap<String, Vec<u8>>,
    changes: StateChanges,
}

impl State {
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.0.lock().values.get(key).map(|bytes| postcard::from_bytes(bytes)).transpose();
        value.map_err(|error| Error::fatal(error).context(format_args!("cannot read the stored state `{key}`")))
    }

    /// Setting the value that is already there writes nothing.
    pub fn set<T: Serialize + ?Sized>(&self, key: &str, value: &T) {
        let bytes = postcard::to_stdvec(value).expect("state values are plain data");
        let mut inner = self.0.lock();
        if inner.values.get(key) != Some(&bytes) {
            inner.values.insert(key.to_owned(), bytes.clone());
            inner.changes.insert(key.to_owned(), Some(bytes));
        }
    }

    pub fn remove(&self, key: &str) {
        let mut inner = self.0.lock();
        if inner.values.remove(key).is_some() {
            inner.changes.insert(key.to_owned(), None);
        }
    }

    pub fn keys(&self) -> Vec<String> {
        self.0.lock().values.keys().cloned().collect()
    }

    #[doc(hidden)]
    pub fn restore(values: BTreeMap<String, Vec<u8>>) -> Self {
        Self(Arc::new(Mutex::new(Inner { values, changes: StateChanges::new() })))
    }

    #[doc(hidden)]
    pub fn take_changes(&self) -> StateChanges {
        std::mem::take(&mut self.0.lock().changes)
    }
}
