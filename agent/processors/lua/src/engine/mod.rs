//! One Lua interpreter, with its limits and what every script sees.

mod clock;
mod matcher;
mod patterns;
mod values;

use std::cell::Cell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use mlua::chunk::ChunkMode;
use mlua::{Function, HookTriggers, Lua, LuaString, Table, Variadic, VmState};
use parking_lot::Mutex;
use weir_api::policy::{self, Access};
use weir_api::{Error, ErrorKind, NoAttributes, Result, Subject};

use self::clock::Clock;
use self::values::Tables;
pub use self::values::{Exchange, into_record};
use crate::script::Script;
use crate::session;

const INSTRUCTIONS_PER_CHECK: u32 = 1000;
const MAX_NESTING: u32 = 24;
/// Inspecting holds up the loading of the flow.
const INSPECTION_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Running,
    /// As `weir check` does, which must change nothing.
    Inspecting,
}

pub struct Engine {
    pub lua: Lua,
    /// The script, compiled.
    pub chunk: Function,
    pub context: Table,
    tables: Tables,
    clock: Arc<Clock>,
    memory_limit: usize,
    /// Tasks that share a service take turns.
    turn: Mutex<()>,
    is_spent: AtomicBool,
}

/// Why a script may not use a file, if it may not.
fn refusal(path: &[u8], writes: bool) -> Option<String> {
    // The C library stops at a zero byte.
    let path = OsStr::from_bytes(path.split(|&byte| byte == 0).next()?);
    policy::check(path.as_ref(), if writes { Access::Write } else { Access::Read }).err().map(|it| it.to_string())
}

impl Engine {
    pub fn new(script: &Arc<Script>, purpose: Purpose) -> Result<Self> {
        Self::assemble(script, purpose).map_err(|error| Error::fatal(cause_of(&error)))
    }

    fn assemble(script: &Arc<Script>, purpose: Purpose) -> mlua::Result<Self> {
        let (lua, is_inspecting) = (Lua::new(), purpose == Purpose::Inspecting);
        let limit = if is_inspecting { script.time_limit.min(INSPECTION_LIMIT) } else { script.time_limit };
        let clock = Arc::new(Clock::new(limit));
        let (for_hook, for_library) = (Arc::clone(&clock), Arc::clone(&clock));
        let check_time = lua.create_function(move |_, ()| for_library.check())?;
        let refusal = lua.create_function(|_, (path, writes): (mlua::BString, bool)| Ok(refusal(&path, writes)))?;
        let variable = lua.create_function(|_, name: String| Ok(policy::variable(&name)))?;
        let sandbox = lua.load(include_str!("sandbox.lua")).set_name("=sandbox");
        sandbox.call::<()>((check_time, script.module_path.as_str(), is_inspecting, refusal, variable))?;
        patterns::install(&lua, &clock, script.memory_limit)?;
        install_log(&lua, &script.component)?;
        let (tables, context) = (Tables::install(&lua)?, context(&lua, Arc::clone(script))?);
        lua.globals().set("context", &context)?;
        let chunk = lua.load(&script.source).set_name(format!("@{}", script.title));
        let chunk = chunk.set_mode(ChunkMode::Text).into_function()?;
        lua.set_memory_limit(script.memory_limit)?;
        let triggers = HookTriggers::new().every_nth_instruction(INSTRUCTIONS_PER_CHECK);
        lua.set_global_hook(triggers, move |_, _| for_hook.check().map(|()| VmState::Continue))?;
        let (turn, is_spent) = Default::default();
        Ok(Self { lua, chunk, context, tables, clock, memory_limit: script.memory_limit, turn, is_spent })
    }

    /// Runs `work`, which calls the script, under the time limit. A fault of the script is an invalid item.
    pub fn call<T>(&self, work: impl FnOnce() -> mlua::Result<T>) -> Result<T> {
        let _turn = self.turn.lock();
        self.clock.restart();
        work().map_err(|error| {
            let is_memory = |cause: &(dyn std::error::Error + 'static)| {
                matches!(cause.downcast_ref(), Some(mlua::Error::MemoryError(_)))
            };
            let is_out_of_memory = error.chain().any(is_memory);
            self.is_spent.fetch_or(is_out_of_memory || self.clock.has_run_out(), Relaxed);
            if is_out_of_memory {
                return Error::invalid("the script needs more memory than its Memory Limit");
            }
            let own = error.chain().find_map(|cause| cause.downcast_ref::<Error>());
            Error::new(own.map_or(ErrorKind::Invalid, Error::kind), cause_of(&error))
        })
    }

