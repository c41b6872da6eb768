//! Sends a batch to HBase, and turns its answers into verdicts.

use std::sync::Arc;

use bytes::BytesMut;
use weir_api::prelude::*;
use weir_hbase::{Client, ErrorKind, Options, Put};

use crate::PutHBaseCell;
use crate::put_hbase_cell::Cells;

/// HBase's own client flushes its buffer at this size.
const REQUEST_SIZE: usize = 2 * 1024 * 1024;
/// The bytes of many cells share one allocation of this size.
const BLOCK_SIZE: usize = 16 * 1024;
const ROOM_FOR_A_KEY: usize = 256;

pub struct Writer {
    client: Client,
    options: Arc<Options>,
    cells: Cells,
    batch_size: usize,
}

impl Writer {
    pub fn new(options: Arc<Options>, batch_size: usize, cells: Cells) -> Self {
        Self { client: Client::new(Arc::clone(&options)), options, cells, batch_size }
    }

    async fn prepare(&mut self, item: &Item, buffer: &mut BytesMut) -> Result<Put> {
        let needed = ROOM_FOR_A_KEY + item.bytes().map_or(0, <[u8]>::len);
        buffer.clear();
        if buffer.capacity() < needed {
            *buffer = BytesMut::with_capacity(needed.max(BLOCK_SIZE));
        }
        let mut put = self.cells.address(item, buffer)?;
        put.check(item.len(), &self.options).map_err(Error::invalid)?;
        put.value = match item.bytes() {
            Some(bytes) => {
                buffer.extend_from_slice(bytes);
                buffer.split().freeze()
            }
            None => {
                let large = Item::from_content(item.content());
                blocking(move || large.read().map(|bytes| bytes.into_owned())).await?.into()
            }
        };
        Ok(put)
    }
}

impl Sink for Writer {
    /// The client keeps a connection for each server, and mends them itself.
    type Link = ();

    fn batch_size(&self) -> usize {
        self.batch_size
    }

    async fn connect(&mut self) -> Result<()> {
        Ok(())
    }

    async fn deliver(&mut self, (): &mut (), batch: &Batch) -> Result<()> {
        let (mut items, mut puts, mut buffer, mut size) = (Vec::new(), Vec::new(), BytesMut::new(), 0);
        while size < REQUEST_SIZE
            && let Some(item) = batch.next()
        {
            match self.prepare(&item, &mut buffer).await {
                Ok(put) => {
                    size += put.row.len() + put.qualifier.len() + put.value.len();
                    puts.push(put);
                    items.push(item);
                }
                Err(error) => batch.failed(item, error),
            }
        }
        let mut sent = Sent { batch, cells: &self.cells, verdicts: vec![None; items.len()], items };
        self.client.put(&puts, &mut sent.verdicts).await;
        Ok(())
    }
}

/// Gives the verdicts when dropped: in the order of the items, and also if the agent stops while one server is slow.
struct Sent<'a> {
    batch: &'a Batch,
    cells: &'a Cells,
    items: Vec<Item>,
    verdicts: Vec<Option<weir_hbase::Result<()>>>,
}

impl Drop for Sent<'_> {
    fn drop(&mut self) {
        for (item, verdict) in self.items.drain(..).zip(&self.verdicts) {
            match verdict {
                Some(Ok(())) => self.batch.delivered(item, PutHBaseCell::SUCCESS),
                Some(Err(error)) => self.batch.failed(item, classify(error, self.cells)),
                None => {}
            }
        }
    }
}

fn classify(error: &weir_hbase::Error, cells: &Cells) -> Error {
    match error.kind() {
        ErrorKind::NoSuchTable if cells.has_fixed_table() => Error::unavailable(error),
        ErrorKind::NoSuchFamily if cells.has_fixed_family() => Error::refused(error),
        ErrorKind::Invalid | ErrorKind::NoSuchTable | ErrorKind::NoSuchFamily => Error::invalid(error),
        // A disabled table must not hold back the items of others.
        ErrorKind::Refused | ErrorKind::Displaced => Error::refused(error),
        ErrorKind::Unavailable => Error::unavailable(error),
    }
}
