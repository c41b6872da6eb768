//! Many items in one request, which the service takes or rejects as a whole.

use weir_api::ErrorKind;
use weir_api::prelude::*;

pub struct Message {
    pub item: Item,
    /// What the request carries for it.
    pub encoded: Vec<u8>,
}

pub trait Publisher {
    fn encode(&mut self, item: &Item) -> Result<Vec<u8>>;

    /// Whether `next` may go in one request with `gathered`, which is not empty and has `size` bytes.
    fn has_room(&self, gathered: &[Message], size: usize, next: &Message) -> bool;

    /// Makes one request. It may add attributes to the items.
    fn publish(&mut self, messages: &mut [Message]) -> Result<()>;
}

/// Appends an array of these JSON values.
pub fn json_array<'a>(out: &mut Vec<u8>, values: impl Iterator<Item = &'a [u8]>) {
    out.push(b'[');
    for (index, value) in values.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        out.extend_from_slice(value);
    }
    out.push(b']');
}

pub fn publish_all(publisher: &mut dyn Publisher, batch: &Batch, route: Route) {
    let (mut gathered, mut size) = (Vec::new(), 0);
    while let Some(item) = batch.next() {
        let next = match publisher.encode(&item) {
            Ok(encoded) => Message { item, encoded },
            Err(error) => {
                batch.failed(item, error);
                continue;
            }
        };
        if !gathered.is_empty() && !publisher.has_room(&gathered, size, &next) {
            size = 0;
            if !settle(publisher, std::mem::take(&mut gathered), batch, route) {
                return;
            }
        }
        size += next.encoded.len() + 1;
        gathered.push(next);
    }
    if !gathered.is_empty() {
        settle(publisher, gathered, batch, route);
    }
}

/// A rejected request is halved until the items at fault are found. Returns whether to go on.
fn settle(publisher: &mut dyn Publisher, mut messages: Vec<Message>, batch: &Batch, route: Route) -> bool {
    let Err(error) = publisher.publish(&mut messages) else {
        batch.all_delivered(messages.into_iter().map(|message| message.item), route);
        return true;
    };
    let is_invalid = error.kind() == ErrorKind::Invalid;
    if is_invalid && messages.len() > 1 {
        let later = messages.split_off(messages.len() / 2);
        return settle(publisher, messages, batch, route) && settle(publisher, later, batch, route);
    }
    batch.failed(messages.swap_remove(0).item, error);
    is_invalid
}
