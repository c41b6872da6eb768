//! A UDP socket that sends many datagrams in each system call.

use std::io::{self, IoSlice};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use rustix::net::{MMsgHdr, SendAncillaryBuffer, SendFlags, sendmmsg};
use tokio::io::Interest;
use tokio::net::{UdpSocket, lookup_host};
use tokio::time::{sleep_until, timeout};
use weir_meter::Meter;

pub const LARGEST_DATAGRAM: usize = 65_507;
const DATAGRAMS_PER_CALL: usize = 32;

pub struct Datagrams {
    socket: UdpSocket,
    timeout: Duration,
}

impl Datagrams {
    /// Nothing tells which address of a name is listened on, and that of IPv4 is the likelier.
    pub async fn open(host: &str, port: u16, limit: Duration, buffer: Option<usize>) -> io::Result<Self> {
        let addresses = timeout(limit, lookup_host((host.trim_matches(['[', ']']), port))).await??;
        let address = addresses.min_by_key(SocketAddr::is_ipv6).ok_or(io::Error::other("the name has no address"))?;
        let any: IpAddr = if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let socket = std::net::UdpSocket::bind((any, 0))?;
        buffer.map_or(Ok(()), |bytes| socket2::SockRef::from(&socket).set_send_buffer_size(bytes))?;
        socket.connect(address)?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket: UdpSocket::from_std(socket)?, timeout: limit })
    }

    /// Fails if the destination has said by now that nobody listens.
    pub async fn send(&self, bytes: &[u8], mut ends: &[usize]) -> io::Result<()> {
        let mut start = 0;
        while !ends.is_empty() {
            let sending = self.socket.async_io(Interest::WRITABLE, || self.send_some(bytes, start, ends));
            let count = timeout(self.timeout, sending).await??;
            let end = ends[count - 1];
            let turn =
                Meter::current().map(|meter| meter.transferred(end - start).max(meter.packets(count as u64 - 1)));
            if let Some(turn) = turn.flatten() {
                sleep_until(turn.into()).await;
            }
            (start, ends) = (end, &ends[count..]);
        }
        self.socket.take_error()?.map_or(Ok(()), Err)
    }

    /// Sends at least one datagram, and returns how many.
    fn send_some(&self, bytes: &[u8], mut start: usize, ends: &[usize]) -> io::Result<usize> {
        let parts: [_; DATAGRAMS_PER_CALL] = std::array::from_fn(|index| {
            let end = ends.get(index).copied().unwrap_or(start);
            [IoSlice::new(&bytes[std::mem::replace(&mut start, end)..end])]
        });
        let mut controls: [SendAncillaryBuffer; DATAGRAMS_PER_CALL] = Default::default();
        let headers = parts.iter().zip(&mut controls).take(ends.len());
        let mut headers = Vec::from_iter(headers.map(|(part, control)| MMsgHdr::new(part, control)));
        Ok(sendmmsg(&self.socket, &mut headers, SendFlags::empty())?)
    }
}
