//! A client's part of exports and imports.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};

use serde::Serialize;
use weir_store::{ArchiveReader, ArchiveWriter};

use super::wire::{Answer, Call, Entry, Receiver, Selection, Sender, malformed};
use super::{Client, Progress, Summary, Tally};

/// What a sound export holds.
#[derive(Debug, Default, Serialize)]
pub struct Contents {
    /// The number of items, by the id of their queue.
    pub queues: BTreeMap<String, u64>,
}

/// Reads all of an export, and fails at its first fault. Progress is in bytes of its files.
pub fn inspect_export(archive: ArchiveReader, progress: Progress<'_>) -> io::Result<Contents> {
    let (mut entries, mut contents, mut queue) = (Receiver::new(archive), Contents::default(), None);
    loop {
        progress(entries.input.bytes_read());
        let entry = entries.receive()?;
        match &entry {
            Entry::Queue(id) => queue = Some(contents.queues.entry((*id).to_owned()).or_default()),
            Entry::Small(head, _) | Entry::Large(head) => head.item()?.recycle(),
            Entry::End => break,
            Entry::Piece(_) | Entry::Whole | Entry::Broken => {}
        }
        **queue.as_mut().ok_or_else(malformed)? += u64::from(entry.ends_item());
    }
    if entries.input.fill_buf()?.is_empty() { Ok(contents) } else { Err(malformed()) }
}

impl Client {
    /// Copies queues to an archive and syncs it. Returns also the number of its files, and their size.
    pub fn export(
        &mut self,
        queues: &[Summary],
        archive: ArchiveWriter,
        progress: Progress<'_>,
    ) -> io::Result<(Tally, u32, u64)> {
        let (mut entries, mut tally, mut items) = (Sender::new(archive), Tally::default(), 0);
        for queue in queues {
            entries.send(&Entry::Queue(&queue.id))?;
            tally += self.read(queue, Selection { is_export: true, ..Selection::ALL }, |entry| {
                items += u64::from(entry.ends_item());
                progress(items);
                entries.send(entry)
            })?;
        }
        entries.send(&Entry::End)?;
        entries.out.finish().map(|(files, bytes)| (tally, files, bytes))
    }

    /// Removes the items of a successful [`export`](Self::export) that are still queued.
    pub fn remove_exported(&mut self) -> io::Result<Tally> {
        self.call(&Call::RemoveExported, |_| Ok(()))
    }

    /// Adds the items that are not in yet, or `again` all, to their own queues or to the one with the id `to`.
    /// [Inspect](inspect_export) the export first, since what comes before a fault stays in.
    pub fn import(
        &mut self,
        mut archive: ArchiveReader,
        to: Option<&str>,
        again: bool,
        progress: Progress<'_>,
    ) -> io::Result<Tally> {
        self.calls.send_now(&Call::Import { id: archive.id(), to: to.map(str::to_owned), again })?;
        while let bytes @ [_, ..] = archive.fill_buf()? {
            let size = bytes.len();
            // A session that has given up says why in its answer.
            if self.calls.out.write_all(bytes).and_then(|()| self.calls.out.flush()).is_err() {
                break;
            }
            archive.consume(size);
            progress(archive.bytes_read());
        }
        match self.next_answer()? {
            Answer::Done(tally) => Ok(tally),
            _ => Err(malformed()),
        }
    }
}
