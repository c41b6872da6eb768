use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::wait_until;

/// A loopback port that nothing listens on.
///
/// It lies below the kernel's ephemeral range, so no outgoing connection takes it while its server is down.
pub fn free_port() -> u16 {
    const FIRST: u32 = 10_000;
    const COUNT: u32 = 20_000;
    static TRIED: AtomicU32 = AtomicU32::new(0);

    let offset = std::process::id().wrapping_mul(613) % COUNT;
    (0..COUNT)
        .map(|_| (FIRST + (offset + TRIED.fetch_add(1, Ordering::Relaxed)) % COUNT) as u16)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .expect("a loopback port is free")
}

#[track_caller]
pub fn wait_for_port(port: u16) {
    wait_until(&format!("port {port} is open"), || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
}
