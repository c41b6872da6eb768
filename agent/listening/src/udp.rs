//! UDP: one message in each datagram, many datagrams in each system call.

use std::io::{self, ErrorKind, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::time::Instant;

use nix::sys::socket::{MsgFlags, MultiHeaders, SockaddrStorage, recvmmsg};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use weir_api::prelude::*;

use crate::{Binding, Place, before, socket_buffer};

const DATAGRAMS_PER_READ: usize = 16;
const READS_PER_BATCH: usize = 8;
const LARGEST_DATAGRAM: usize = 64 * 1024;
/// More than the kernel holds, and yet an end if senders carry on while we stop.
const READS_AT_STOP: usize = 2048;

/// Makes items of datagrams.
pub trait Mailbox {
    /// Gives the port that the next datagram was sent from.
    fn note_port(&mut self, _port: u16) {}
    fn take(&mut self, sender: IpAddr, datagram: &[u8]);
    /// Commits what was taken, or says until when that may wait for more.
    fn end_burst(&mut self) -> Option<Instant>;
    /// Commits all that was taken.
    fn flush(&mut self);
}

/// The properties of a listener that takes any datagram.
#[derive(Properties)]
pub struct UdpPort {
    /// The port.
    #[property(alias = "Listening Port", expand)]
    port: u16,
    #[property(flatten)]
    binding: Binding,
    /// The largest datagram.
    #[property(default = "65507 B")]
    receive_buffer_size: Size,
    /// The kernel's buffer for the socket, within `net.core.rmem_max`.
    #[property(name = "Max Size of Socket Buffer", default = "1 MB", native_default = "4 MB")]
    socket_buffer: Size,
    /// Takes only datagrams from this host and `Sending Host Port`.
    #[property(expand)]
    sending_host: Option<String>,
    /// The port that they must come from.
    #[property(expand)]
    sending_host_port: Option<u16>,
}

impl UdpPort {
    pub fn place(&self, dialect: Dialect) -> Result<Place> {
        if self.sending_host().is_some() != self.sending_host_port.is_some() {
            return Err(Error::property("Sending Host", "give both Sending Host and Sending Host Port, or neither"));
        }
        self.binding.place(dialect)
    }

    pub async fn bind(&self, place: &Place) -> Result<UdpSocket> {
        let socket = bind(SocketAddr::new(place.address()?, self.port), socket_buffer(self.socket_buffer))?;
        if let Some((host, port)) = self.sending_host().zip(self.sending_host_port) {
            socket.connect((host, port)).await.or_unavailable(format_args!("cannot listen to {host}"))?;
        }
        Ok(socket)
    }

    pub fn check_size(&self, datagram: &[u8]) -> Result<()> {
        let fits = datagram.len() as u64 <= self.receive_buffer_size.0;
        fits.then_some(()).ok_or_else(|| Error::invalid("the datagram is larger than the Receive Buffer Size"))
    }

    fn sending_host(&self) -> Option<&str> {
        self.sending_host.as_deref().filter(|host| !host.is_empty())
    }
}

pub fn bind(address: SocketAddr, buffer: usize) -> io::Result<UdpSocket> {
    let socket = std::net::UdpSocket::bind(address)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))?;
    socket2::SockRef::from(&socket).set_recv_buffer_size(buffer)?;
    socket.set_nonblocking(true)?;
    UdpSocket::from_std(socket)
}

pub fn ip_of(address: &SockaddrStorage) -> Option<IpAddr> {
    address.as_sockaddr_in().map(|v4| v4.ip().into()).or_else(|| address.as_sockaddr_in6().map(|v6| v6.ip().into()))
}

fn port_of(address: &SockaddrStorage) -> Option<u16> {
    address.as_sockaddr_in().map(|v4| v4.port()).or_else(|| address.as_sockaddr_in6().map(|v6| v6.port()))
}

/// Serves until the agent stops, and then takes what the kernel still holds.
pub async fn serve(socket: UdpSocket, mailbox: impl Mailbox, intake: &Intake) -> io::Result<()> {
    let mut receiver = Receiver {
        mailbox,
        headers: MultiHeaders::preallocate(DATAGRAMS_PER_READ, None),
        // Pages that no datagram reaches take no memory.
        space: vec![0; DATAGRAMS_PER_READ * LARGEST_DATAGRAM],
    };
    let serving = async {
        let mut deadline = None;
        loop {
            let ready = async {
                socket.readable().await?;
                intake.room_now().await;
                io::Result::Ok(())
            };
            let Some(ready) = before(deadline.take(), ready).await else {
                receiver.mailbox.flush();
                continue;
            };
            ready?;
            let result =
                (0..READS_PER_BATCH).try_for_each(|_| socket.try_io(Interest::READABLE, || receiver.read(&socket)));
            deadline = receiver.mailbox.end_burst().filter(|due| *due > Instant::now());
            if deadline.is_none() {
                receiver.mailbox.flush();
            }
            result.or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(()) } else { Err(error) })?;
        }
    };
    let served = intake.stopping().run_until_cancelled(serving).await.unwrap_or(io::Result::Ok(()));
    for _ in 0..READS_AT_STOP {
        if receiver.read(&socket).is_err() {
            break;
        }
        receiver.mailbox.end_burst();
    }
    receiver.mailbox.flush();
    served
}

struct Receiver<M> {
    mailbox: M,
    headers: MultiHeaders<SockaddrStorage>,
    space: Vec<u8>,
}

impl<M: Mailbox> Receiver<M> {
    fn read(&mut self, socket: &UdpSocket) -> io::Result<()> {
        let mut slots = self.space.chunks_exact_mut(LARGEST_DATAGRAM);
        let mut slots: [_; DATAGRAMS_PER_READ] =
            std::array::from_fn(|_| [IoSliceMut::new(slots.next().unwrap_or_default())]);
        for datagram in recvmmsg(socket.as_raw_fd(), &mut self.headers, &mut slots, MsgFlags::MSG_DONTWAIT, None)? {
            let sender = datagram.address.as_ref().and_then(ip_of).unwrap_or(Ipv4Addr::UNSPECIFIED.into());
            self.mailbox.note_port(datagram.address.as_ref().and_then(port_of).unwrap_or_default());
            self.mailbox.take(sender, datagram.iovs().next().unwrap_or_default());
        }
        Ok(())
    }
}
