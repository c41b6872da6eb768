//! Looking into the store of an agent that is not running.

use std::os::unix::net::UnixStream;
use std::sync::Arc;

use weir_api::Item;
use weir_store::{Disk, Options, Store, is_store_file};

use crate::keeper::{Keeper, Request, Shared};
use crate::kernel::Kernel;
use crate::queues::{Client, session};
use crate::status::Status;
use crate::{Error, stored};

pub fn stored_status(disk: Arc<dyn Disk>) -> Result<Status, Error> {
    let (store, recovery) = Store::open(disk, Options::default())?;
    let mut kernel = Kernel::recover(&store, &recovery)?;
    kernel.set_usage(&store.usage(), false, 0);
    Ok(kernel.status(kernel.running_time()))
}

/// Starts a kernel and a keeper without processors. Nothing is written unless the client changes a queue.
pub fn stored_queues(disk: Arc<dyn Disk>) -> Result<Client, Error> {
    let is_new = !disk.list()?.iter().any(|name| is_store_file(name));
    let (store, recovery) = Store::open(Arc::clone(&disk), Options::default())?;
    // A change would encrypt it, and its agent may know of no key.
    if disk.key().is_some() && !store.is_encrypted() && !is_new {
        return Err(Error::NotEncrypted);
    }
    let shared = Arc::new(Shared::new(Kernel::recover(&store, &recovery)?));
    let (keeper, (ours, theirs)) = (Keeper::new(store, Arc::clone(&shared)), UnixStream::pair()?);
    let keeper = std::thread::Builder::new().spawn(|| keeper.run_on_request())?;
    let session = std::thread::Builder::new().spawn(move || {
        session::serve(&shared, &theirs, &recovery.damage);
        drop(theirs);
        shared.request(Request::Close(None));
        drop(keeper.join());
    })?;
    Ok(Client::new(ours)?.ending_with(session))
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
        match page.end() {
            Some(end) => from = end,
            None => return Ok(()),
        }
    }
}
