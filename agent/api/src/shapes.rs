//! The shapes that a processor can take. None of them sees an actor, a queue or the store.
//!
//! All run on an actor's thread, which they share with the rest of the flow: anything that may take more than a
//! few milliseconds goes through [`blocking`].

#![allow(async_fn_in_trait, reason = "a processor stays on one thread, so its futures need not be `Send`")]

use std::future::pending;
use std::time::Instant;

use futures_util::future::LocalBoxFuture;

use crate::{Batch, Intake, Item, Parts, Result, Route, Session};

/// Changes one item and picks its route.
///
/// After an error the changes are forgotten. For an item with large content the engine calls `apply` on a
/// blocking thread, so it may stream for as long as it needs.
pub trait Transform: Send + 'static {
    fn apply(&mut self, item: &mut Item) -> Result<Route>;

    /// Whether even a small item may take long, as with a script or a remote look-up, and needs that thread.
    /// It is asked before each item.
    fn is_slow(&self) -> bool {
        false
    }
}

/// Makes any number of new items from one.
///
/// The parts go on only after `split` has succeeded, so a bad input leaves nothing behind. Threads and errors are
/// as for a [`Transform`].
pub trait Splitter: Send + 'static {
    /// Returns the route of the input, or `None` if it lives on in its parts alone.
    fn split(&mut self, input: &mut Item, parts: &mut Parts) -> Result<Option<Route>>;

    fn is_slow(&self) -> bool {
        false
    }
}

/// Whether a source has more to fetch right now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    More,
    CaughtUp,
}

/// Pulls data in when the flow has room for it.
pub trait Source: 'static {
    /// Whether the source runs on its timer. If not, it runs whenever [`changed`](Self::changed) returns.
    fn polls(&self) -> bool {
        true
    }

    /// Pushes about one batch. What was pushed is committed afterwards, even with an error.
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress>;

    /// Waits until there may be something new. It must be safe to cancel. The engine also calls it in a loop
    /// while the source is held back, so that it can keep track of what it will have to read.
    async fn changed(&mut self) -> Result<()> {
        pending().await
    }
}

/// Takes in what others push: a server or a subscriber.
pub trait Listener: 'static {
    /// Binds or connects, calls [`Intake::ready`], and serves until [`Intake::stopping`] is cancelled. After an
    /// error it is called again, with back-off. Keep connections in a `FuturesUnordered` or a `JoinSet` (passing
    /// on its panics), so that they are supervised and end with the listener.
    async fn listen(&mut self, intake: Intake) -> Result<()>;
}

/// Delivers items to the outside. Reconnecting, retrying and backing off are the engine's job.
pub trait Sink: 'static {
    /// A connection, or `()`. It is made when there is something to send, and dropped after an `Err`.
    type Link: 'static;

    /// The most items that one batch should have.
    fn batch_size(&self) -> usize {
        1024
    }

    async fn connect(&mut self) -> Result<Self::Link>;

    /// Gives each item that it takes a verdict. `Err` means that the link is broken.
    async fn deliver(&mut self, link: &mut Self::Link, batch: &Batch) -> Result<()>;

    /// Whether something waits for the verdicts so far to be safe, such as deleting a file that was fetched.
    /// It is asked at the start and after each batch.
    fn has_follow_up(&self) -> bool {
        false
    }

    /// Does that, once the verdicts and the state are in a synced checkpoint. After an error it is called again, with
    /// back-off, and no batch comes in between.
    async fn follow_up(&mut self, _link: &mut Self::Link) -> Result<()> {
        Ok(())
    }

    /// Keeps the link alive between batches, and returns when it has ended. It must be safe to cancel.
    async fn idle(&mut self, _link: &mut Self::Link) -> Result<()> {
        pending().await
    }

    /// Says goodbye at a clean stop.
    async fn close(&mut self, _link: Self::Link) {}
}

/// Anything else: many inputs to one output, or inputs kept for later.
pub trait Worker: 'static {
    /// Runs when input waits, at the [`deadline`](Self::deadline), and when held items should be flushed.
    /// After `Ok` the session is committed. After `Err` the worker is rebuilt, and all that it took or held is
    /// back in its queue.
    async fn work(&mut self, session: &mut Session) -> Result<()>;

    /// When to run even without input.
    fn deadline(&self) -> Option<Instant> {
        None
    }

    /// Returns when there is another reason to run. It must be safe to cancel.
    async fn changed(&mut self) {
        pending().await
    }

    /// Whether it sends only to outputs with a [`vacancy`](Session::vacancy), and so may run while others are full.
    fn picks_outputs(&self) -> bool {
        false
    }
}

/// Runs blocking work beside the actors. A panic in it is a panic of the calling processor.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(weir_meter::carry(work)).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this future.
        Err(Err(_)) => pending().await,
    }
}

