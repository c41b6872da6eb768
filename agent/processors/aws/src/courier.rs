//! Runs a blocking client beside the actors.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_api::prelude::*;
use weir_http::client::Cancel;

/// Holds what blocks, and ends its request when it is dropped.
pub struct Courier<T> {
    work: Arc<Mutex<T>>,
    cancel: Cancel,
}

impl<T: Send + 'static> Courier<T> {
    pub fn new(cancel: Cancel, work: T) -> Self {
        Self { work: Arc::new(Mutex::new(work)), cancel }
    }

    pub async fn run<R: Send + 'static>(&self, act: impl FnOnce(&mut T) -> R + Send + 'static) -> R {
        let work = self.work.clone();
        blocking(move || act(&mut work.lock())).await
    }
}

impl<T> Drop for Courier<T> {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

type Deliver = Box<dyn FnMut(&Batch) + Send>;

impl Sink for Courier<Deliver> {
    type Link = ();

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let batch = batch.clone();
        self.run(move |deliver| deliver(&batch)).await;
        Ok(())
    }
}

pub fn sink(cancel: Cancel, deliver: impl FnMut(&Batch) + Send + 'static) -> Task {
    Task::sink(Courier::<Deliver>::new(cancel, Box::new(deliver)))
}

/// A sink that makes its requests for one item at a time.
pub fn one_by_one(cancel: Cancel, route: Route, mut act: impl FnMut(&mut Item) -> Result<()> + Send + 'static) -> Task {
    sink(cancel, move |batch| {
        while let Some(mut item) = batch.next() {
            match act(&mut item) {
                Ok(()) => batch.delivered(item, route),
                Err(error) => batch.failed(item, error),
            }
        }
    })
}
