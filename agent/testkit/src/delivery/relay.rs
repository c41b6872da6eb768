//! The faulty network between a connector and its peer.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;
use socket2::SockRef;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, sink};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::sync::oneshot;

const CHUNK: usize = 64 * 1024;

/// Either way, half of a chunk gets through, and a datagram is lost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Both ends see a reset.
    Cut,
    /// The agent's end stays open, and never hears anything again.
    Silence,
}

#[derive(Default)]
struct Shared {
    /// A fault, and how many chunks in either direction pass before it.
    armed: Option<(Fault, usize)>,
    has_seen_datagrams: bool,
}

#[derive(Clone)]
struct Path {
    target: SocketAddr,
    agent_is_target: bool,
    shared: Arc<Mutex<Shared>>,
}

pub struct Relay {
    port: u16,
    path: Path,
    serving: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Relay {
    pub fn start(port: u16, target: u16, agent_is_target: bool) -> Self {
        let path = Path { target: (Ipv4Addr::LOCALHOST, target).into(), agent_is_target, shared: Arc::default() };
        let mut relay = Self { port, path, serving: None };
        relay.open();
        relay
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn open(&mut self) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime starts");
        let address = (Ipv4Addr::LOCALHOST, self.port);
        let bind = || async { io::Result::Ok((TcpListener::bind(address).await?, UdpSocket::bind(address).await?)) };
        let mut sockets = None;
        weir_rig::wait_until("the relay's port is free", || {
            sockets = runtime.block_on(bind()).ok();
            sockets.is_some()
        });
        let (listener, socket) = sockets.expect("the port was bound");
        runtime.spawn(self.path.clone().accept(listener));
        runtime.spawn(self.path.clone().forward_datagrams(Arc::new(socket)));
        let (stop, stopped) = oneshot::channel();
        self.serving = Some((stop, std::thread::spawn(move || runtime.block_on(stopped).unwrap_or_default())));
    }

    /// Resets all connections, and refuses new ones.
    pub fn close(&mut self) {
        if let Some((stop, thread)) = self.serving.take() {
            drop(stop);
            drop(thread.join());
            // A program that another test is starting holds a copy of every socket for a moment.
            let is_free = || std::net::UdpSocket::bind((Ipv4Addr::LOCALHOST, self.port)).is_ok();
            weir_rig::wait_until("the relay's sockets are closed", is_free);
        }
    }

    pub fn reset(&mut self) {
        self.close();
        self.open();
    }

    pub fn arm(&self, fault: Fault, chunks_before: usize) {
        self.path.shared.lock().armed = Some((fault, chunks_before));
    }

    pub fn is_armed(&self) -> bool {
        self.path.shared.lock().armed.is_some()
    }

    pub fn disarm(&self) {
        self.path.shared.lock().armed = None;
    }

    pub fn has_seen_datagrams(&self) -> bool {
        self.path.shared.lock().has_seen_datagrams
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.close();
    }
}

impl Path {
    /// Counts a chunk.
    fn fault(&self) -> Option<Fault> {
        let armed = &mut self.shared.lock().armed;
        let (fault, before) = armed.take()?;
        *armed = before.checked_sub(1).map(|before| (fault, before));
        armed.is_none().then_some(fault)
    }

    async fn accept(self, listener: TcpListener) {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(self.clone().join(client));
        }
    }

    async fn join(self, mut client: TcpStream) -> io::Result<()> {
        let reset_on_drop = |stream: &TcpStream, resets: bool| {
            stream.set_nodelay(true)?;
            SockRef::from(stream).set_linger(resets.then_some(Duration::ZERO))
        };
        reset_on_drop(&client, true)?;
        let mut server = TcpStream::connect(self.target).await?;
        reset_on_drop(&server, true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        match tokio::try_join!(self.pump(from_client, to_server), self.pump(from_server, to_client)) {
            Ok(_) => reset_on_drop(&client, false).and(reset_on_drop(&server, false)),
            Err(Fault::Cut) => Ok(()),
            Err(Fault::Silence) => {
                let (mut agent, peer) = if self.agent_is_target { (server, client) } else { (client, server) };
                drop(peer);
                copy(&mut agent, &mut sink()).await.map(drop)
            }
        }
    }

    async fn pump(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> Result<(), Fault> {
        let mut chunk = vec![0; CHUNK];
        loop {
            let length = from.read(&mut chunk).await.or(Err(Fault::Cut))?;
            if length == 0 {
                return to.shutdown().await.or(Err(Fault::Cut));
            }
            let fault = self.fault();
            to.write_all(&chunk[..if fault.is_some() { length / 2 } else { length }]).await.or(Err(Fault::Cut))?;
            fault.map_or(Ok(()), Err)?;
        }
    }

    async fn forward_datagrams(self, front: Arc<UdpSocket>) -> io::Result<()> {
        let (mut backs, mut datagram) = (HashMap::new(), vec![0; CHUNK]);
        loop {
            let (length, client) = front.recv_from(&mut datagram).await?;
            self.shared.lock().has_seen_datagrams = true;
            let back = match backs.get(&client) {
                Some(back) => Arc::clone(back),
                None => {
                    let back = Arc::new(UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?);
                    tokio::spawn(self.clone().return_datagrams(Arc::clone(&back), Arc::clone(&front), client));
                    backs.insert(client, Arc::clone(&back));
                    back
                }
            };
            if self.fault().is_none() {
                back.send_to(&datagram[..length], self.target).await?;
            }
        }
    }

    async fn return_datagrams(self, back: Arc<UdpSocket>, front: Arc<UdpSocket>, client: SocketAddr) -> io::Result<()> {
        let mut datagram = vec![0; CHUNK];
        loop {
            let length = back.recv(&mut datagram).await?;
            if self.fault().is_none() {
                front.send_to(&datagram[..length], client).await?;
            }
        }
    }
}
