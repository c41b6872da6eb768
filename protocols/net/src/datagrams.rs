//! Questions and answers over UDP.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use tokio::net::{UdpSocket, lookup_host};
use weir_meter::Meter;

use crate::connect::{authority, within};

const LARGEST: usize = 64 * 1024;

/// A UDP socket that hears one peer only, and charges the task's meter.
#[derive(Debug)]
pub struct Questioner {
    socket: UdpSocket,
    peer: String,
    answer: Vec<u8>,
}

impl Questioner {
    /// `timeout` covers the name look-up. An IPv4 address is preferred, since nothing tells whether an address works.
    pub async fn open(host: &str, port: u16, timeout: Duration) -> io::Result<Self> {
        let peer = authority(host, port);
        let steps = async {
            let address = lookup_host(&peer).await?.min_by_key(|address| address.is_ipv6());
            let address = address.ok_or_else(|| io::Error::other("the name has no address"))?;
            let any: IpAddr =
                if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
            let socket = UdpSocket::bind((any, 0)).await?;
            socket.connect(address).await.map(|()| socket)
        };
        let socket = within(timeout, steps).await.map_err(|error| unanswered(&peer, &error))?;
        Ok(Self { socket, peer, answer: Vec::with_capacity(LARGEST) })
    }

    /// Sends `question` once, and waits for a datagram of which `read` makes something. Others are skipped.
    pub async fn ask<T>(
        &mut self,
        question: &[u8],
        timeout: Duration,
        mut read: impl FnMut(&[u8]) -> Option<T>,
    ) -> io::Result<T> {
        charge(question.len()).await;
        let steps = async {
            self.socket.send(question).await?;
            loop {
                self.answer.clear();
                charge(self.socket.recv_buf(&mut self.answer).await?).await;
                if let Some(answer) = read(&self.answer) {
                    return Ok(answer);
                }
            }
        };
        within(timeout, steps).await.map_err(|error| unanswered(&self.peer, &error))
    }
}

fn unanswered(peer: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("no answer from {peer}: {error}"))
}

async fn charge(bytes: usize) {
    if let Some(turn) = Meter::current().and_then(|meter| meter.transferred(bytes)) {
        tokio::time::sleep_until(turn.into()).await;
    }
}
