//! A slow line, and behind it an HTTP server that notes what arrives.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use super::readings::{Message, recognise};

/// 256 kbit/s.
pub const BYTES_A_SECOND: u64 = 32_000;
const PACKET: usize = 1400;
/// A packet's headers take their share of the line.
const HEADERS: u64 = 52;

#[derive(Default)]
pub struct Arrivals {
    pub is_limited: bool,
    /// What the agent has put on the line.
    pub bytes: u64,
    seen: Vec<bool>,
    /// Different readings.
    pub readings: usize,
    pub newest: usize,
    pub repeats: usize,
    pub garbled: usize,
    /// When each alarm first came, and `bytes` then.
    pub alarms: BTreeMap<usize, (Instant, u64)>,
}

#[derive(Clone)]
pub struct Uplink(Arc<Mutex<Arrivals>>);

struct Line(TcpStream, Uplink);

impl Uplink {
    /// It starts out limited, and serves until the process ends.
    pub fn open(port: u16) -> Self {
        let uplink = Self(Arc::new(Mutex::new(Arrivals { is_limited: true, ..Arrivals::default() })));
        let (listener, server) = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).expect("a free port"), uplink.clone());
        // One connection at a time, as they would share the line anyway.
        thread::spawn(move || listener.incoming().flatten().for_each(|socket| drop(server.serve(socket))));
        uplink
    }

    pub fn arrivals(&self) -> MutexGuard<'_, Arrivals> {
        self.0.lock().expect("the server works")
    }

    fn serve(&self, mut socket: TcpStream) -> io::Result<()> {
        let mut requests = BufReader::with_capacity(1 << 16, Line(socket.try_clone()?, self.clone()));
        loop {
            let head = requests.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let length = head.filter_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.last().ok_or(io::ErrorKind::UnexpectedEof)?];
            requests.read_exact(&mut body)?;
            let mut arrivals = self.arrivals();
            String::from_utf8_lossy(&body).lines().for_each(|line| arrivals.note(line));
            drop(arrivals);
            socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")?;
        }
    }
}

impl Arrivals {
    fn note(&mut self, line: &str) {
        match recognise(line) {
            None => self.garbled += 1,
            Some(Message::Alarm(number)) => _ = self.alarms.entry(number).or_insert((Instant::now(), self.bytes)),
            Some(Message::Reading(number)) => {
                self.newest = self.newest.max(number);
                self.seen.resize(self.newest + 1, false);
                let is_repeat = std::mem::replace(&mut self.seen[number], true);
                *(if is_repeat { &mut self.repeats } else { &mut self.readings }) += 1;
            }
        }
    }
}

impl Read for Line {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_limited = self.1.arrivals().is_limited;
        let most = if is_limited { PACKET.min(buffer.len()) } else { buffer.len() };
        let length = self.0.read(&mut buffer[..most])?;
        if is_limited {
            thread::sleep(Duration::from_micros((length as u64 + HEADERS) * 1_000_000 / BYTES_A_SECOND));
        }
        self.1.arrivals().bytes += length as u64;
        Ok(length)
    }
}
