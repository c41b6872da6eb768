//! Waking held heartbeats when what they wait for may have changed.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub struct Wakers(Mutex<HashMap<String, Arc<Notify>>>);

impl Wakers {
    pub fn of(&self, device: &str) -> Arc<Notify> {
        self.0.lock().entry(device.to_owned()).or_default().clone()
    }

    pub fn wake(&self, device: &str) {
        if let Some(waker) = self.0.lock().get(device) {
            waker.notify_waiters();
        }
    }

    pub fn wake_all(&self) {
        let mut wakers = self.0.lock();
        wakers.retain(|_, waker| Arc::strong_count(waker) > 1);
        wakers.values().for_each(|waker| waker.notify_waiters());
    }
}
