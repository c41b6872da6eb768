//! Numbering releases. A number is stored before it is sent, so that any replica knows what a heartbeat speaks of.
//! All the devices that a wave wakes share a few commits.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use crate::error::{Error, Result};
use crate::model::{Offer, Offers};
use crate::server::Fleet;
use crate::store::{Change, State};

const KEPT: usize = 4;
const BATCH: usize = 2000;

/// An offer whose `sequence` is the least that will do.
type Wish = (String, Offer);

#[derive(Default)]
pub struct OfferQueue {
    waiting: Mutex<Vec<(Wish, oneshot::Sender<Result<()>>)>>,
    filled: Notify,
}

impl OfferQueue {
    pub async fn record(&self, device: &str, offer: Offer) -> Result<()> {
        let (done, wait) = oneshot::channel();
        self.waiting.lock().push(((device.to_owned(), offer), done));
        self.filled.notify_one();
        wait.await.map_err(Error::internal)?
    }
}

pub async fn record_forever(fleet: Arc<Fleet>) {
    loop {
        let (wishes, waiters): (Vec<_>, Vec<_>) = {
            let mut waiting = fleet.offers.waiting.lock();
            let count = waiting.len().min(BATCH);
            waiting.drain(..count).unzip()
        };
        if wishes.is_empty() {
            fleet.offers.filled.notified().await;
            continue;
        }
        let write = fleet.store.write(|state, change| {
            wishes.into_iter().for_each(|wish| append(state, change, wish));
            Ok(())
        });
        let outcome = write.await;
        waiters.into_iter().for_each(|waiter| drop(waiter.send(outcome.clone())));
    }
}

fn append(state: &State, change: &mut Change, (device, mut offer): Wish) {
    let last = state.offers_to(&device).next();
    let is_there = last.is_some_and(|last| last.stamp == offer.stamp && last.sequence >= offer.sequence);
    if is_there || !state.devices.contains_key(&device) {
        return;
    }
    offer.sequence = offer.sequence.max(last.map_or(0, |last| last.sequence.saturating_add(1)));
    let mut offers: Vec<_> = [offer].into_iter().chain(state.offers_to(&device).cloned()).take(KEPT).collect();
    offers.reverse();
    change.put(&device, &Offers(offers));
}
