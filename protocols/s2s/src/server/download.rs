//! An offer on its way to a client of the HTTP transport.

use std::io::{self, BufRead};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tokio::sync::mpsc;

use super::Offer;
use crate::BatchLimits;
use crate::encode::{Encoder, Sent};
use crate::wire::Framing;

pub struct Download<'a> {
    offer: Box<dyn Offer + 'a>,
    /// Shared with the thread that writes the body, which sets it before the body ends.
    sent: Arc<OnceLock<Sent>>,
}

impl<'a> Download<'a> {
    /// Also returns the pieces of the body.
    pub fn start(
        offer: Box<dyn Offer + 'a>,
        framing: Framing,
        limits: BatchLimits,
    ) -> (Self, mpsc::Receiver<io::Result<Bytes>>) {
        let (packets, sent) = (offer.packets(), Arc::default());
        let download = Self { offer, sent: Arc::clone(&sent) };
        let (pieces, body) = mpsc::channel(1);
        tokio::task::spawn_blocking(move || {
            let mut encoder = Encoder::new(&*packets, framing, limits);
            loop {
                let piece = encoder.fill_buf().map(Bytes::copy_from_slice);
                let size = piece.as_ref().map(Bytes::len).ok();
                if size == Some(0) {
                    sent.get_or_init(|| encoder.sent());
                    return;
                }
                let (Ok(()), Some(size)) = (pieces.blocking_send(piece), size) else { return };
                encoder.consume(size);
            }
        });
        (download, body)
    }

    pub fn is_moving(&self) -> bool {
        Arc::strong_count(&self.sent) > 1
    }

    /// Returns whether the checksum is right, and so the packets are delivered.
    pub fn confirm(self, checksum: Option<u32>) -> bool {
        let sent = self.sent.get().filter(|sent| Some(sent.checksum) == checksum);
        sent.map(|sent| self.offer.delivered(sent.count)).is_some()
    }
}
