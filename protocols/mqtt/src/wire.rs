//! A connection's bytes and its keep-alive.
//!
//! A task of its own, the pump, moves bytes between the socket and two buffers. So pings and acknowledgements go out
//! while the owner is busy or held back, and the owner's every wait may be cancelled without cutting a packet in two.

use std::{
    cell::{RefCell, RefMut},
    future::poll_fn,
    pin::{Pin, pin},
    rc::Rc,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use bytes::BytesMut;
use tokio::{
    io::AsyncWrite,
    task::{JoinHandle, spawn_local},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::io::{poll_read_buf, poll_write_buf};

use crate::{
    error::{Error, Result},
    frame::{Frame, Inbound},
    packet,
    transport::Stream,
};

/// A writer waits for the socket once this much is buffered.
pub const WRITE_AHEAD: usize = 64 * 1024;
/// How long a parting connection may take to say goodbye.
pub const FAREWELL: Duration = Duration::from_secs(1);

struct Shared {
    inbound: Inbound,
    output: BytesMut,
    /// Only part of a packet has been written, so nothing may be put after it.
    mid_packet: bool,
    /// Packets that wait for the end of that one.
    deferred: BytesMut,
    keep_alive: Duration,
    pings: u64,
    /// When the peer last took bytes that had been waiting for room.
    drained_at: Instant,
    failure: Option<Error>,
    /// Something happened that the owner has not been told of.
    news: bool,
    pump: Option<Waker>,
    owner: Option<Waker>,
}

fn wake(waker: &mut Option<Waker>) {
    if let Some(waker) = waker.take() {
        waker.wake();
    }
}

/// One open connection. Dropping it closes the socket without a DISCONNECT.
pub struct Wire {
    shared: Rc<RefCell<Shared>>,
    pump: JoinHandle<()>,
}

impl Wire {
    /// Starts the pump on the current `LocalSet`. Of a packet longer than `limit` only the head is kept.
    pub fn new(stream: Stream, limit: usize) -> Self {
        let now = Instant::now();
        let shared = Rc::new(RefCell::new(Shared {
            inbound: Inbound::new(limit),
            output: BytesMut::new(),
            mid_packet: false,
            deferred: BytesMut::new(),
            keep_alive: Duration::ZERO,
            pings: 0,
            drained_at: now,
            failure: None,
            news: false,
            pump: None,
            owner: None,
        }));
        let pump = Pump { stream, blocked: false, sent_at: now, heard_at: now, pinged_at: None };
        Self { pump: spawn_local(pump.run(Rc::clone(&shared))), shared }
    }

    /// Pings after this much silence in either direction, and gives up after as much again. Zero turns that off.
    pub fn set_keep_alive(&self, interval: Duration) {
        self.stir().keep_alive = interval;
    }

    /// The buffer to put packets in. All that is put there before the owner next waits goes out in one write.
    pub fn output(&self) -> RefMut<'_, BytesMut> {
        RefMut::map(self.stir(), |shared| &mut shared.output)
    }

    pub fn has_room(&self) -> bool {
        self.shared.borrow().output.len() < WRITE_AHEAD
    }

    pub fn set_mid_packet(&self, mid_packet: bool) {
        let shared = &mut *self.shared.borrow_mut();
        shared.mid_packet = mid_packet;
        shared.output.extend_from_slice(&shared.deferred);
        shared.deferred.clear();
    }

    pub fn is_mid_packet(&self) -> bool {
        self.shared.borrow().mid_packet
    }

    /// Like [`Self::output`], for a packet that must not land inside one that is being written.
    pub fn after_packet(&self) -> RefMut<'_, BytesMut> {
        RefMut::map(self.stir(), |shared| if shared.mid_packet { &mut shared.deferred } else { &mut shared.output })
    }

    /// Sends a ping, and returns what [`Self::pongs`] will have reached when the broker has answered it.
    pub fn ping(&self) -> u64 {
        let mut shared = self.stir();
        shared.ping();
        shared.pings
    }

    pub fn has_failed(&self) -> bool {
        self.shared.borrow().failure.is_some()
    }

    pub fn pongs(&self) -> u64 {
        self.shared.borrow().inbound.pongs
    }

    pub fn drained_at(&self) -> Instant {
        self.shared.borrow().drained_at
    }

    /// The next packet if it has arrived. A failure is reported after the packets that came before it.
    pub fn next_frame(&self) -> Result<Option<Frame>> {
        let mut shared = self.shared.borrow_mut();
        let frame = shared.inbound.next_frame()?;
        if frame.is_none() {
            shared.failure.clone().map_or(Ok(()), Err)?;
        }
        Ok(frame)
    }

    /// Waits until bytes have come or gone, or the connection has failed.
    pub async fn changed(&self) {
        poll_fn(|context| {
            let mut shared = self.shared.borrow_mut();
            if std::mem::take(&mut shared.news) || shared.failure.is_some() {
                return Poll::Ready(());
            }
            shared.owner = Some(context.waker().clone());
            // The packets taken since the last wait may have made room to read.
            wake(&mut shared.pump);
            Poll::Pending
        })
        .await;
    }

    /// Waits until bytes have gone, for an owner that takes no packets just now.
    pub async fn sent(&self) -> Result<()> {
        self.changed().await;
        self.shared.borrow().failure.clone().map_or(Ok(()), Err)
    }

    pub async fn frame(&self) -> Result<Frame> {
        loop {
            match self.next_frame()? {
                Some(frame) => return Ok(frame),
                None => self.changed().await,
            }
        }
    }

    /// Sends what is buffered and a DISCONNECT, which withdraws the last will.
    pub async fn close(&self) {
        if self.is_mid_packet() {
            return;
        }
        self.output().extend_from_slice(&packet::DISCONNECT);
        // Closing with unread input would reset the connection, and the broker might never read our last packets.
        _ = timeout(FAREWELL, async { while self.frame().await.is_ok() {} }).await;
    }

    fn stir(&self) -> RefMut<'_, Shared> {
        let mut shared = self.shared.borrow_mut();
        wake(&mut shared.pump);
        shared
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.pump.abort();
    }
}

