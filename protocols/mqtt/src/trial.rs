//! Tells a message that is too large from an outage.
//!
//! An MQTT 3 broker answers a packet above its limit by hanging up, as it does when it is stopped or the link breaks.
//! So the size itself is tried, with a packet that changes nothing: an UNSUBSCRIBE from topics that nobody uses.

use tokio::time::timeout;

use crate::{
    client::Connection,
    error::{Error, Result},
    frame,
    options::{Options, Version},
    packet,
    transport::Broker,
    wire::Wire,
};

/// How often the broker must hang up on the size, so that a flapping link is not taken for a limit.
const ROUNDS: usize = 3;
const FILTER: &[u8] = b"weir-size-probe-";
/// The longest filter that a probe is made of.
const PIECE: usize = 32 * 1024;

/// Whether the broker, time and again, answers a small probe and hangs up on one of `size` bytes.
/// An error says that it cannot be reached.
pub async fn is_too_large(options: &Options, broker: &Broker, size: usize) -> Result<bool> {
    let options = Options { will: None, ..options.clone() };
    let mut hang_ups = 0;
    loop {
        let Connection { wire, version, .. } = Connection::open(&options, broker).await?;
        probe(&wire, version, &options, 0).await?;
        // The last connection only shows that the broker is still there.
        match if hang_ups < ROUNDS { probe(&wire, version, &options, size).await } else { Ok(()) } {
            Err(error) if error.is_hang_up() => hang_ups += 1,
            outcome => {
                wire.close().await;
                return outcome.map(|()| hang_ups == ROUNDS);
            }
        }
    }
}

async fn probe(wire: &Wire, version: Version, options: &Options, size: usize) -> Result<()> {
    let patience = options.patience();
    let silent = |_| Error::Silent { awaited: "answer to a probe", patience };
    let body = (size.saturating_sub(5)..size).find(|body| packet::size(*body) == size).unwrap_or(0);
    let mut left = body.saturating_sub(2 + usize::from(version == Version::V5)).max(2 + FILTER.len());
    packet::put_unsubscribe_head(&mut wire.output(), version, 1, left);
    wire.set_mid_packet(true);
    while left > 0 {
        let piece = if left < PIECE { left } else { PIECE / 2 };
        let mut filter = FILTER.to_vec();
        filter.resize(piece - 2, b'x');
        packet::put_string(&mut wire.output(), &filter);
        left -= piece;
        while !wire.has_room() {
            timeout(patience, wire.sent()).await.map_err(silent)??;
        }
    }
    wire.set_mid_packet(false);
    let answer = timeout(patience, wire.frame()).await.map_err(silent)??;
    if answer.first == frame::UNSUBACK { Ok(()) } else { Err(answer.unexpected()) }
}
