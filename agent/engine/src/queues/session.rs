//! The side that has the kernel. It takes the lock for one block of items at a time, and does its I/O outside it.

use std::io::{self, BufRead, BufReader, BufWriter, Read};
use std::ops::ControlFlow;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rangemap::RangeSet;
use tokio::sync::oneshot;
use weir_store::{Blob, Blobs, Page, Record};

use super::wire::{Answer, Call, Entry, Head, Receiver, Selection, Sender};
use super::{Overview, Summary, Tally};
use crate::keeper::{Request, Shared};
use crate::stored;

/// Moved or imported items are checkpointed, and so leave memory, when they take this much of it.
pub const BATCH_MEMORY: usize = 1024 * 1024;
/// How long a removal waits for items that a processor has, as a sink does during each attempt.
const LEASE_PATIENCE: Duration = Duration::from_secs(2);
const LEASE_PAUSE: Duration = Duration::from_millis(20);
const SOCKET_BUFFER: usize = 64 * 1024;

pub struct Session<'a> {
    pub(super) shared: &'a Shared,
    pub(super) blobs: Blobs,
    pub(super) calls: Receiver<BufReader<&'a UnixStream>>,
    answers: Sender<BufWriter<&'a UnixStream>>,
    exported: Vec<(String, RangeSet<u64>)>,
}

/// Answers calls until the client leaves or one fails. It blocks.
pub fn serve(shared: &Shared, stream: &UnixStream, damage: &[String]) {
    let mut session = Session {
        shared,
        blobs: shared.lock().blobs(),
        calls: Receiver::new(BufReader::with_capacity(SOCKET_BUFFER, stream)),
        answers: Sender::new(BufWriter::with_capacity(SOCKET_BUFFER, stream)),
        exported: Vec::new(),
    };
    shared.lock().operators += 1;
    while let Ok(call) = session.calls.receive() {
        let answer = session.answer(call, damage).unwrap_or_else(|error| Answer::Failed(error.to_string()));
        if session.answers.send_now(&answer).is_err() || matches!(answer, Answer::Failed(_)) {
            break;
        }
    }
    shared.lock().operators -= 1;
    shared.request(Request::Measure);
}