    /// Whether it ran into a limit, which may have left its variables in any state.
    pub fn is_spent(&self) -> bool {
        self.is_spent.load(Relaxed)
    }

    pub fn memory_limit(&self) -> usize {
        self.memory_limit
    }

    /// Carries records into the script and back, within one [`call`](Self::call).
    pub fn exchange(&self) -> Exchange<'_> {
        Exchange::new(&self.lua, &self.tables, self.memory_limit)
    }
}

/// Runs `work`, which calls back into the script. Lua's own bound on such calls is too high for the stack of a thread.
pub fn nested<T>(work: impl FnOnce() -> mlua::Result<T>) -> mlua::Result<T> {
    thread_local! {
        static DEPTH: Cell<u32> = const { Cell::new(0) };
    }
    let depth = DEPTH.get();
    if depth == MAX_NESTING {
        return Err(mlua::Error::runtime(format!("callbacks nest more than {MAX_NESTING} deep")));
    }
    DEPTH.set(depth + 1);
    let result = work();
    DEPTH.set(depth);
    result
}

/// For memory that is used on a script's behalf.
pub fn out_of_memory() -> mlua::Error {
    mlua::Error::MemoryError("not enough memory".to_owned())
}

pub fn attribute_table(lua: &Lua, item: &dyn Subject) -> mlua::Result<Table> {
    let (table, mut outcome) = (lua.create_table()?, Ok(()));
    item.for_each_attribute(&mut |name, value| {
        if outcome.is_ok() {
            outcome = table.raw_set(name, value);
        }
    });
    outcome.map(|()| table)
}

/// The message without the trace of calls, of which only the script's line is kept.
fn cause_of(error: &mlua::Error) -> String {
    let text = error.to_string();
    let (message, trace) = text.split_once("\nstack traceback:").unwrap_or((&text, ""));
    let message = message.trim_start_matches("runtime error: ");
    let places = trace.lines().filter_map(|line| Some(line.trim().split_once(": in ")?.0));
    let mut own = places.filter(|place| !["[C]", "sandbox:", "records:"].iter().any(|ours| place.starts_with(ours)));
    match own.next().filter(|_| matches!(error, mlua::Error::CallbackError { .. })) {
        Some(place) => format!("{place}: {message:.500}"),
        None => format!("{message:.500}"),
    }
}

fn install_log(lua: &Lua, component: &str) -> mlua::Result<()> {
    let writer = |level: log::Level, skipped: usize| {
        let component = component.to_owned();
        lua.create_function(move |_, values: Variadic<mlua::Value>| {
            if log::log_enabled!(target: &component, level) {
                let texts: Vec<_> = nested(|| values.iter().skip(skipped).map(mlua::Value::to_string).collect())?;
                log::log!(target: &component, level, "{:.2000}", texts.join(" "));
            }
            Ok(())
        })
    };
    let logger = lua.create_table()?;
    for level in log::Level::iter() {
        logger.set(level.as_str().to_lowercase(), writer(level, 1)?)?;
    }
    lua.globals().set("print", writer(log::Level::Info, 0)?)?;
    lua.globals().set("log", logger)
}

fn context(lua: &Lua, script: Arc<Script>) -> mlua::Result<Table> {
    let (context, name) = (lua.create_table()?, script.component.clone());
    let property = move |lua: &Lua, (_, name, subject): (Table, LuaString, mlua::Value)| {
        let Some((_, setting)) = script.settings.iter().find(|(known, _)| name == *known) else { return Ok(None) };
        let text = |item: &dyn Subject| setting.text(item).map(String::from).map_err(mlua::Error::external);
        match subject {
            mlua::Value::Nil => text(&NoAttributes),
            flow_file => session::with_item(lua, &lua.unpack(flow_file)?, |item| text(item)),
        }
        .map(Some)
    };
    context.set("getProperty", lua.create_function(property)?)?;
    context.set("getName", lua.create_function(move |_, ()| Ok(name.clone()))?)?;
    Ok(context)
}
