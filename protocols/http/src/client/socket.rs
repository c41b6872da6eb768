//! A blocking socket that no peer can hold for ever.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::net::RecvFlags;
use weir_meter::Meter;

use super::Settings;
use crate::patience::Patience;

/// The longest that one system call blocks at first, so that time-outs cost nothing while bytes flow.
const TICK: Duration = Duration::from_millis(500);
/// The bytes a second at which the end of a request is assumed to leave the kernel.
const SLOW_LINK: u32 = 8 * 1024;

/// Ends a client's exchange from another thread, once it is connected. The client stays ended.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Cancelling>);

#[derive(Debug, Default)]
struct Cancelling {
    is_cancelled: AtomicBool,
    streams: Mutex<Vec<Weak<TcpStream>>>,
}

impl Cancel {
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Ordering::SeqCst);
        self.0.streams.lock().iter().filter_map(Weak::upgrade).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    fn watch(&self, stream: &Arc<TcpStream>) {
        let mut streams = self.0.streams.lock();
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(stream));
    }

    pub(super) fn check(&self) -> io::Result<()> {
        if self.0.is_cancelled.load(Ordering::SeqCst) {
            Err(io::Error::other("the request was cancelled"))
        } else {
            Ok(())
        }
    }
}

#[derive(Debug)]
pub(super) struct Socket {
    stream: Arc<TcpStream>,
    tick: Duration,
    settings: Arc<Settings>,
    cancel: Cancel,
    patience: Patience,
    sent: u64,
}

impl Socket {
    /// Starts with the patience for a handshake.
    pub fn new(stream: TcpStream, settings: Arc<Settings>, cancel: Cancel) -> io::Result<Self> {
        let tick = TICK.min(settings.read_timeout).min(settings.write_timeout).max(Duration::from_millis(1));
        stream.set_read_timeout(Some(tick))?;
        stream.set_write_timeout(Some(tick))?;
        let stream = Arc::new(stream);
        cancel.watch(&stream);
        Ok(Self { stream, tick, patience: Patience::new(settings.connect_timeout), settings, cancel, sent: 0 })
    }

    pub fn begin_request(&mut self) {
        self.sent = 0;
        self.patience = Patience::new(self.settings.write_timeout);
    }

    pub fn begin_response(&mut self) {
        let leaving = (Duration::from_secs(self.sent) / SLOW_LINK).min(self.settings.write_timeout);
        self.patience = Patience::new(self.settings.read_timeout).extended(leaving);
    }

    /// Whether the peer has neither closed nor said anything.
    pub fn is_quiet(&self) -> bool {
        let peeked = rustix::net::recv(&self.stream, &mut [0; 1], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        peeked.is_err_and(|error| error == rustix::io::Errno::AGAIN)
    }

    /// Moves up to `wanted` bytes with `call`, no faster than `rate` bytes a second or than the meter allows.
    fn transfer(
        &mut self,
        act: &str,
        wanted: usize,
        rate: Option<u64>,
        mut call: impl FnMut(&TcpStream, usize) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let portion = rate.map_or(wanted, |rate| (rate / 10).max(1).min(wanted as u64) as usize);
        // Asked each time, since processors may share a connection.
        let meter = Meter::current();
        let portion = meter.as_ref().map_or(portion, |meter| meter.portion(portion));
        while !self.patience.left().is_zero() {
            self.cancel.check()?;
            let start = Instant::now();
            let outcome = call(&self.stream, portion);
            let waited = start.elapsed();
            if !matches!(outcome, Ok(1..)) {
                self.cancel.check()?;
            }
            self.patience.record(waited, *outcome.as_ref().unwrap_or(&0));
            if let (Some(meter), Ok(moved)) = (&meter, &outcome)
                && let Some(turn) = meter.transferred(*moved)
            {
                std::thread::sleep(turn.saturating_duration_since(Instant::now()));
            }
            match (outcome, rate) {
                (Err(error), _) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                (Ok(moved), Some(rate)) => {
                    std::thread::sleep(
                        Duration::from_secs_f64(moved as f64 / rate as f64).saturating_sub(start.elapsed()),
                    );
                    return Ok(moved);
                }
                (outcome, _) => return outcome,
            }
        }
        Err(self.patience.exhausted(act))
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let rate = self.settings.download_rate.map(Into::into);
        let (tick, deadline) = (self.tick, Instant::now().checked_add(self.patience.left()));
        self.transfer("answer", buffer.len(), rate, |mut stream, portion| match stream.read(&mut buffer[..portion]) {
            // A request that the server holds for minutes must not keep waking the device.
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
                stream.set_read_timeout(left.map(|left| left.max(Duration::from_millis(1))))?;
                let outcome = stream.read(&mut buffer[..portion]);
                stream.set_read_timeout(Some(tick)).and(outcome)
            }
            outcome => outcome,
        })
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let rate = self.settings.upload_rate.map(Into::into);
        let sent =
            self.transfer("take the request", bytes.len(), rate, |mut to, portion| to.write(&bytes[..portion]))?;
        self.sent += sent as u64;
        Ok(sent)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
