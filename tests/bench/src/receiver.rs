//! The destination. While an agent is measured it only counts lines; their content is checked afterwards.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use weir_rig::{PATIENCE, Process, Usage};

use crate::large_csv::digest;
use crate::tally::Tally;

/// An agent that sends nothing for this long has lost the rest.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Protocol {
    HttpLines,
    TcpLines,
    /// Each body is reduced to its `fingerprint`.
    HttpFiles,
    /// Each body is reduced to its `large_csv::digest`.
    HttpGroups {
        key_fields: usize,
    },
}

pub struct Receiver {
    bodies: mpsc::Receiver<(Instant, Vec<u8>)>,
}

pub struct Delivery {
    pub first: Instant,
    pub last: Instant,
    /// The agent's, at the last arrival.
    pub usage: Usage,
    pub lost: usize,
    pub repeated: usize,
}

impl Receiver {
    pub fn start(port: u16, protocol: Protocol) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).expect("the receiver's port is free");
        let (sender, bodies) = mpsc::channel();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let sender = sender.clone();
                // A broken connection needs no report of its own: its events show up as lost or repeated.
                thread::spawn(move || serve(socket, protocol, &sender));
            }
        });
        Self { bodies }
    }

    /// Waits until everything expected has arrived or the agent has fallen silent.
    pub fn collect(&self, agent: &Process, expected: &Tally) -> Delivery {
        let mut tally = expected.clone();
        let (mut first, mut last) = (None, None);
        let (mut unchecked, mut lines) = (Vec::new(), 0);
        while tally.missing() > 0 {
            let arrival = self.next(agent, SILENCE);
            let silent = arrival.is_none();
            if let Some((time, body)) = arrival {
                first.get_or_insert(time);
                lines += memchr::memchr_iter(b'\n', &body).count() + usize::from(!body.ends_with(b"\n"));
                unchecked.push(body);
                if lines < tally.missing() {
                    continue;
                }
                last = Some((time, agent.usage()));
            }
            for body in unchecked.drain(..) {
                tally.check(&body).unwrap_or_else(|line| panic!("this arrived but was never sent: {line}"));
            }
            lines = 0;
            if silent {
                break;
            }
        }
        let first = first.unwrap_or_else(|| panic!("nothing arrived:\n{}", agent.log()));
        let (last, usage) = last.unwrap_or_else(|| (Instant::now() - SILENCE, agent.usage()));
        Delivery { first, last, usage, lost: tally.missing(), repeated: tally.repeated }
    }

    /// The fingerprint of the next file to arrive.
    pub fn next_file(&self, agent: &Process) -> Option<Vec<u8>> {
        self.next(agent, PATIENCE * 5).map(|(_, fingerprint)| fingerprint)
    }

    fn next(&self, agent: &Process, limit: Duration) -> Option<(Instant, Vec<u8>)> {
        (0..limit.as_secs()).find_map(|_| {
            // Asking for its usage fails, with its log, if the agent has ended.
            self.bodies.recv_timeout(Duration::from_secs(1)).inspect_err(|_| _ = agent.usage()).ok()
        })
    }
}

/// The length and checksum of a stream of any size.
pub fn fingerprint(stream: impl Read) -> io::Result<Vec<u8>> {
    let mut reader = flate2::CrcReader::new(stream);
    let length = io::copy(&mut reader, &mut io::sink())?;
    Ok(format!("{length} {:08x}", reader.crc().sum()).into_bytes())
}

fn serve(socket: TcpStream, protocol: Protocol, bodies: &Sender<(Instant, Vec<u8>)>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::with_capacity(1 << 18, &socket);
    while !reader.fill_buf()?.is_empty() {
        let body = match protocol {
            Protocol::TcpLines => whole_lines(&mut reader)?,
            Protocol::HttpLines => request(&mut reader, &socket, |body, length| {
                let mut bytes = Vec::with_capacity(length as usize);
                body.read_to_end(&mut bytes).map(|_| bytes)
            })?,
            Protocol::HttpFiles => request(&mut reader, &socket, |body, _| fingerprint(body))?,
            Protocol::HttpGroups { key_fields } => request(&mut reader, &socket, |body, _| digest(body, key_fields))?,
        };
        bodies.send((Instant::now(), body)).map_err(io::Error::other)?;
    }
    Ok(())
}

fn whole_lines(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut lines = reader.fill_buf()?.to_vec();
    reader.consume(lines.len());
    if !lines.ends_with(b"\n") {
        reader.read_until(b'\n', &mut lines)?;
    }
    Ok(lines)
}

/// Reads the head of a request.
pub fn content_length(reader: &mut impl BufRead) -> io::Result<Option<u64>> {
    let mut length = None;
    for header in reader.lines() {
        let header = header?.to_ascii_lowercase();
        if header.is_empty() {
            break;
        }
        length = length.or_else(|| header.strip_prefix("content-length:")?.trim().parse().ok());
    }
    Ok(length)
}

fn request(
    reader: &mut impl BufRead,
    mut socket: &TcpStream,
    read_body: impl FnOnce(&mut dyn Read, u64) -> io::Result<Vec<u8>>,
) -> io::Result<Vec<u8>> {
    let length = content_length(reader)?.expect("the agent sends a Content-Length");
    let mut rest = reader.take(length);
    let body = read_body(&mut rest, length)?;
    if rest.limit() > 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    socket.write_all(b"HTTP/1.1 200 OK\r\nETag: \"0\"\r\nContent-Length: 0\r\n\r\n")?;
    Ok(body)
}
