//! The shared maps and the services of the running agent, as components see them.

use std::any::Any;
use std::io;
use std::sync::{Arc, Weak};

use tokio::sync::{OwnedMutexGuard, oneshot, watch};
use weir_api::host::{Commons, LocalBoxFuture};
use weir_api::{AnyService, Classify, Error, Result, Retention, SharedMap, Transaction};
use weir_store::Draft;

use crate::clock::Millis;
use crate::keeper::{Request, Shared};
use crate::kernel::{Kernel, MapState};

const LARGEST_ENTRY: usize = 8 << 20;
const FULL_TRANSACTION: usize = 512 << 10;
const CLOSED: &str = "the store is closed";

/// Weak, since a service may keep it, and the kernel keeps the services.
#[derive(Clone, Default)]
pub struct Agency(pub Weak<Shared>);

impl Agency {
    fn shared(&self) -> Result<Arc<Shared>> {
        self.0.upgrade().ok_or_else(|| Error::unavailable(CLOSED))
    }

    async fn checkpoint(&self) -> Result<()> {
        let (shared, (reply, written)) = (self.shared()?, oneshot::channel());
        let mut kernel = shared.lock();
        let now = kernel.now;
        kernel.changed(now);
        drop(kernel);
        shared.request(Request::Checkpoint(reply));
        written.await.or_unavailable(CLOSED)?.or_unavailable("cannot store the cache")
    }
}

impl Commons for Agency {
    fn map(&self, name: &str) -> Result<Arc<dyn SharedMap>> {
        Ok(Arc::new(OpenMap { state: self.shared()?.lock().map(name), agency: self.clone() }))
    }

    fn services(&self) -> Vec<AnyService> {
        self.shared().map(|shared| shared.lock().services.clone()).unwrap_or_default()
    }
}

#[derive(Clone)]
pub struct OpenMap {
    pub state: Arc<MapState>,
    pub agency: Agency,
}

fn unreadable(error: io::Error) -> Error {
    Error::unavailable(error).context("cannot read the cache")
}

impl SharedMap for OpenMap {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.state.map.lock().get(&Draft::default(), key).map_err(unreadable)
    }

    fn for_each_key(&self, visit: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.state.map.lock().for_each_key(visit).map_err(unreadable)
    }

    fn begin(&self, Retention { entries, reprieves }: Retention) -> LocalBoxFuture<'_, Result<Box<dyn Transaction>>> {
        Box::pin(async move {
            let turn = Arc::clone(&self.state.turn).lock_owned().await;
            let tidy = || self.state.map.lock().tidy(entries, reprieves).map_err(unreadable);
            while !tidy()? {
                self.agency.checkpoint().await?;
            }
            Ok(Box::new(Changes { map: self.clone(), draft: Draft::default(), _turn: turn }) as _)
        })
    }

    fn watch(&self) -> watch::Receiver<()> {
        self.state.changed.subscribe()
    }
}

struct Changes {
    map: OpenMap,
    draft: Draft,
    _turn: OwnedMutexGuard<()>,
}

impl Transaction for Changes {
    fn get(&mut self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.map.state.map.lock().get(&self.draft, key).map_err(unreadable)
    }

    fn set(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        if key.len() + value.map_or(0, <[u8]>::len) > LARGEST_ENTRY {
            return Err(Error::invalid("an entry of a local cache may have at most 8 MiB"));
        }
        self.map.state.map.lock().set(&mut self.draft, key, value).map_err(unreadable)
    }

    fn is_full(&self) -> bool {
        self.draft.footprint() > FULL_TRANSACTION
    }

    fn commit_alone(self: Box<Self>) {
        if let Ok(shared) = self.map.agency.shared() {
            let mut kernel = shared.lock();
            let now = kernel.now;
            apply(&*self, &mut kernel, now);
        }
    }
}

/// Returns whether anything changed.
pub fn apply(transaction: &dyn Transaction, kernel: &mut Kernel, now: Millis) -> bool {
    let changes: &Changes = (transaction as &dyn Any).downcast_ref().expect("transactions come from this file");
    kernel.change_map(&changes.map.state, &changes.draft, now)
}
