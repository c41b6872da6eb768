//! One actor for each processor. It supervises the processor's tasks; the items stay with the queues.

use std::any::Any;
use std::cell::Cell;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, Message, WrapFuture};
use futures_util::FutureExt;
use tokio::sync::mpsc;
use weir_api::host::Host;
use weir_api::{Error, Result};

use crate::agent::BLOCKING_THREAD_NAME;
use crate::drivers::{self, backoff::Backoff};
use crate::host::TaskHost;
use crate::kernel::Crash;

/// The pause between the steps of the search for an item that crashes its processor.
const HUNT_PAUSE: Duration = Duration::from_millis(5);

thread_local! {
    static IS_SUPERVISED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic here and now would be caught and reported as a processor's fault. A panic hook asks this.
pub fn is_supervised() -> bool {
    // A blocking call hands its panic to the processor that awaits it.
    IS_SUPERVISED.get() || std::thread::current().name() == Some(BLOCKING_THREAD_NAME)
}

pub struct ProcessorActor {
    tasks: Vec<(Arc<TaskHost>, Backoff)>,
    running: usize,
    /// The agent knows that everything has ended when the last clone of this is dropped.
    alive: mpsc::Sender<()>,
}

/// The tasks have been told to stop; those that have not after this long are dropped.
pub struct StopWithin(pub Duration);

impl Message for StopWithin {
    type Result = ();
}

impl ProcessorActor {
    pub fn new(hosts: Vec<Arc<TaskHost>>, alive: mpsc::Sender<()>) -> Self {
        Self { tasks: hosts.into_iter().map(|host| (host, Backoff::default())).collect(), running: 0, alive }
    }

    fn launch(&mut self, task: usize, context: &mut Context<Self>) {
        let (host, alive) = (Arc::clone(&self.tasks[task].0), self.alive.clone());
        self.running += 1;
        let run = async move {
            let _alive = alive;
            // Nothing that a panic leaves half done is used again: the processor is built anew.
            let mut run = pin!(AssertUnwindSafe(drivers::run(host)).catch_unwind());
            std::future::poll_fn(|context| {
                IS_SUPERVISED.set(true);
                let poll = run.as_mut().poll(context);
                IS_SUPERVISED.set(false);
                poll
            })
            .await
        };
        context.spawn(run.into_actor(self).map(move |outcome, actor, context| actor.ended(task, outcome, context)));
    }

    fn ended(&mut self, task: usize, outcome: std::thread::Result<Result<()>>, context: &mut Context<Self>) {
        self.running -= 1;
        let (host, backoff) = &mut self.tasks[task];
        let failure = match outcome {
            Ok(Ok(())) => None,
            Ok(Err(error)) => Some((host.crashed(None), error)),
            Err(panic) => {
                let message = panic_message(&*panic);
                Some((host.crashed(Some(message)), Error::fatal(format!("crashed and is restarted: {message}"))))
            }
        };
        if let Some((_, error)) = &failure {
            host.stalled(error);
        }
        match failure {
            Some((crash, error)) if !host.stopping().is_cancelled() => {
                let pause = if crash == Crash::Narrowed { HUNT_PAUSE } else { backoff.after(host, &error) };
                context.run_later(pause, move |actor, context| actor.launch(task, context));
            }
            _ if self.running == 0 => context.stop(),
            _ => {}
        }
    }
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<&str>().copied();
    text.or_else(|| panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("a panic without a message")
}

impl Actor for ProcessorActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        (0..self.tasks.len()).for_each(|task| self.launch(task, context));
    }
}

impl Handler<StopWithin> for ProcessorActor {
    type Result = ();

    fn handle(&mut self, StopWithin(limit): StopWithin, context: &mut Context<Self>) {
        if self.running == 0 || limit.is_zero() {
            context.stop();
        } else {
            context.run_later(limit, |_, context| context.stop());
        }
    }
}
