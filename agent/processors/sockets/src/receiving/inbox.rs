//! Turns the messages of one sender into items.

use std::num::NonZeroUsize;

use weir_api::prelude::*;
use weir_listening::delimiter_bytes;

/// A joined item ends at this size, so that it stays in memory.
const MOST_JOINED: usize = 256 * 1024;

#[derive(Properties)]
pub struct Batching {
    /// Joins up to this many messages that arrive together from one sender.
    #[property(default = "1", cpp_default = "500")]
    max_batch_size: NonZeroUsize,
    /// What stands between joined messages; for ListenTCP, also what ends each. `\n`, `\r`, `\t` and `\0` are understood.
    #[property(alias = "Batching Message Delimiter", default = "\\n")]
    message_delimiter: String,
    /// The encoding of the delimiter. The content stays as it came.
    #[property(default = "UTF-8", only = java)]
    character_set: Charset,
}

pub struct Joining {
    /// How many messages one item may hold.
    pub most: usize,
    pub delimiter: Vec<u8>,
}

impl Batching {
    pub fn joining(&self, dialect: Dialect) -> Joining {
        let most = if dialect == Dialect::Cpp { 1 } else { self.max_batch_size.get() };
        Joining { most, delimiter: delimiter_bytes(&self.message_delimiter, self.character_set) }
    }
}

pub struct Inbox<'a> {
    intake: Intake,
    joining: &'a Joining,
    route: Route,
    /// Change them only after [`end_item`](Self::end_item).
    pub attributes: Attributes,
    joined: Vec<u8>,
    joined_count: usize,
}

impl<'a> Inbox<'a> {
    pub fn new(intake: Intake, joining: &'a Joining, route: Route, attributes: Attributes) -> Self {
        Self { intake, joining, route, attributes, joined: Vec::new(), joined_count: 0 }
    }

    /// `describe` is called only if messages are not joined.
    #[inline]
    pub fn accept(&mut self, message: &[u8], describe: impl FnOnce(&mut Item)) {
        if self.joining.most > 1 {
            return self.join(message);
        }
        let mut item = self.item(message);
        describe(&mut item);
        self.intake.push(item, self.route);
    }

    pub fn reject(&mut self, bytes: &[u8], error: Error) {
        self.intake.reject(self.item(bytes), error);
    }

    pub fn end_item(&mut self) {
        if std::mem::take(&mut self.joined_count) > 0 {
            let content = std::mem::take(&mut self.joined);
            self.intake.push(self.item(&content), self.route);
        }
    }

    pub fn commit(&mut self) {
        if self.joined_count > 0 || !self.intake.is_empty() {
            self.receipt();
        }
    }

    /// Commits, and covers all that this inbox has accepted so far.
    pub fn receipt(&mut self) -> Receipt {
        self.end_item();
        self.intake.commit()
    }

    fn join(&mut self, message: &[u8]) {
        self.joined.extend_from_slice(if self.joined_count > 0 { &self.joining.delimiter } else { &[] });
        self.joined.extend_from_slice(message);
        self.joined_count += 1;
        if self.joined_count == self.joining.most || self.joined.len() >= MOST_JOINED {
            self.end_item();
        }
    }

    fn item(&self, content: &[u8]) -> Item {
        let mut item = Item::from_bytes(content);
        item.set_all(&self.attributes);
        item
    }
}
