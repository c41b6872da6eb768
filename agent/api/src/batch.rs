//! What a sink delivers, and its verdict on each item.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::host::Step;
use crate::{Error, ErrorKind, Item, Route};

/// After this long a batch ends early, so that on a slow link an alarm does not wait behind it.
const TIME_SLICE: Duration = Duration::from_millis(200);

/// Items to deliver, in order: `while let Some(item) = batch.next()`.
///
/// It stops yielding items when its time is up, when the agent is stopping, and after any failure that is not
/// the item's own. Items left without a verdict stay queued, in order. A clone is the same batch, and may be
/// moved into [`blocking`](crate::blocking). Verdicts take effect while the sink is still at work.
#[derive(Clone)]
pub struct Batch(Arc<Mutex<Inner>>);

struct Inner {
    waiting: VecDeque<Item>,
    /// Set when the first item is taken.
    deadline: Option<Instant>,
    stopping: CancellationToken,
    verdicts: Vec<Step>,
}

impl Batch {
    #[doc(hidden)]
    pub fn new(items: Vec<Item>, stopping: CancellationToken) -> Self {
        Self(Arc::new(Mutex::new(Inner { waiting: items.into(), deadline: None, stopping, verdicts: Vec::new() })))
    }

    #[doc(hidden)]
    pub fn take_verdicts(&self) -> Vec<Step> {
        std::mem::take(&mut self.0.lock().verdicts)
    }

    #[allow(clippy::should_implement_trait, reason = "a `for` loop would borrow the batch that takes the verdicts")]
    pub fn next(&self) -> Option<Item> {
        let mut inner = self.0.lock();
        let now = Instant::now();
        let in_time = now < *inner.deadline.get_or_insert(now + TIME_SLICE);
        (in_time && !inner.stopping.is_cancelled()).then(|| inner.waiting.pop_front())?
    }

    /// All that is left, for a sink that sends a batch in one request.
    pub fn rest(&self) -> Vec<Item> {
        std::mem::take(&mut self.0.lock().waiting).into()
    }

    /// The destination has the item. It goes on to `route`, with any attributes that the sink added.
    pub fn delivered(&self, item: Item, route: Route) {
        self.0.lock().verdicts.push(Step::Deliver(item, route));
    }

    /// [`delivered`](Self::delivered), for all the items of one request.
    pub fn all_delivered(&self, items: impl IntoIterator<Item = Item>, route: Route) {
        self.0.lock().verdicts.extend(items.into_iter().map(|item| Step::Deliver(item, route)));
    }

    /// The item was not delivered. The engine acts on the kind of the error.
    pub fn failed(&self, item: Item, error: Error) {
        let mut inner = self.0.lock();
        if error.kind() != ErrorKind::Invalid {
            inner.waiting.clear();
        }
        inner.verdicts.push(Step::Fail(item, error));
    }

    /// Sends a new item, such as a response. Call it before the verdict on the input that it came from.
    pub fn emit(&self, item: Item, route: Route) {
        self.0.lock().verdicts.push(Step::Send(item, route));
    }
}
