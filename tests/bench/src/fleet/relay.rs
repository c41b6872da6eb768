//! A TCP load balancer that counts what passes.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use weir_rig::free_port;

/// IPv4, and TCP with time stamps.
const HEADER_BYTES: usize = 52;
/// What a segment carries on a mobile link.
const SEGMENT_BYTES: usize = 1300;
/// Three packets open a connection, and four close it.
const CONNECTION_BYTES: usize = 7 * HEADER_BYTES;

pub struct Relay {
    pub port: u16,
    traffic: Arc<Mutex<Traffic>>,
}

#[derive(Default)]
pub struct Traffic {
    /// When each connection reached a server.
    pub connections: Vec<Instant>,
    pub open: usize,
    /// The bytes of each write in either direction, with the headers of its segments and an acknowledgement of each.
    pub transfers: Vec<(Instant, usize)>,
}

impl Relay {
    /// Connections go to each of `ports` in turn, or to the next one that listens.
    pub fn to(ports: &[u16]) -> Self {
        let relay = Self { port: free_port(), traffic: Arc::default() };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, relay.port)).expect("a free port");
        let (traffic, mut ports) = (relay.traffic.clone(), ports.to_vec());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                ports.rotate_left(1);
                let server = ports.iter().find_map(|&port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok());
                let traffic = traffic.clone();
                thread::spawn(move || server.map(|server| join(&client, &server, &traffic)));
            }
        });
        relay
    }

    pub fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock()
    }
}

fn join(client: &TcpStream, server: &TcpStream, traffic: &Mutex<Traffic>) {
    {
        let mut traffic = traffic.lock();
        traffic.connections.push(Instant::now());
        traffic.transfers.push((Instant::now(), CONNECTION_BYTES));
        traffic.open += 1;
    }
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        let mut buffer = [0; 16 << 10];
        _ = to.set_nodelay(true);
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let headers = 2 * HEADER_BYTES * length.div_ceil(SEGMENT_BYTES);
            traffic.lock().transfers.push((Instant::now(), length + headers));
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        _ = to.shutdown(Shutdown::Both);
    };
    thread::scope(|scope| {
        scope.spawn(|| pass(client, server));
        pass(server, client);
    });
    traffic.lock().open -= 1;
}
