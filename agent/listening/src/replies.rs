//! What a listener has yet to say on one connection.

use std::collections::VecDeque;
use std::io;

use tokio::io::AsyncWriteExt;
use weir_api::Receipt;
use weir_net::Stream;

/// Past this, a connection is not read until its replies have left.
const MOST_BYTES: usize = 256 * 1024;

/// Replies leave in the order in which they were given.
#[derive(Default)]
pub struct Replies {
    bytes: Vec<u8>,
    /// How many bytes have left.
    sent: u64,
    /// Each receipt holds back all bytes from its position on.
    gates: VecDeque<(u64, Receipt)>,
    is_flushed: bool,
    pub(crate) is_last: bool,
}

impl Replies {
    /// Sends these bytes as soon as the earlier replies have left.
    pub fn say(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Sends these bytes once the commit is safe. [`Receipt::urge`] it first if the sender can do nothing until then.
    pub fn acknowledge(&mut self, receipt: Receipt, bytes: &[u8]) {
        self.gates.push_back((self.sent + self.bytes.len() as u64, receipt));
        self.say(bytes);
    }

    /// Reads no more, and closes the connection after the last reply.
    pub fn close(&mut self) {
        self.is_last = true;
    }

    /// Whether an acknowledgement waits for its commit to be safe.
    pub fn is_waiting(&self) -> bool {
        !self.gates.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.gates.is_empty()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes.len() >= MOST_BYTES
    }

    pub(crate) fn urge(&self) {
        self.gates.back().inspect(|(_, receipt)| receipt.urge());
    }

    pub(crate) fn next_receipt(&self) -> Option<Receipt> {
        self.gates.front().map(|(_, receipt)| receipt.clone())
    }

    /// Writes what may leave now. It is safe to cancel.
    pub(crate) async fn send(&mut self, stream: &mut Stream) -> io::Result<()> {
        loop {
            while self.gates.pop_front_if(|(_, receipt)| receipt.is_safe()).is_some() {}
            let free = self.gates.front().map_or(self.bytes.len(), |(position, _)| (position - self.sent) as usize);
            if free == 0 {
                break;
            }
            self.is_flushed = false;
            let written = stream.write(&self.bytes[..free]).await?;
            if written == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            self.bytes.drain(..written);
            self.sent += written as u64;
        }
        if !self.is_flushed {
            stream.flush().await?;
            self.is_flushed = true;
        }
        Ok(())
    }
}
