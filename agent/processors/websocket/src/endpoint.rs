//! The endpoints that run and their sessions. They are global, because an item names its service only as text.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicU16;

use parking_lot::Mutex;
use tokio::sync::{RwLock, mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use weir_api::prelude::*;
use weir_websocket::Kind;

static ENDPOINTS: Mutex<Vec<Arc<Endpoint>>> = Mutex::new(Vec::new());

#[derive(Properties, Clone, Copy)]
pub(crate) struct Limits {
    /// A longer text message from a peer closes its session with code 1009.
    #[property(default = "64 kb")]
    pub max_text_message_size: Size,
    /// The same for a binary message. Large messages are streamed, so either limit may be any size.
    #[property(default = "64 kb")]
    pub max_binary_message_size: Size,
    /// A session is closed when its peer has sent nothing for this long. Zero is never.
    #[property(default = "0 sec")]
    pub idle_timeout: Duration,
}

/// How items and `PutWebSocket` name a service.
#[derive(Clone)]
pub(crate) struct ServiceName {
    pub id: String,
    name: String,
}

impl ServiceName {
    pub fn of(setup: &Setup<'_>) -> Self {
        Self { id: setup.id().to_owned(), name: setup.name().to_owned() }
    }
}

pub(crate) struct Routes {
    pub connected: Route,
    pub disconnected: Route,
    pub text: Route,
    pub binary: Route,
}

/// A `ListenWebSocket` or a `ConnectWebSocket`.
pub(crate) struct Endpoint {
    pub service: ServiceName,
    /// The path, or the client's id.
    pub id: String,
    pub is_client: bool,
    pub limits: Limits,
    pub routes: Routes,
    pub contents: Contents,
    pub intake: Mutex<Intake>,
    pub live: Live,
}

#[derive(Default)]
pub(crate) struct Live {
    pub sessions: Mutex<BTreeMap<String, Arc<Handle>>>,
    pub ending: CancellationToken,
    /// Each session holds it for reading, since another processor's task may be running the session.
    pub in_use: RwLock<()>,
}

/// The way to a session.
pub(crate) struct Handle {
    pub attributes: Attributes,
    /// Closed once the session has ended.
    pub jobs: mpsc::Sender<Job>,
    /// The code with which the peer closed, or 0.
    pub close_code: AtomicU16,
}

/// Messages to send. `done` is dropped unused if the session ends before the peer has confirmed them.
pub(crate) struct Job {
    pub messages: Vec<(Kind, Content)>,
    pub timeout: Duration,
    pub done: oneshot::Sender<()>,
}

/// Keeps an endpoint findable until it is dropped.
pub(crate) struct Registered(Arc<Endpoint>);

impl Endpoint {
    pub fn register(self) -> Result<Registered> {
        let mut all = ENDPOINTS.lock();
        if all.iter().any(|other| other.service.id == self.service.id && other.id == self.id) {
            return Err(Error::unavailable(format_args!("another processor has `{}` in this service", self.id)));
        }
        let endpoint = Arc::new(self);
        all.push(endpoint.clone());
        Ok(Registered(endpoint))
    }

    pub fn find(service: &str, id: &str) -> Option<Arc<Self>> {
        let is_named = |it: &&Arc<Self>| it.id == id && (it.service.id == service || it.service.name == service);
        ENDPOINTS.lock().iter().find(is_named).cloned()
    }
}

impl Registered {
    /// Runs `serving`, and ends the sessions when the processor is told to stop.
    pub async fn run(self, serving: impl Future<Output = Result<()>>) -> Result<()> {
        let stopping = self.intake.lock().stopping();
        let stop = async {
            stopping.cancelled().await;
            self.live.ending.cancel();
            drop(self.live.in_use.write().await);
            Ok(())
        };
        tokio::try_join!(serving, stop).map(drop)
    }
}

impl Deref for Registered {
    type Target = Arc<Endpoint>;

    fn deref(&self) -> &Arc<Endpoint> {
        &self.0
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        self.live.ending.cancel();
        ENDPOINTS.lock().retain(|other| !Arc::ptr_eq(other, &self.0));
    }
}
