//! Looking into the store of an agent that is not running.

use std::sync::Arc;

use weir_api::Item;
use weir_store::{Disk, Options, Store};

use crate::kernel::Kernel;
use crate::status::Status;
use crate::{Error, stored};

pub fn stored_status(disk: Arc<dyn Disk>) -> Result<Status, Error> {
    let (store, recovery) = Store::open(disk, Options::default())?;
    let mut kernel = Kernel::recover(&store, &recovery)?;
    kernel.set_usage(&store.usage(), false, 0);
    Ok(kernel.status(kernel.running_time()))
}

/// Visits the readable items of one queue, in order. Large content can be read only during the visit.
pub fn stored_items(disk: Arc<dyn Disk>, queue: &str, mut visit: impl FnMut(Item)) -> Result<(), Error> {
    let (mut store, _) = Store::open(disk, Options::default())?;
    let (blobs, mut from) = (store.blobs(), 0);
    loop {
        let page = store.read(queue, from)?;
        for record in page.records.iter() {
            visit(stored::read_record(&record, &blobs)?.0);
        }
        let ends = page.positions.iter().map(|position| position + 1).chain(page.lost.iter().map(|lost| lost.end));
        match ends.max() {
            Some(end) => from = end,
            None => return Ok(()),
        }
    }
}
