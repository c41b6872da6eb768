//! One connection of a [`Conversation`]. It is read only while the flow has room, so the kernel slows its sender.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};
use tokio::time::timeout;
use weir_api::Intake;
use weir_net::Stream;

use crate::tcp::{Conversation, Seat};
use crate::{Replies, before};

/// A connection that we close is read on until it is quiet, since its sender takes what the kernel holds for sent.
const CLOSING_QUIET: Duration = Duration::from_millis(100);
const CLOSING_TIME: Duration = Duration::from_secs(2);
/// More than the kernel buffers of both ends hold.
const CLOSING_BYTES: usize = 12 * 1024 * 1024;

pub struct Connection<'a> {
    stream: Stream,
    conversation: Box<dyn Conversation + 'a>,
    replies: Replies,
    intake: &'a Intake,
    space: &'a RefCell<Vec<u8>>,
    /// Whether what still comes is left to the sender to send again.
    discards: bool,
}

impl<'a> Connection<'a> {
    pub fn new(
        stream: Stream,
        mut conversation: Box<dyn Conversation + 'a>,
        intake: &'a Intake,
        space: &'a RefCell<Vec<u8>>,
    ) -> Self {
        let mut replies = Replies::default();
        conversation.greet(&mut replies);
        Self { stream, conversation, replies, intake, space, discards: false }
    }

    pub async fn attend(mut self, seat: &Seat) -> io::Result<()> {
        let mut ended = seat.close.run_until_cancelled(self.read_to_end(seat)).await.map(|end| end.map(|()| true));
        self.discards = self.conversation.acknowledges();
        if ended.is_none() || self.discards {
            let closing = async {
                self.send_all().await?;
                self.read_out().await
            };
            let closed = timeout(CLOSING_TIME, closing).await.unwrap_or(Ok(false));
            ended.get_or_insert(closed);
        }
        self.conversation.finish(matches!(ended, Some(Ok(true))));
        ended.transpose().map(drop)
    }

    /// Safe to cancel: each read is committed in the same step.
    async fn read_to_end(&mut self, seat: &Seat) -> io::Result<()> {
        loop {
            if !self.replies.is_empty() {
                // A sender that does not read its replies may have to make way.
                seat.set_silent(true);
                self.replies.send(&mut self.stream).await?;
            }
            seat.set_silent(false);
            if self.replies.is_last || self.replies.is_full() {
                self.send_all().await?;
            }
            if self.replies.is_last {
                return Ok(());
            }
            if self.read(seat).await.transpose()? == Some(0) {
                return self.send_all().await;
            }
        }
    }

    /// `None` if there is something else to do first.
    async fn read(&mut self, seat: &Seat) -> Option<io::Result<usize>> {
        tokio::select! {
            biased;
            () = safe(self.replies.next_receipt()) => return None,
            () = self.intake.room() => {}
        }
        if self.conversation.has_more() {
            return self.conversation.take(&[], &mut self.replies).err().map(Err);
        }
        if let Poll::Ready(read) = poll_fn(|context| Poll::Ready(self.poll_read(context))).await {
            return Some(read);
        }
        seat.set_silent(!self.replies.is_waiting());
        let (deadline, receipt) = (self.conversation.rest(), self.replies.next_receipt());
        // The room may have gone to another connection meanwhile.
        let later = poll_fn(|context| match self.intake.has_room() {
            true => self.poll_read(context).map(Some),
            false => Poll::Ready(None),
        });
        let read = tokio::select! {
            biased;
            () = safe(receipt) => return None,
            read = before(deadline, later) => read,
        };
        read.unwrap_or_else(|| {
            self.conversation.time_out(&mut self.replies);
            None
        })
    }

    async fn send_all(&mut self) -> io::Result<()> {
        self.replies.urge();
        loop {
            self.replies.send(&mut self.stream).await?;
            if self.replies.is_empty() {
                return Ok(());
            }
            safe(self.replies.next_receipt()).await;
        }
    }

    /// Tells the sender that we close, takes what is on its way, and returns whether the sender closed too.
    async fn read_out(&mut self) -> io::Result<bool> {
        // A sender that has already left cannot be told, and its data is still to be read.
        let _ = timeout(CLOSING_QUIET, self.stream.shutdown()).await;
        let mut total = 0;
        while total < CLOSING_BYTES {
            let Ok(read) = timeout(CLOSING_QUIET, poll_fn(|context| self.poll_read(context))).await else { break };
            match read? {
                0 => return Ok(true),
                length => total += length,
            }
            tokio::task::yield_now().await;
        }
        Ok(false)
    }

    /// Reads once, and commits the messages that are complete.
    fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let mut space = self.space.borrow_mut();
        let mut space = ReadBuf::new(&mut space);
        match ready!(Pin::new(&mut self.stream).poll_read(context, &mut space)) {
            // Many senders close without TLS's own goodbye.
            Err(error) if error.kind() != ErrorKind::UnexpectedEof => Poll::Ready(Err(error)),
            _ if self.discards => Poll::Ready(Ok(space.filled().len())),
            _ => Poll::Ready(self.conversation.take(space.filled(), &mut self.replies).map(|()| space.filled().len())),
        }
    }
}

async fn safe(receipt: Option<weir_api::Receipt>) {
    match receipt {
        Some(receipt) => receipt.safe().await,
        None => std::future::pending().await,
    }
}