impl Shared {
    fn ping(&mut self) {
        self.output.extend_from_slice(&packet::PINGREQ);
        self.pings += 1;
    }
}

struct Pump {
    stream: Stream,
    /// The socket had no room for the last write.
    blocked: bool,
    sent_at: Instant,
    heard_at: Instant,
    /// When the ping was sent, if nothing has been heard since.
    pinged_at: Option<Instant>,
}

impl Pump {
    async fn run(mut self, shared: Rc<RefCell<Shared>>) {
        // Traffic only moves the next ping further off, so the timer is set again only when it fires.
        let mut timer = pin!(sleep_until(Instant::now()));
        let failure = poll_fn(|context| {
            let shared = &mut *shared.borrow_mut();
            shared.pump = Some(context.waker().clone());
            // Reading comes first, so that the broker's last words are seen before a write fails.
            let mut outcome = self.read(context, shared);
            while outcome.is_ok() && !shared.keep_alive.is_zero() && timer.as_mut().poll(context).is_ready() {
                outcome = self.keep_alive(shared).map(|due| timer.as_mut().reset(due));
            }
            let outcome = outcome.and_then(|()| self.write(context, shared));
            if shared.news || outcome.is_err() {
                wake(&mut shared.owner);
            }
            outcome.err().map_or(Poll::Pending, Poll::Ready)
        })
        .await;
        shared.borrow_mut().failure = Some(failure);
    }

    fn read(&mut self, context: &mut Context<'_>, shared: &mut Shared) -> Result<()> {
        while let Some(room) = shared.inbound.room() {
            let Poll::Ready(length) = poll_read_buf(Pin::new(&mut self.stream), context, room)? else { break };
            if length == 0 {
                return Err(Error::Closed);
            }
            self.hear();
            shared.inbound.take_pongs();
            shared.news = true;
        }
        Ok(())
    }

    fn write(&mut self, context: &mut Context<'_>, shared: &mut Shared) -> Result<()> {
        if self.blocked || !shared.output.is_empty() {
            self.blocked = self.poll_write(context, shared)?.is_pending();
        }
        Ok(())
    }

    fn poll_write(&mut self, context: &mut Context<'_>, shared: &mut Shared) -> Poll<Result<()>> {
        while !shared.output.is_empty() {
            if ready!(poll_write_buf(Pin::new(&mut self.stream), context, &mut shared.output))? == 0 {
                return Poll::Ready(Err(Error::Closed));
            }
            self.sent_at = Instant::now();
            shared.news = true;
            if self.blocked {
                // Only a living peer makes room, and a long upload may hear nothing else from it.
                self.hear();
                shared.drained_at = self.sent_at;
            }
        }
        Pin::new(&mut self.stream).poll_flush(context).map_err(Error::from)
    }

    fn hear(&mut self) {
        self.heard_at = Instant::now();
        self.pinged_at = None;
    }

    /// Pings or gives up if it is time to, and returns when to look again.
    fn keep_alive(&mut self, shared: &mut Shared) -> Result<Instant> {
        let (now, interval) = (Instant::now(), shared.keep_alive);
        if shared.inbound.room().is_none() {
            // The answer cannot reach us while we hold back.
            self.hear();
        }
        let due = self.pinged_at.unwrap_or(self.sent_at.min(self.heard_at)) + interval;
        if now < due {
            return Ok(due);
        }
        if self.pinged_at.is_some() {
            return Err(Error::Silent { awaited: "answer to a ping", patience: interval });
        }
        if !shared.mid_packet {
            shared.ping();
            self.pinged_at = Some(now);
        }
        // The ping goes out a moment from now; the margin lets the next one be due when the timer fires.
        Ok(now + interval + interval / 64)
    }
}
