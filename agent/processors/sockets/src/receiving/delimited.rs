//! A stream of messages that each end in a delimiter.

use std::io;
use std::time::Instant;

use memchr::memmem::Finder;
use weir_api::prelude::*;
use weir_listening::Replies;
use weir_listening::tcp::Conversation;

use super::Inbox;

pub struct Delimiting {
    delimiter: Finder<'static>,
    /// The largest message, without its delimiter.
    limit: usize,
    pub keeps_delimiter: bool,
    pub keeps_empty: bool,
    /// Whether a carriage return before the delimiter is a part of it.
    pub drops_return: bool,
    pub idle_timeout: Option<Duration>,
    /// Where parts of messages go, if not to the dead-letter queue.
    pub partial: Option<Route>,
}

impl Delimiting {
    pub fn new(delimiter: &[u8], limit: usize) -> Result<Self> {
        if delimiter.is_empty() {
            return Err(Error::property("Message Delimiter", "this cannot be empty"));
        }
        Ok(Self {
            delimiter: Finder::new(delimiter).into_owned(),
            limit,
            keeps_delimiter: false,
            keeps_empty: false,
            drops_return: false,
            idle_timeout: None,
            partial: None,
        })
    }
}

pub struct Delimited<'a> {
    rules: &'a Delimiting,
    inbox: Inbox<'a>,
    unfinished: Vec<u8>,
    /// Whether the start of the unfinished message has gone already.
    is_oversized: bool,
    has_timed_out: bool,
}

impl<'a> Delimited<'a> {
    pub fn new(rules: &'a Delimiting, inbox: Inbox<'a>) -> Self {
        Self { rules, inbox, unfinished: Vec::new(), is_oversized: false, has_timed_out: false }
    }

    /// `bytes` are a message of this length, and its delimiter.
    fn end_message(&mut self, bytes: &[u8], length: usize) {
        let rules = self.rules;
        let message = if rules.keeps_delimiter { bytes } else { &bytes[..length] };
        if std::mem::take(&mut self.is_oversized) || length > rules.limit {
            return self.reject_oversized(message);
        }
        let message = message.strip_suffix(b"\r").filter(|_| rules.drops_return).unwrap_or(message);
        if rules.keeps_empty || !message.is_empty() {
            self.inbox.accept(message, |_| {});
        }
    }

    fn reject_oversized(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(self.rules.limit) {
            self.reject(piece, "a piece of a message that is larger than the Receive Buffer Size");
        }
    }

    fn reject(&mut self, bytes: &[u8], cause: &str) {
        self.inbox.reject(bytes, self.rules.partial.into_iter().fold(Error::invalid(cause), Error::via));
    }
}

impl Conversation for Delimited<'_> {
    fn take(&mut self, bytes: &[u8], _: &mut Replies) -> io::Result<()> {
        let Delimiting { delimiter, limit, .. } = self.rules;
        let (mut all, width) = (std::mem::take(&mut self.unfinished), delimiter.needle().len());
        let (mut start, mut searched) = (0, all.len().saturating_sub(width - 1));
        all.extend_from_slice(bytes);
        while let Some(found) = delimiter.find(&all[searched..]) {
            let end = searched + found;
            self.end_message(&all[start..end + width], end - start);
            (start, searched) = (end + width, end + width);
        }
        // The last bytes may be the start of a delimiter.
        while all.len() - start >= limit + width {
            self.reject_oversized(&all[start..start + limit]);
            (start, self.is_oversized) = (start + limit, true);
        }
        all.drain(..start);
        self.unfinished = all;
        self.inbox.commit();
        Ok(())
    }

    fn rest(&mut self) -> Option<Instant> {
        self.unfinished.shrink_to(2 * self.unfinished.len());
        Instant::now().checked_add(self.rules.idle_timeout?)
    }

    fn time_out(&mut self, replies: &mut Replies) {
        self.has_timed_out = true;
        replies.close();
    }

    /// Without a route for parts, the last message needs no delimiter if it was the sender who closed.
    fn finish(&mut self, sender_closed: bool) {
        let rest = std::mem::take(&mut self.unfinished);
        if rest.is_empty() {
            return;
        }
        if sender_closed && !self.has_timed_out && self.rules.partial.is_none() {
            self.end_message(&rest, rest.len());
        } else {
            self.reject(&rest, "the connection ended in the middle of the message");
        }
        self.inbox.commit();
    }
}
