use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use uuid::Uuid;
use weir_api::prelude::*;
use weir_http::{Headers, StatusCode};
use weir_processors_http::time_limit;

pub(crate) const CONTEXT_ID: &str = "http.context.identifier";

/// Keeps the requests that `HandleHttpRequest` has taken in until `HandleHttpResponse` answers them.
#[derive(Service)]
pub struct StandardHttpContextMap {
    /// The most requests that wait for an answer. Further ones get 503.
    #[property(default = "5000")]
    maximum_outstanding_requests: NonZeroUsize,
    /// A request that the flow has not answered by then gets 503.
    #[property(default = "1 min")]
    request_expiration: Duration,
}

impl Provide for StandardHttpContextMap {
    type Service = Contexts;

    fn provide(self, _: &mut Setup<'_>) -> Result<Contexts> {
        Ok(Contexts {
            capacity: self.maximum_outstanding_requests.get(),
            expiration: time_limit(self.request_expiration, "Request Expiration")?,
            run: fastrand::u64(..),
            waiting: Mutex::default(),
        })
    }
}

/// The requests that wait for their answers.
pub struct Contexts {
    capacity: usize,
    pub(crate) expiration: Duration,
    /// The first half of each id, which tells this run's requests from those before a restart.
    run: u64,
    waiting: Mutex<BTreeMap<u64, oneshot::Sender<Answer>>>,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: Headers,
    pub body: Content,
}

/// A request's place among the waiting, until it is dropped.
pub(crate) struct Place<'a> {
    contexts: &'a Contexts,
    number: u64,
    pub answer: oneshot::Receiver<Answer>,
}

pub(crate) enum Handover {
    Done,
    /// The request was answered before, has expired, or has lost its client.
    TooLate,
    OfEarlierRun,
}

impl Contexts {
    pub(crate) fn enter(&self) -> Option<Place<'_>> {
        let mut waiting = self.waiting.lock();
        (waiting.len() < self.capacity).then(|| {
            let (number, (sender, answer)) = (fastrand::u64(..), oneshot::channel());
            waiting.insert(number, sender);
            Place { contexts: self, number, answer }
        })
    }

    pub(crate) fn answer(&self, id: Uuid, answer: Answer) -> Handover {
        let (run, number) = id.as_u64_pair();
        if run != self.run {
            return Handover::OfEarlierRun;
        }
        let request = self.waiting.lock().remove(&number);
        if request.is_some_and(|request| request.send(answer).is_ok()) { Handover::Done } else { Handover::TooLate }
    }
}

impl Place<'_> {
    pub fn id(&self) -> Uuid {
        Uuid::from_u64_pair(self.contexts.run, self.number)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.contexts.waiting.lock().remove(&self.number);
    }
}
