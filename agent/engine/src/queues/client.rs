//! The side that a command has.

use std::io::{self, BufReader, BufWriter, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::thread::JoinHandle;

use weir_api::Item;

use super::wire::{Answer, Call, Entry, Receiver, Selection, Sender, malformed};
use super::{Overview, Progress, Summary, Tally};

/// After an error it is of no more use.
pub struct Client {
    pub(super) calls: Sender<BufWriter<UnixStream>>,
    answers: Receiver<BufReader<UnixStream>>,
    /// The thread that has a stopped agent's store.
    local: Option<JoinHandle<()>>,
}

/// An item with only the start of its content.
pub struct Glimpse {
    pub item: Item,
    /// That of the whole content.
    pub size: u64,
}

impl Client {
    /// `stream` leads to [`Monitor::serve_queues`](crate::Monitor::serve_queues).
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        let answers = Receiver::new(BufReader::new(stream.try_clone()?));
        Ok(Self { calls: Sender::new(BufWriter::new(stream)), answers, local: None })
    }

    pub(crate) fn ending_with(mut self, local: JoinHandle<()>) -> Self {
        self.local = Some(local);
        self
    }

    pub fn overview(&mut self) -> io::Result<Overview> {
        self.calls.send_now(&Call::Overview)?;
        match self.next_answer()? {
            Answer::Overview(overview) => Ok(overview),
            _ => Err(malformed()),
        }
    }

    /// Visits `limit` items after the first `skip`, each with at most `bytes` of its content.
    pub fn peek(
        &mut self,
        queue: &Summary,
        (skip, limit): (u64, u64),
        bytes: u64,
        mut visit: impl FnMut(Glimpse) -> io::Result<()>,
    ) -> io::Result<Tally> {
        let (mut open, mut content) = (None, Vec::new());
        self.read(queue, Selection { skip, limit, bytes, is_export: false }, |entry| {
            if let Entry::Small(head, _) | Entry::Large(head) = entry {
                open = Some(Glimpse { item: head.item()?, size: head.size });
                content.clear();
            }
            content.extend_from_slice(entry.content());
            let Some(mut glimpse) = open.take_if(|_| entry.ends_item()) else { return Ok(()) };
            glimpse.item.set_bytes(&content);
            visit(glimpse)
        })
    }

    /// Streams the whole content of the item after the first `skip`.
    pub fn content(&mut self, queue: &Summary, skip: u64, out: &mut dyn Write) -> io::Result<Tally> {
        self.read(queue, Selection { skip, limit: 1, ..Selection::ALL }, |entry| match entry {
            Entry::Broken => Err(io::Error::other("the item's content is damaged")),
            _ => out.write_all(entry.content()),
        })
    }

    /// Reads every item to its end.
    pub fn verify(&mut self, queue: &Summary, progress: Progress<'_>) -> io::Result<Tally> {
        let mut items = 0;
        self.read(queue, Selection::ALL, |entry| {
            items += u64::from(entry.ends_item());
            progress(items);
            Ok(())
        })
    }

    pub fn purge(&mut self, queue: &Summary) -> io::Result<Tally> {
        self.call(&Call::Purge(queue.clone()), |_| Ok(()))
    }

    /// Moves items to the end of the queue with the id `to`, or else dead letters to where they failed.
    pub fn replay(
        &mut self,
        queue: &Summary,
        to: Option<&str>,
        limit: u64,
        progress: Progress<'_>,
    ) -> io::Result<Tally> {
        self.call(&Call::Replay { queue: queue.clone(), to: to.map(str::to_owned), limit }, |answer| {
            if let Answer::Progress(items) = answer {
                progress(items);
            }
            Ok(())
        })
    }

    pub(super) fn read(
        &mut self,
        queue: &Summary,
        selection: Selection,
        mut visit: impl FnMut(&Entry<'_>) -> io::Result<()>,
    ) -> io::Result<Tally> {
        self.call(&Call::Read(queue.clone(), selection), |answer| match answer {
            Answer::Entry(entry) => visit(&entry),
            _ => Err(malformed()),
        })
    }

    pub(super) fn call(
        &mut self,
        call: &Call,
        mut visit: impl FnMut(Answer<'_>) -> io::Result<()>,
    ) -> io::Result<Tally> {
        self.calls.send_now(call).map_err(|_| stopped())?;
        loop {
            match self.next_answer()? {
                Answer::Done(tally) => return Ok(tally),
                other => visit(other)?,
            }
        }
    }

    pub(super) fn next_answer(&mut self) -> io::Result<Answer<'_>> {
        match self.answers.receive() {
            Ok(Answer::Failed(message)) => Err(io::Error::other(message)),
            Err(error) if error.kind() != io::ErrorKind::InvalidData => Err(stopped()),
            other => other,
        }
    }
}

fn stopped() -> io::Error {
    io::Error::other("the agent has stopped")
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.calls.out.get_ref().shutdown(Shutdown::Both));
        drop(self.local.take().map(JoinHandle::join));
    }
}
