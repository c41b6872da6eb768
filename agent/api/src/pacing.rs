//! For a worker that decides when and where items may go on.

use crate::{Route, Session};

/// What an output takes before one of its connections is at its limit. It is full if either is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vacancy {
    pub items: u64,
    pub bytes: u64,
}

impl Vacancy {
    pub fn is_full(self) -> bool {
        self.items == 0 || self.bytes == 0
    }
}

impl Session {
    /// As of the last commit. See [`Worker::picks_outputs`](crate::Worker::picks_outputs).
    pub fn vacancy(&self, route: Route) -> Vacancy {
        self.host.vacancy(route)
    }

    /// Commits, and returns the inputs without a decision to the front of their queues.
    pub fn put_back_rest(&mut self) {
        self.commit();
        self.host.put_back();
    }

    /// Waits for `future`, or returns `None` once the processor is told to stop.
    pub async fn unless_stopping<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        self.host.stopping().run_until_cancelled(future).await
    }
}
