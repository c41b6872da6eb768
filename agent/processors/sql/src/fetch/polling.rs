//! Runs a query on the timer, and passes on any number of items in flat memory.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_api::host::Replay;
use weir_api::prelude::*;

pub trait Poll: Send + 'static {
    /// Makes all the items of one run, beside the actors.
    fn gather(&mut self, parts: &mut Parts) -> Result<()>;

    /// Whether a commit may end after this many of the items. It may always end after all.
    fn can_pause(&self, _passed: u64) -> bool {
        true
    }

    /// Brings the state up to that point.
    fn note(&mut self, _passed: u64) {}
}

pub struct Polling {
    poll: Arc<Mutex<dyn Poll>>,
    contents: Contents,
    /// Items that wait in a file, and how many went before them.
    rest: Option<(Replay, u64)>,
}

impl Polling {
    pub fn task(poll: impl Poll, setup: &Setup<'_>) -> Task {
        Task::source(Self { poll: Arc::new(Mutex::new(poll)), contents: setup.contents(), rest: None })
    }
}

impl Source for Polling {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        const DOING: &str = "cannot read the result back";
        let (mut replay, mut passed) = match self.rest.take() {
            Some(rest) => rest,
            None => {
                let (poll, mut parts) = (Arc::clone(&self.poll), Parts::new(self.contents.clone()));
                let gathering = blocking(move || poll.lock().gather(&mut parts).map(|()| parts));
                // The state has not moved, so a long query need not delay a stop.
                let Some(parts) = intake.stopping().run_until_cancelled_owned(gathering).await else {
                    return Ok(Progress::CaughtUp);
                };
                let mut parts = parts.map_err(Error::unavailable)?;
                let count = parts.len();
                if parts.drain(|item, route| intake.push(item, route)).is_some() {
                    self.poll.lock().note(count);
                    return Ok(Progress::CaughtUp);
                }
                (parts.replay().or_unavailable(DOING)?, 0)
            }
        };
        let mut poll = self.poll.lock();
        while let Some((item, route)) = replay.next().transpose().or_unavailable(DOING)? {
            intake.push(item, route);
            passed += 1;
            if intake.is_full() && poll.can_pause(passed) {
                poll.note(passed);
                self.rest = Some((replay, passed));
                return Ok(Progress::More);
            }
        }
        poll.note(passed);
        Ok(Progress::CaughtUp)
    }
}
