//! One connection or serial line, on which one question is open at a time.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use weir_api::policy::Access;
use weir_api::prelude::*;
use weir_net::{Stream, Tls};
use weir_processors_serial::{Line, LineSettings};

use crate::frame::{Fault, Request};

/// More than this without an answer in it is noise.
const MOST_RECEIVED: usize = 1024;
/// The silence between frames on fast lines.
const SHORTEST_PAUSE: Duration = Duration::from_micros(1750);
const LEAST_TIME_TO_CONNECT: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq)]
pub enum Place {
    Network { host: String, port: u16 },
    Device(PathBuf),
}

/// How one processor talks on a bus.
pub struct Manner {
    pub is_rtu: bool,
    pub line: Option<LineSettings>,
    pub tls: Option<Service<Tls>>,
    pub timeout: Duration,
    pub pause: Duration,
}

enum Link {
    Socket(Box<Stream>),
    Serial(Line, LineSettings),
}

pub struct Bus {
    pub place: Place,
    link: Option<Link>,
    transaction: u16,
    received: Vec<u8>,
    /// When the last exchange ended.
    pub used: Instant,
    /// Units that may still answer an earlier question, and until when. RTU cannot tell that from a new answer.
    overdue: Vec<(u8, Instant)>,
}

impl Bus {
    pub fn new(place: Place) -> Self {
        Self { place, link: None, transaction: 0, received: Vec::new(), used: Instant::now(), overdue: Vec::new() }
    }

    /// The bus that all processors with this place take turns on. One with TLS is not shared, since it has an identity.
    pub fn shared(place: Place, manner: &Manner) -> Arc<Mutex<Self>> {
        static BUSES: parking_lot::Mutex<Vec<(Place, Weak<Mutex<Bus>>)>> = parking_lot::Mutex::new(Vec::new());
        let new = Arc::new(Mutex::new(Self::new(place.clone())));
        if manner.tls.is_some() {
            return new;
        }
        let mut buses = BUSES.lock();
        buses.retain(|(_, bus)| bus.strong_count() > 0);
        let known = buses.iter().filter(|(known, _)| *known == place).find_map(|(_, bus)| bus.upgrade());
        known.unwrap_or_else(|| {
            buses.push((place, Arc::downgrade(&new)));
            new
        })
    }

    pub async fn read(&mut self, request: Request, manner: &Manner) -> Result<Vec<u8>, Fault> {
        let mut kept = self.link.take().filter(|link| match link {
            Link::Serial(_, settings) => Some(settings) == manner.line.as_ref(),
            Link::Socket(_) => true,
        });
        let time_of = |characters| manner.line.as_ref().map_or(Duration::ZERO, |line| line.time_of(characters));
        let pause =
            manner.pause.max(if manner.line.is_some() { time_of(4).max(SHORTEST_PAUSE) } else { Duration::ZERO });
        let overdue = self.overdue.extract_if(.., |(unit, _)| *unit == request.unit).map(|(_, until)| until);
        let start = overdue.fold(self.used + pause, Instant::max);
        if start > Instant::now() {
            sleep_until(start).await;
        }
        let patience = manner.timeout + time_of(13 + request.data_length() as u32);
        loop {
            let was_kept = kept.is_some();
            let mut link = match kept.take() {
                Some(link) => link,
                None => Box::pin(self.open(manner)).await.map_err(Fault::Offline)?,
            };
            self.received.clear();
            let outcome = timeout(patience, self.exchange(&mut link, request, manner.is_rtu)).await;
            let outcome = outcome.unwrap_or(Err(if self.received.is_empty() { Fault::Silent } else { Fault::Garbled }));
            self.used = Instant::now();
            match outcome {
                // Devices close connections that were idle.
                Err(Fault::Offline(_)) if was_kept => continue,
                Err(Fault::Offline(_)) => {}
                Err(Fault::Silent | Fault::Garbled) => {
                    self.overdue.extend(manner.is_rtu.then_some((request.unit, self.used + patience)));
                    self.link = matches!(link, Link::Serial(..)).then_some(link);
                }
                Ok(_) | Err(Fault::Exception(_)) => self.link = Some(link),
            }
            return outcome;
        }
    }

    async fn open(&self, manner: &Manner) -> io::Result<Link> {
        match &self.place {
            Place::Network { host, port } => {
                let patience = manner.timeout.max(LEAST_TIME_TO_CONNECT);
                Ok(Link::Socket(Box::new(weir_net::connect(host, *port, manner.tls.as_deref(), None, patience).await?)))
            }
            Place::Device(device) => {
                let settings = manner.line.clone().expect("whoever names a device has its settings");
                Ok(Link::Serial(Line::open(device, &settings, Access::Write)?, settings))
            }
        }
    }

    async fn exchange(&mut self, link: &mut Link, request: Request, is_rtu: bool) -> Result<Vec<u8>, Fault> {
        self.transaction = self.transaction.wrapping_add(1);
        link.send(&request.encode((!is_rtu).then_some(self.transaction))).await.map_err(Fault::Offline)?;
        let mut piece = [0; 260];
        while self.received.len() < MOST_RECEIVED {
            let length = link.receive(&mut piece).await.map_err(Fault::Offline)?;
            self.received.extend_from_slice(&piece[..length]);
            let received = &self.received;
            let answer =
                if is_rtu { request.rtu_answer(received) } else { request.tcp_answer(self.transaction, received) };
            if let Some(answer) = answer {
                return answer.map(<[u8]>::to_vec);
            }
        }
        Err(Fault::Garbled)
    }
}

impl Link {
    async fn send(&mut self, frame: &[u8]) -> io::Result<()> {
        match self {
            Self::Socket(socket) => {
                socket.write_all(frame).await?;
                socket.flush().await
            }
            Self::Serial(line, _) => {
                line.discard_input()?;
                line.write_all(frame).await
            }
        }
    }

    async fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Socket(socket) => match socket.read(buffer).await? {
                0 => Err(io::Error::other("the device closed the connection")),
                length => Ok(length),
            },
            Self::Serial(line, _) => line.read(buffer).await,
        }
    }
}
