//! Joins a source's work on files, which may block, to the actor that waits for them to change.

use std::future::pending;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::net::unix::pipe::Receiver;
use tokio::time::sleep_until;
use weir_api::{Result, blocking};

use crate::watch::Watcher;

/// Changes are gathered for this long, so that a program that writes line by line costs one read for many lines.
const GATHER: Duration = Duration::from_millis(10);
const LONGEST_GATHER: Duration = Duration::from_millis(500);

/// The part of a source that touches files.
pub trait Observer: Send + 'static {
    fn watcher(&self) -> &Watcher;

    /// Takes in the watcher's notices and whatever is due. Runs while the source is held back, too.
    fn look(&mut self);

    /// When to look although nothing changes.
    fn deadline(&self) -> Option<Instant>;
}

pub struct Vigil<T> {
    observer: Arc<Mutex<T>>,
    unregistered: Option<OwnedFd>,
    notices: Option<Receiver>,
    deadline: Option<Instant>,
    gather_until: Instant,
    /// Whether a change was announced and no work has followed, which means that the source is held back.
    unanswered: bool,
}

impl<T: Observer> Vigil<T> {
    pub fn new(observer: T) -> Result<Self> {
        let unregistered = observer.watcher().descriptor().map(OwnedFd::try_clone).transpose()?;
        let (observer, now) = (Arc::new(Mutex::new(observer)), Instant::now());
        Ok(Self { observer, unregistered, notices: None, deadline: Some(now), gather_until: now, unanswered: false })
    }

    /// Looks, then does `work`, beside the actors.
    pub async fn run<R: Send + 'static>(&mut self, work: impl FnOnce(&mut T) -> R + Send + 'static) -> R {
        let waiter = Arc::new(());
        let awaited = Arc::downgrade(&waiter);
        let observer = Arc::clone(&self.observer);
        let (result, deadline, effort) = blocking(move || {
            let mut observer = observer.lock();
            // A cancelled run may get its turn after the next one, and would take in notices that nobody acts on.
            awaited.upgrade()?;
            let start = Instant::now();
            observer.look();
            let effort = start.elapsed();
            Some((work(&mut observer), observer.deadline(), effort))
        })
        .await
        .expect("a run that is awaited is not cancelled");
        // A large directory that changes all the time is listed less often.
        self.gather_until = Instant::now() + (effort * 4).clamp(GATHER, LONGEST_GATHER);
        (self.deadline, self.unanswered) = (deadline, false);
        result
    }

    /// Waits until there may be work. It is safe to cancel.
    pub async fn changed(&mut self) -> Result<()> {
        if self.unanswered {
            self.run(|_| ()).await;
        }
        if let Some(descriptor) = self.unregistered.take() {
            self.notices = Some(Receiver::from_owned_fd_unchecked(descriptor)?);
        }
        sleep_until(self.gather_until.into()).await;
        let notice = async {
            let Some(notices) = &self.notices else { return pending().await };
            notices.readable().await?;
            // Only clears the readiness: the notices are read at the next look.
            let _ = notices.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
            io::Result::Ok(())
        };
        match self.deadline {
            Some(deadline) => tokio::time::timeout_at(deadline.into(), notice).await.unwrap_or(Ok(()))?,
            None => notice.await?,
        }
        self.unanswered = true;
        Ok(())
    }
}
