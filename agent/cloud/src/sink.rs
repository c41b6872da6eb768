//! A sink whose work blocks.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_api::prelude::*;
use weir_http::client::Cancel;

/// Blocking work, whose request in flight ends when this is dropped.
pub(crate) struct Beside<W: ?Sized> {
    pub cancel: Cancel,
    pub work: Arc<Mutex<W>>,
}

impl<W: ?Sized> Drop for Beside<W> {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

struct Blocking {
    beside: Beside<dyn FnMut(&Batch) + Send>,
    batch_size: usize,
}

impl Sink for Blocking {
    type Link = ();

    fn batch_size(&self) -> usize {
        self.batch_size
    }

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let (work, batch) = (self.beside.work.clone(), batch.clone());
        blocking(move || work.lock()(&batch)).await;
        Ok(())
    }
}

pub fn sink(cancel: Cancel, batch_size: usize, deliver: impl FnMut(&Batch) + Send + 'static) -> Task {
    Task::sink(Blocking { beside: Beside { cancel, work: Arc::new(Mutex::new(deliver)) }, batch_size })
}

/// A sink that handles one item after another, and sends them to `route`.
pub fn sink_of_each(
    cancel: Cancel,
    route: Route,
    mut handle: impl FnMut(&mut Item) -> Result<()> + Send + 'static,
) -> Task {
    sink(cancel, 1024, move |batch| {
        while let Some(mut item) = batch.next() {
            match handle(&mut item) {
                Ok(()) => batch.delivered(item, route),
                Err(error) => batch.failed(item, error),
            }
        }
    })
}
