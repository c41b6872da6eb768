//! Syslog over UDP: one message in each datagram, many datagrams in each system call.

use std::io::{self, ErrorKind, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsRawFd;

use nix::sys::socket::{MsgFlags, MultiHeaders, SockaddrStorage, recvmmsg};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use weir_api::Intake;

use crate::inbox::{Format, Inbox};

const DATAGRAMS_PER_READ: usize = 16;
const READS_PER_BATCH: usize = 8;
const LARGEST_DATAGRAM: usize = 64 * 1024;
/// More than the kernel holds, and yet an end if senders carry on while we stop.
const READS_AT_STOP: usize = 2048;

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

/// Serves until the agent stops, and then takes what the kernel still holds.
pub async fn serve(socket: UdpSocket, format: &Format, intake: &Intake) -> io::Result<()> {
    let mut receiver = Receiver {
        inbox: Inbox::new(intake.clone(), format, "UDP", socket.local_addr()?.port()),
        limit: format.limit,
        headers: MultiHeaders::preallocate(DATAGRAMS_PER_READ, None),
        // Pages that no datagram reaches take no memory.
        space: vec![0; DATAGRAMS_PER_READ * LARGEST_DATAGRAM],
    };
    let serving = async {
        loop {
            socket.readable().await?;
            intake.room_now().await;
            let result =
                (0..READS_PER_BATCH).try_for_each(|_| socket.try_io(Interest::READABLE, || receiver.read(&socket)));
            receiver.inbox.commit();
            result.or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(()) } else { Err(error) })?;
        }
    };
    intake.stopping().run_until_cancelled(serving).await.unwrap_or(io::Result::Ok(()))?;
    for _ in 0..READS_AT_STOP {
        if receiver.read(&socket).is_err() {
            break;
        }
        receiver.inbox.commit();
    }
    Ok(())
}

struct Receiver<'a> {
    inbox: Inbox<'a>,
    limit: usize,
    headers: MultiHeaders<SockaddrStorage>,
    space: Vec<u8>,
}

impl Receiver<'_> {
    fn read(&mut self, socket: &UdpSocket) -> io::Result<()> {
        let mut slots = self.space.chunks_exact_mut(LARGEST_DATAGRAM);
        let mut slots: [_; DATAGRAMS_PER_READ] =
            std::array::from_fn(|_| [IoSliceMut::new(slots.next().unwrap_or_default())]);
        for datagram in recvmmsg(socket.as_raw_fd(), &mut self.headers, &mut slots, MsgFlags::MSG_DONTWAIT, None)? {
            if let Some(sender) = datagram.address.as_ref().and_then(ip_of) {
                self.inbox.set_sender(sender);
            }
            match datagram.iovs().next() {
                Some(message) if message.len() > self.limit => self.inbox.report_oversized(),
                message => self.inbox.accept(message.unwrap_or_default()),
            }
        }
        Ok(())
    }
}
