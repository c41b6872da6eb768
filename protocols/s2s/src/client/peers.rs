//! The nodes of a site, and whose turn it is.

use std::time::{Duration, Instant};
use std::{fmt, io};

use super::Direction;
use crate::invalid;
use crate::wire::Wire;

pub const MOST_PEERS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
    pub is_secure: bool,
}

impl Address {
    /// Checks what a site has told us.
    pub(super) fn new(host: &str, port: i64, is_secure: bool) -> io::Result<Self> {
        let host = host.trim_matches(['[', ']']);
        let is_host = (1..=255).contains(&host.len())
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:".contains(&byte));
        match u16::try_from(port) {
            Ok(port) if is_host => Ok(Self { host: host.to_owned(), port, is_secure }),
            _ => Err(invalid("the site names a peer whose address is not valid")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

pub struct Peer {
    pub address: Address,
    /// The FlowFiles that it holds.
    queued: u64,
    pub full_until: Option<Instant>,
    failed_until: Option<Instant>,
    /// An open connection, and when it was last used.
    pub wire: Option<(Wire, Instant)>,
}

impl Peer {
    pub fn new(address: Address, queued: i64) -> Self {
        Self {
            address,
            queued: queued.clamp(0, i32::MAX.into()) as u64,
            full_until: None,
            failed_until: None,
            wire: None,
        }
    }

    /// Penalizes the peer, and names it in the error.
    pub fn failed(&mut self, error: io::Error, penalty: Duration) -> io::Error {
        let is_full = error.kind() == io::ErrorKind::ResourceBusy;
        *(if is_full { &mut self.full_until } else { &mut self.failed_until }) = Some(Instant::now() + penalty);
        io::Error::new(error.kind(), format!("peer {}: {error}", self.address))
    }
}

#[derive(Default)]
pub struct Peers(Vec<Peer>);

impl Peers {
    /// Peers that stay keep their penalties and connections.
    pub fn replace(&mut self, peers: Vec<Peer>) {
        let mut old = std::mem::replace(&mut self.0, peers);
        for peer in &mut self.0 {
            if let Some(index) = old.iter().position(|old| old.address == peer.address) {
                *peer = Peer { queued: peer.queued, ..old.swap_remove(index) };
            }
        }
    }

    /// The peers that are not full, in a random order that favours short queues to send and long ones to receive.
    /// Those that failed lately come last.
    pub fn in_turn(&mut self, direction: Direction) -> Vec<&mut Peer> {
        let now = Instant::now();
        let total: u64 = self.0.iter().map(|peer| peer.queued).sum();
        let mut peers: Vec<_> = self.0.iter_mut().filter(|peer| peer.full_until <= Some(now)).collect();
        peers.sort_by_cached_key(|peer| {
            let weight = if direction == Direction::Send { total - peer.queued } else { peer.queued };
            // The least of these exponential draws falls to each peer in proportion to its weight.
            let draw = (1.0 - fastrand::f64()).ln().abs() / (weight + 1) as f64;
            (peer.failed_until > Some(now), draw.to_bits())
        });
        peers
    }

    pub fn pause(&self) -> Option<Duration> {
        self.0.iter().map(|peer| peer.full_until).min()??.checked_duration_since(Instant::now())
    }

    pub fn take_wires(&mut self) -> Vec<Wire> {
        self.0.iter_mut().filter_map(|peer| Some(peer.wire.take()?.0)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cluster() -> Peers {
        let peer = |(port, queued)| Peer::new(Address::new("node", port, false).unwrap(), queued);
        Peers([(0, 1000), (1, 3000), (2, 6000)].map(peer).into())
    }

    fn tenths(peers: &mut Peers, direction: Direction) -> [u32; 3] {
        let mut firsts = [0; 3];
        (0..5000).for_each(|_| firsts[usize::from(peers.in_turn(direction)[0].address.port)] += 1);
        firsts.map(|count: u32| (count + 250) / 500)
    }

    #[test]
    fn turns_follow_the_queues_and_penalties_outlast_a_new_list() {
        fastrand::seed(1);
        let (mut peers, hour) = (cluster(), Duration::from_secs(3600));
        assert_eq!(tenths(&mut peers, Direction::Receive), [1, 3, 6]);
        peers.0[0].failed(io::Error::other("down"), hour);
        peers.replace(cluster().0);
        assert_eq!(tenths(&mut peers, Direction::Send), [0, 6, 4]);
        for (index, left) in [(1, 2), (2, 1), (0, 0)] {
            assert_eq!(peers.pause(), None);
            peers.0[index].failed(io::ErrorKind::ResourceBusy.into(), hour);
            assert_eq!(peers.in_turn(Direction::Send).len(), left);
        }
        assert!(peers.pause().is_some());
    }
}
