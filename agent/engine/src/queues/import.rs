//! A session's part of an import. How far it got is in each checkpoint, so the next attempt goes on from there.

use std::io::{self, Write};

use weir_api::Item;
use weir_store::{ArchiveId, BlobWriter};

use super::Tally;
use super::session::{BATCH_MEMORY, Session};
use super::wire::{Entry, malformed};
use crate::stored;

struct Batch {
    /// The key of the state that counts the export's items which are in.
    key: String,
    /// That count, as this session last saw it.
    stored: u64,
    /// The export's items before this batch, those that were skipped included.
    before: u64,
    queue: String,
    items: Vec<Item>,
    memory: usize,
}

impl Session<'_> {
    pub(super) fn import(&mut self, id: ArchiveId, to: Option<String>, again: bool) -> io::Result<Tally> {
        let key = format!("import/{:032x}", u128::from_be_bytes(id));
        let stored = self.shared.lock().imported(&key);
        let skipped = if again { 0 } else { stored };
        let mut batch = Batch { key, stored, before: 0, queue: String::new(), items: Vec::new(), memory: 0 };
        let mut large: Option<(Item, Option<BlobWriter>)> = None;
        loop {
            let is_new = batch.before >= skipped;
            let item = match self.calls.receive()? {
                Entry::Queue(id) => {
                    let queue = to.as_deref().unwrap_or(id).to_owned();
                    self.store(&mut batch)?;
                    batch.queue = queue;
                    continue;
                }
                Entry::Small(head, content) => {
                    let mut item = head.item()?;
                    item.set_bytes(content);
                    item
                }
                Entry::Large(head) => {
                    large = Some((head.item()?, is_new.then(|| self.blobs.create()).transpose()?));
                    continue;
                }
                Entry::Piece(piece) => {
                    let (_, writer) = large.as_mut().ok_or_else(malformed)?;
                    writer.as_mut().map_or(Ok(()), |writer| writer.write_all(piece))?;
                    continue;
                }
                Entry::Whole => {
                    let (mut item, writer) = large.take().ok_or_else(malformed)?;
                    if let Some(writer) = writer {
                        item.set_content(stored::large_content(writer.finish()?));
                    }
                    item
                }
                Entry::Broken => {
                    large = None;
                    continue;
                }
                Entry::End => break,
            };
            if is_new {
                // Large content counts in full, since the room that is left is looked at only between batches.
                batch.memory =
                    batch.memory.saturating_add(item.footprint().max(item.len().try_into().unwrap_or(usize::MAX)));
                batch.items.push(item);
            } else {
                batch.before += 1;
            }
            if batch.memory >= BATCH_MEMORY {
                self.store(&mut batch)?;
            }
        }
        self.store(&mut batch)?;
        // An earlier attempt may have left its last batch in memory only.
        self.checkpoint()?;
        let items = batch.before.saturating_sub(skipped);
        log::info!("{items} items were imported by `weir queue`");
        Ok(Tally { items, skipped, ..Tally::default() })
    }

    fn store(&self, batch: &mut Batch) -> io::Result<()> {
        if batch.items.is_empty() {
            return Ok(());
        }
        let mut kernel = self.shared.lock();
        if kernel.imported(&batch.key) != batch.stored {
            return Err(io::Error::other("another command is importing the same export"));
        }
        if let Some(shortage) = kernel.space.import_shortage() {
            return Err(io::Error::other(format!("{shortage}, with {} items of the export in", batch.before)));
        }
        batch.before += batch.items.len() as u64;
        (batch.stored, batch.memory) = (batch.before, 0);
        let now = kernel.now;
        kernel.import(&batch.queue, std::mem::take(&mut batch.items), &batch.key, batch.stored, now);
        drop(kernel);
        self.checkpoint()
    }
}
