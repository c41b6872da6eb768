//! A transform on a thread of its own. Compiled schemas and paths cannot change threads, and need a deep stack.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};

use weir_api::prelude::*;

/// Only what is used of it takes memory.
const STACK: usize = 32 << 20;

type Answer = Result<Option<(Item, Route)>>;

pub struct Apart {
    items: Sender<Item>,
    answers: Receiver<Answer>,
    is_slow: bool,
}

/// The thread's end.
pub struct Desk {
    items: Receiver<Item>,
    answers: Sender<Answer>,
    is_ready: bool,
    is_closed: bool,
}

impl Apart {
    /// `shift` compiles, and then calls [`Desk::serve`] for as long as it likes. It is called again until the task
    /// ends. This returns once it first serves, or with its error.
    pub fn start(is_slow: bool, shift: impl Fn(&mut Desk) -> Result<()> + Send + 'static) -> Result<Task> {
        let ((items, inbox), (outbox, answers)) = (channel(), channel());
        let mut desk = Desk { items: inbox, answers: outbox, is_ready: false, is_closed: false };
        let work = move || {
            while !desk.is_closed {
                if let Err(error) = shift(&mut desk) {
                    _ = desk.answers.send(Err(error));
                    return;
                }
            }
        };
        std::thread::Builder::new().spawn(|| xslt2::run_on_large_stack(STACK, work)).map_err(Error::fatal)?;
        answers.recv().map_err(Error::fatal)??;
        Ok(Task::transform(Self { items, answers, is_slow }))
    }
}

impl Desk {
    /// Waits for an item and applies `apply` to it. False if the shift must end.
    pub fn serve(&mut self, apply: impl FnOnce(&mut Item) -> Result<Route>) -> bool {
        if !std::mem::replace(&mut self.is_ready, true) {
            _ = self.answers.send(Ok(None));
        }
        let Ok(mut item) = self.items.recv() else {
            self.is_closed = true;
            return false;
        };
        // An arena that reaches its limit panics.
        let outcome = catch_unwind(AssertUnwindSafe(|| apply(&mut item)));
        let is_sound = outcome.is_ok();
        let route =
            outcome.unwrap_or_else(|_| Err(Error::invalid("the XML library gave up, perhaps at its memory limit")));
        _ = self.answers.send(route.map(|route| Some((item, route))));
        is_sound
    }
}

impl Transform for Apart {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        _ = self.items.send(item.snapshot());
        let answer = self.answers.recv().unwrap_or(Ok(None))?;
        let (changed, route) = answer.ok_or_else(|| Error::fatal("its thread has ended"))?;
        item.set_all(changed.stored_attributes());
        item.set_content(changed.content());
        Ok(route)
    }

    fn is_slow(&self) -> bool {
        self.is_slow
    }
}
