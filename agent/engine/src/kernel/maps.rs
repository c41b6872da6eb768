//! The shared maps. A transaction is applied under the kernel's lock, so a checkpoint has it with its items or not at all.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;
use weir_store::{Draft, MAP_PREFIX, Map, QueueChange, Store};

use super::Kernel;
use crate::Error;
use crate::clock::Millis;

pub struct MapState {
    /// Locked after the kernel, never before it.
    pub map: Mutex<Map>,
    /// Held by the one open transaction.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    pub changed: watch::Sender<()>,
}

impl MapState {
    fn new(map: Map) -> Arc<Self> {
        Arc::new(Self { map: Mutex::new(map), turn: Arc::default(), changed: watch::Sender::new(()) })
    }
}

impl Kernel {
    /// Only an agent that runs processors needs this.
    pub fn load_maps(&mut self, store: &mut Store) -> Result<(), Error> {
        for name in store.queues().iter().filter_map(|info| info.name.strip_prefix(MAP_PREFIX)) {
            let (map, lost) = Map::load(name, store)?;
            if lost > 0 {
                let message = format!("{lost} changes to the cache `{name}` are damaged on disk, and forgotten");
                self.faults.report("store", &message, self.running_time());
            }
            self.maps.push((name.to_owned(), MapState::new(map)));
        }
        Ok(())
    }

    pub fn map(&mut self, name: &str) -> Arc<MapState> {
        let index = self.maps.iter().position(|(other, _)| other == name).unwrap_or_else(|| {
            self.maps.push((name.to_owned(), MapState::new(Map::new(name, self.blobs.clone()))));
            self.maps.len() - 1
        });
        Arc::clone(&self.maps[index].1)
    }

    /// Returns whether anything changed.
    pub fn change_map(&mut self, state: &MapState, draft: &Draft, now: Millis) -> bool {
        if !draft.is_empty() {
            state.map.lock().apply(draft);
            state.changed.send_replace(());
            self.changed(now);
        }
        !draft.is_empty()
    }

    pub(super) fn cut_maps(&self) -> impl Iterator<Item = QueueChange> {
        self.maps.iter().filter_map(|(_, state)| state.map.lock().cut())
    }

    /// Takes back those of `changes` that belong to maps.
    pub(super) fn undo_maps(&mut self, changes: &mut Vec<QueueChange>) {
        for change in changes.extract_if(.., |change| change.queue.starts_with(MAP_PREFIX)) {
            self.map(&change.queue[MAP_PREFIX.len()..]).map.lock().undo(change);
        }
    }
}
