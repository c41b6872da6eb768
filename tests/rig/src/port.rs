use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::ops::Range;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Mutex;

use crate::wait_until;

/// Below the kernel's ephemeral range, so no outgoing connection takes a port while its server is down.
const PORTS: Range<u16> = 10_000..30_000;
const BLOCK: u16 = 50;

/// A loopback port that nothing listens on, and that no other test gets while this process lives.
pub fn free_port() -> u16 {
    static UNUSED: Mutex<Range<u16>> = Mutex::new(0..0);

    let mut unused = UNUSED.lock().expect("ports are left");
    loop {
        match unused.find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()) {
            Some(port) => return port,
            None => *unused = claim_block(),
        }
    }
}

/// The claim is the name of an abstract socket, which the kernel frees when the process ends.
fn claim_block() -> Range<u16> {
    let claim = |first| UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(format!("weir-test-ports-{first}"))?);
    let first = PORTS.step_by(BLOCK.into()).find(|&first| claim(first).map(std::mem::forget).is_ok());
    first.map(|first| first..first + BLOCK).expect("a block of loopback ports is free")
}

#[track_caller]
pub fn wait_for_port(port: u16) {
    wait_until(&format!("port {port} is open"), || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
}