/// A built processor, in one of the shapes.
pub struct Task(#[doc(hidden)] pub Shape);

pub enum Shape {
    Transform(Box<dyn Transform>),
    Splitter(Box<dyn Splitter>),
    Source(Box<dyn AnySource>),
    Listener(Box<dyn AnyListener>),
    Sink(Box<dyn AnySink>),
    Worker(Box<dyn AnyWorker>),
}

impl Task {
    pub fn transform(transform: impl Transform) -> Self {
        Self(Shape::Transform(Box::new(transform)))
    }

    pub fn splitter(splitter: impl Splitter) -> Self {
        Self(Shape::Splitter(Box::new(splitter)))
    }

    pub fn source(source: impl Source) -> Self {
        Self(Shape::Source(Box::new(source)))
    }

    pub fn listener(listener: impl Listener) -> Self {
        Self(Shape::Listener(Box::new(listener)))
    }

    pub fn sink(sink: impl Sink) -> Self {
        Self(Shape::Sink(Box::new(Linked { sink, link: None })))
    }

    pub fn worker(worker: impl Worker) -> Self {
        Self(Shape::Worker(Box::new(worker)))
    }
}

// The same shapes as trait objects, which `async fn` does not allow.

pub trait AnySource {
    fn polls(&self) -> bool;
    fn fetch<'a>(&'a mut self, intake: &'a mut Intake) -> LocalBoxFuture<'a, Result<Progress>>;
    fn changed(&mut self) -> LocalBoxFuture<'_, Result<()>>;
}

impl<T: Source> AnySource for T {
    fn polls(&self) -> bool {
        Source::polls(self)
    }

    fn fetch<'a>(&'a mut self, intake: &'a mut Intake) -> LocalBoxFuture<'a, Result<Progress>> {
        Box::pin(Source::fetch(self, intake))
    }

    fn changed(&mut self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(Source::changed(self))
    }
}

pub trait AnyListener {
    fn listen(&mut self, intake: Intake) -> LocalBoxFuture<'_, Result<()>>;
}

impl<T: Listener> AnyListener for T {
    fn listen(&mut self, intake: Intake) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(Listener::listen(self, intake))
    }
}

pub trait AnyWorker {
    fn work<'a>(&'a mut self, session: &'a mut Session) -> LocalBoxFuture<'a, Result<()>>;
    fn deadline(&self) -> Option<Instant>;
    fn changed(&mut self) -> LocalBoxFuture<'_, ()>;
    fn picks_outputs(&self) -> bool;
}

impl<T: Worker> AnyWorker for T {
    fn work<'a>(&'a mut self, session: &'a mut Session) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(Worker::work(self, session))
    }

    fn deadline(&self) -> Option<Instant> {
        Worker::deadline(self)
    }

    fn changed(&mut self) -> LocalBoxFuture<'_, ()> {
        Box::pin(Worker::changed(self))
    }

    fn picks_outputs(&self) -> bool {
        Worker::picks_outputs(self)
    }
}

pub trait AnySink {
    fn batch_size(&self) -> usize;
    /// Connects first if need be.
    fn deliver<'a>(&'a mut self, batch: &'a Batch) -> LocalBoxFuture<'a, Result<()>>;
    fn has_follow_up(&self) -> bool;
    fn follow_up(&mut self) -> LocalBoxFuture<'_, Result<()>>;
    /// Returns only when a link has ended.
    fn idle(&mut self) -> LocalBoxFuture<'_, Result<()>>;
    fn close(&mut self) -> LocalBoxFuture<'_, ()>;
}

struct Linked<S: Sink> {
    sink: S,
    link: Option<S::Link>,
}

impl<S: Sink> Linked<S> {
    /// Delivers a batch or, without one, follows up.
    fn with_link<'a>(&'a mut self, batch: Option<&'a Batch>) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let mut link = match self.link.take() {
                Some(link) => link,
                None => self.sink.connect().await?,
            };
            match batch {
                Some(batch) => self.sink.deliver(&mut link, batch).await?,
                None => self.sink.follow_up(&mut link).await?,
            }
            self.link = Some(link);
            Ok(())
        })
    }
}

impl<S: Sink> AnySink for Linked<S> {
    fn batch_size(&self) -> usize {
        self.sink.batch_size()
    }

    fn deliver<'a>(&'a mut self, batch: &'a Batch) -> LocalBoxFuture<'a, Result<()>> {
        self.with_link(Some(batch))
    }

    fn has_follow_up(&self) -> bool {
        self.sink.has_follow_up()
    }

    fn follow_up(&mut self) -> LocalBoxFuture<'_, Result<()>> {
        self.with_link(None)
    }

    fn idle(&mut self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let Some(link) = &mut self.link else { return pending().await };
            let ended = self.sink.idle(link).await;
            self.link = None;
            ended
        })
    }

    fn close(&mut self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            if let Some(link) = self.link.take() {
                self.sink.close(link).await;
            }
        })
    }
}
