//! Durable keys and values that several processors share.

use std::any::Any;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use tokio::sync::watch;

use crate::{AnyService, Result};

/// Past these limits a map forgets its oldest entries.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub entries: usize,
    /// Each reading of an entry spares it once, up to this many times. At most 3.
    pub reprieves: u8,
}

/// A map of bytes to bytes in the agent's store, from [`Contents::shared_map`](crate::Contents::shared_map).
pub trait SharedMap: Send + Sync {
    /// As of the last commit.
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    fn for_each_key(&self, visit: &mut dyn FnMut(&[u8])) -> Result<()>;

    /// Waits until no other transaction is open on this map, and for a checkpoint if much is unwritten.
    fn begin(&self, retention: Retention) -> LocalBoxFuture<'_, Result<Box<dyn Transaction>>>;

    /// Signalled by each commit that changes the map.
    fn watch(&self) -> watch::Receiver<()>;
}

/// Changes that nobody else sees yet. Give it to [`Session::change`](crate::Session::change); dropping it undoes them.
pub trait Transaction: Any + Send {
    fn get(&mut self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    /// `None` removes the key. An entry of more than 8 MiB is invalid.
    fn set(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()>;

    /// Whether it is time to commit, for flat memory.
    fn is_full(&self) -> bool;

    /// Commits changes that belong to no item.
    fn commit_alone(self: Box<Self>);
}

/// What all components of a running agent have in common.
pub trait Commons: Send + Sync {
    fn map(&self, name: &str) -> Result<Arc<dyn SharedMap>>;
    fn services(&self) -> Vec<AnyService>;
}