impl Session<'_> {
    fn answer(&mut self, call: Call, damage: &[String]) -> io::Result<Answer<'static>> {
        Ok(Answer::Done(match call {
            Call::Overview => return Ok(Answer::Overview(self.overview(damage))),
            Call::Read(queue, selection) => self.read(&queue, selection)?,
            Call::RemoveExported => {
                let exported = std::mem::take(&mut self.exported);
                self.remove(&exported, "exported")?
            }
            Call::Purge(Summary { id, end, .. }) => {
                self.remove(&[(id, (end > 0).then_some(0..end).into_iter().collect())], "purged")?
            }
            Call::Replay { queue, to, limit } => self.replay(&queue, to.as_deref(), limit)?,
            Call::Import { id, to, again } => self.import(id, to, again)?,
        }))
    }

    fn overview(&self, damage: &[String]) -> Overview {
        // Only stored items have lasting positions. If the disk fails, those are still worth reaching.
        if self.shared.lock().generation > 0 {
            drop(self.checkpoint());
        }
        Overview { damage: damage.to_vec(), ..self.shared.lock().overview() }
    }

    fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<Result<T, weir_store::Error>>) -> Request) -> io::Result<T> {
        let (reply, answer) = oneshot::channel();
        self.shared.request(request(reply));
        answer.blocking_recv().map_err(|_| io::Error::other("the agent has stopped"))?.map_err(io::Error::other)
    }

    pub(super) fn checkpoint(&self) -> io::Result<()> {
        self.ask(Request::Checkpoint).map_err(|error| io::Error::other(format!("cannot write a checkpoint: {error}")))
    }

    fn page(&self, queue: &Summary, from: u64) -> io::Result<Page> {
        let queue = self.shared.lock().find_or_park(&queue.id);
        self.ask(|reply| Request::Read { queue, from, reply })
    }

    /// Visits the readable items a page at a time, and returns how many others it passed.
    fn scan(
        &mut self,
        queue: &Summary,
        mut visit: impl FnMut(&mut Self, &[(u64, Record<'_>)]) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<u64> {
        let (mut from, mut lost) = (0, 0);
        while from < queue.end {
            let page = self.page(queue, from)?;
            lost += page.lost.iter().map(|range| range.end.min(queue.end).saturating_sub(range.start)).sum::<u64>();
            let records = page.positions.iter().copied().zip(page.records.iter());
            let records: Vec<_> = records.take_while(|(position, _)| *position < queue.end).collect();
            match (visit(self, &records)?, page.end()) {
                (ControlFlow::Continue(()), Some(end)) => from = end,
                _ => break,
            }
        }
        Ok(lost)
    }

    fn read(&mut self, queue: &Summary, selection: Selection) -> io::Result<Tally> {
        let (mut tally, mut sent, mut skip) = (Tally::default(), RangeSet::new(), selection.skip);
        let lost = self.scan(queue, |session, records| {
            let skipped = skip.min(records.len() as u64);
            skip -= skipped;
            for (position, record) in &records[skipped as usize..] {
                if tally.items == selection.limit {
                    break;
                } else if session.send_item(record, selection.bytes)? {
                    tally.items += 1;
                    sent.extend(selection.is_export.then(|| *position..position + 1));
                } else {
                    // Its content is also gone if it was delivered since the page was read.
                    tally.damaged += u64::from(session.page(queue, *position)?.has(*position));
                }
            }
            Ok(if tally.items < selection.limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        self.exported.push((queue.id.clone(), sent));
        Ok(Tally { damaged: tally.damaged + lost, ..tally })
    }

    /// Says whether its content was readable.
    fn send_item(&mut self, record: &Record<'_>, bytes: u64) -> io::Result<bool> {
        let size = record.blob.map_or(record.body.len() as u64, |blob| blob.len);
        let (origin, [.., born]) = (stored::origin(record), record.numbers);
        let head = Head::new(self.shared.lock().dates.corrected(origin, born).unwrap_or(origin), record.head, size);
        let Some(blob) = record.blob.map(|reference| self.blobs.open(reference)) else {
            return self.send(Entry::Small(head, &record.body[..size.min(bytes) as usize])).map(|()| true);
        };
        self.send(Entry::Large(head))?;
        match self.send_content(&blob, bytes) {
            Ok(()) => self.send(Entry::Whole).map(|()| true),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => self.send(Entry::Broken).map(|()| false),
            Err(error) => Err(error),
        }
    }

    fn send_content(&mut self, blob: &Blob, bytes: u64) -> io::Result<()> {
        let mut content = blob.reader()?.take(bytes);
        while let piece @ [_, ..] = content.fill_buf()? {
            let size = piece.len();
            self.send(Entry::Piece(piece))?;
            content.consume(size);
        }
        Ok(())
    }

    fn send(&mut self, entry: Entry<'_>) -> io::Result<()> {
        self.answers.send(&Answer::Entry(entry))
    }

    fn remove(&mut self, queues: &[(String, RangeSet<u64>)], cause: &str) -> io::Result<Tally> {
        let (mut tally, deadline) = (Tally::default(), Instant::now() + LEASE_PATIENCE);
        loop {
            tally.in_use = 0;
            for (id, positions) in queues {
                let mut kernel = self.shared.lock();
                let now = kernel.now;
                tally += kernel.discard(id, positions, cause, now);
            }
            if tally.in_use == 0 || Instant::now() >= deadline {
                break;
            }
            std::thread::sleep(LEASE_PAUSE);
        }
        log::info!("{} items were {cause} by `weir queue`", tally.items);
        self.checkpoint().map(|()| tally)
    }

    fn replay(&mut self, queue: &Summary, to: Option<&str>, limit: u64) -> io::Result<Tally> {
        let (mut tally, mut memory) = (Tally::default(), 0);
        let lost = self.scan(queue, |session, records| {
            let (layout, mut moves) = (session.shared.lock().layout(), Vec::new());
            for (position, record) in records {
                if tally.items + moves.len() as u64 == limit {
                    break;
                }
                let Ok((mut item, born)) = stored::read_record(record, &session.blobs) else {
                    tally.damaged += 1;
                    continue;
                };
                let Some(target) = to.or_else(|| layout.input_of(&item.get("dead.letter.processor")?)) else {
                    tally.skipped += 1;
                    continue;
                };
                session.shared.lock().dates.correct(&mut item, born);
                item.remove("dead.letter.processor");
                item.remove("dead.letter.reason");
                memory += item.footprint();
                moves.push((*position, item, target));
            }
            {
                let mut kernel = session.shared.lock();
                let now = kernel.now;
                tally += kernel.requeue(&queue.id, moves, now);
            }
            if memory >= BATCH_MEMORY {
                memory = 0;
                session.checkpoint()?;
            }
            session.answers.send_now(&Answer::Progress(tally.items + tally.skipped))?;
            Ok(if tally.items < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        log::info!("{} items of `{}` were replayed by `weir queue`", tally.items, queue.name);
        self.checkpoint().map(|()| Tally { damaged: tally.damaged + lost, ..tally })
    }
}
