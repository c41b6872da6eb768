//! Triggers a script: for each input, or without inputs on its schedule.

use std::sync::Arc;
use std::time::Instant;

use mlua::{Function, ObjectLike, Table, Value};
use parking_lot::Mutex;
use weir_api::ErrorKind;
use weir_api::prelude::*;

use super::bindings;
use super::transaction::{Decision, STATE_KEY, Transaction};
use crate::engine::Engine;
use crate::script::{Interpreter, Script, call_if_defined, define};

const BATCH: usize = 64;
/// What is decided goes on after about this long, without waiting for the rest of the batch.
const SLICE: Duration = Duration::from_millis(50);

/// What is called for each trigger.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    /// The global `onTrigger`, or without one the whole script.
    Function,
    /// The `onTrigger` of the global `processor`.
    Method,
}

pub struct Trigger {
    interpreter: Interpreter,
    entry: Entry,
    transaction: Transaction,
}

impl Trigger {
    /// `routes` has the names that the script uses.
    pub fn task(script: Arc<Script>, entry: Entry, routes: Vec<(String, Route)>, setup: &Setup<'_>) -> Result<Task> {
        let transaction = Transaction::new(routes, script.memory_limit, setup)?;
        let trigger = Arc::new(Mutex::new(Self { interpreter: Interpreter::new(script), entry, transaction }));
        let runner = Runner { trigger, state: setup.state(), dialect: setup.dialect() };
        Ok(if setup.has_input() { Task::worker(runner) } else { Task::source(runner) })
    }

    fn run_slice(&mut self) -> Vec<Decision> {
        let (start, mut decisions) = (Instant::now(), Vec::new());
        while !self.transaction.inputs.is_empty() && (decisions.is_empty() || start.elapsed() < SLICE) {
            let waiting = self.transaction.inputs.len();
            let fault = match self.run_once(&mut decisions) {
                Ok(()) if self.transaction.inputs.len() < waiting => continue,
                Ok(()) => Error::unavailable("the script has an input, and did not call `session:get()`"),
                Err(error) => Error::unavailable(error),
            };
            // The script never saw this item, so it is not to blame.
            decisions.extend(self.transaction.inputs.pop_front().map(|input| Decision::Fail(input, fault)));
        }
        decisions
    }

    fn run_once(&mut self, decisions: &mut Vec<Decision>) -> Result<()> {
        let routes = &self.transaction.routes;
        let engine = self.interpreter.engine_after(|engine| {
            for (name, _) in routes {
                engine.lua.globals().set(format!("REL_{}", name.to_uppercase()), name.as_str())?;
            }
            bindings::install(engine)
        })?;
        engine.lua.set_app_data(std::mem::take(&mut self.transaction));
        let outcome = engine.call(|| self.call(&engine));
        self.transaction = engine.lua.remove_app_data().expect("it was just lent");
        self.transaction.end_trigger(outcome, decisions)
    }

    fn call(&self, engine: &Engine) -> mlua::Result<()> {
        let (lua, globals) = (&engine.lua, engine.lua.globals());
        if self.entry == Entry::Method {
            let processor = match lua.named_registry_value::<Option<Table>>("processor")? {
                Some(started) => started,
                None => start_processor(engine)?,
            };
            return processor.call_method("onTrigger", (&engine.context, globals.get::<Value>("session")?));
        }
        let on_trigger = || globals.raw_get::<Option<Function>>("onTrigger");
        if self.interpreter.script.dialect == Dialect::Cpp || on_trigger()?.is_none() {
            engine.chunk.call::<()>(())?;
        }
        on_trigger()?.map_or(Ok(()), |function| function.call((&engine.context, globals.get::<Value>("session")?)))
    }
}

fn start_processor(engine: &Engine) -> mlua::Result<Table> {
    let processor = define(engine, "processor")?;
    for name in ["initialize", "onScheduled"] {
        call_if_defined::<Value>(&processor, name, &engine.context)?;
    }
    engine.lua.set_named_registry_value("processor", &processor).map(|()| processor)
}

struct Runner {
    trigger: Arc<Mutex<Trigger>>,
    state: State,
    dialect: Dialect,
}

impl Runner {
    /// Afterwards the script's state waits for the next commit.
    async fn beside_the_actors<T: Send + 'static>(&self, work: impl FnOnce(&mut Trigger) -> T + Send + 'static) -> T {
        let trigger = Arc::clone(&self.trigger);
        let result = blocking(move || work(&mut trigger.lock())).await;
        if let Some(state) = &self.trigger.lock().transaction.state {
            self.state.set(STATE_KEY, state);
        }
        result
    }
}

impl Worker for Runner {
    async fn work(&mut self, session: &mut Session) -> Result<()> {
        self.trigger.lock().transaction.inputs.extend(session.take(BATCH));
        while !self.trigger.lock().transaction.inputs.is_empty() {
            for decision in self.beside_the_actors(Trigger::run_slice).await {
                match decision {
                    Decision::Send(item, route) => session.send(item, route),
                    Decision::Consume(input) => session.consume(input),
                    Decision::Discard(input) => session.discard(input, "removed by a script"),
                    Decision::Fail(input, error)
                        if self.dialect == Dialect::Native && error.kind() == ErrorKind::Invalid =>
                    {
                        session.fail(input, error);
                    }
                    // NiFi and MiNiFi roll back, so their flows often drop `failure` without meaning to lose these.
                    Decision::Fail(input, error) => {
                        session.report(error);
                        session.penalize(input);
                    }
                }
            }
            session.commit();
        }
        Ok(())
    }
}

impl Source for Runner {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        let run = |trigger: &mut Trigger| {
            let mut decisions = Vec::new();
            trigger.run_once(&mut decisions).map(|()| decisions)
        };
        for decision in self.beside_the_actors(run).await.map_err(Error::unavailable)? {
            if let Decision::Send(item, route) = decision {
                intake.push(item, route);
            }
        }
        Ok(Progress::CaughtUp)
    }
}
