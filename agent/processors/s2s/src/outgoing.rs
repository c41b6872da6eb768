//! Items as the packets of a transaction.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use weir_api::Subject;
use weir_api::prelude::*;
use weir_s2s::{Packets, Payload};

pub(crate) struct Outgoing {
    pub items: Vec<Item>,
    /// The item that a transaction failed on.
    pub blamed: Mutex<Option<(usize, Error)>>,
}

impl Outgoing {
    pub fn new(items: Vec<Item>) -> Arc<Self> {
        Arc::new(Self { items, blamed: Mutex::new(None) })
    }
}

impl Packets for Outgoing {
    fn count(&self) -> usize {
        self.items.len()
    }

    fn attributes(&self, index: usize, add: &mut dyn FnMut(&str, &str)) {
        self.items[index].for_each_attribute(add);
    }

    fn content(&self, index: usize) -> io::Result<Payload<'_>> {
        let item = &self.items[index];
        Ok(match item.bytes() {
            Some(bytes) => Payload::Bytes(bytes),
            None => Payload::Stream(item.len(), item.reader()?),
        })
    }

    fn blame(&self, index: usize, error: &io::Error) {
        *self.blamed.lock() = Some((index, io::Error::new(error.kind(), error.to_string()).into()));
    }
}
