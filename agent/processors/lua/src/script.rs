//! The properties that every scripted component has, and the interpreter that is started from them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mlua::{Function, Lua, ObjectLike, Table};
use parking_lot::Mutex;
use weir_api::prelude::*;

use crate::engine::{Engine, Purpose};

const LEAST_MEMORY: u64 = 1024 * 1024;

#[derive(Properties)]
pub struct ScriptProperties {
    /// Only `lua` is accepted.
    #[property(alias = "Script Language", default = "Groovy", native_default = "lua", cpp_default = "python")]
    script_engine: String,
    /// The file with the script. It is read when the flow is loaded.
    #[property(expand)]
    script_file: Option<PathBuf>,
    /// The script itself, in place of a file.
    #[property]
    script_body: Option<String>,
    /// Directories and files, separated by commas, in which `require` finds modules.
    #[property(expand)]
    module_directory: Vec<PathBuf>,
    /// How long one call of the script may take, such as for one item or one record. Not in NiFi.
    #[property(default = "30 sec")]
    time_limit: Duration,
    /// The memory that the script may use. Not in NiFi.
    #[property(default = "32 MB")]
    memory_limit: Size,
    /// A setting for the script, which reads it with `context:getProperty(name)`.
    #[property(dynamic)]
    settings: Dynamic<Expr>,
}

pub struct Script {
    pub source: String,
    /// Stands before the line number in errors.
    pub title: String,
    pub module_path: String,
    pub time_limit: Duration,
    pub memory_limit: usize,
    pub settings: Dynamic<Expr>,
    pub component: String,
    pub dialect: Dialect,
    /// The property that holds the source.
    property: &'static str,
}

impl ScriptProperties {
    /// Checks the syntax and runs nothing.
    pub fn compile(self, setup: &Setup<'_>) -> Result<Arc<Script>> {
        self.compile_as(setup, |source| source)
    }

    /// For a script that is the body of a function of these variables, or only the expression that it returns.
    pub fn compile_body(self, variables: &str, setup: &Setup<'_>) -> Result<Arc<Script>> {
        self.compile_as(setup, |source| {
            let expression = format!("local {variables} = ...; return {source}");
            if check_syntax(&expression, "").is_ok() {
                expression
            } else {
                format!("local {variables} = ...; {source}")
            }
        })
    }

    fn compile_as(self, setup: &Setup<'_>, frame: impl FnOnce(String) -> String) -> Result<Arc<Script>> {
        if !self.script_engine.trim().eq_ignore_ascii_case("lua") {
            let advice = format!(
                "{} scripts cannot run here. Rewrite the script in Lua and set `Script Engine` to `lua` (see \
                 docs/scripting.md), or replace it with a processor such as UpdateAttribute, ReplaceText or UpdateRecord",
                self.script_engine
            );
            return Err(Error::property("Script Engine", advice));
        } else if self.time_limit.is_zero() {
            return Err(Error::property("Time Limit", "it must be more than zero"));
        } else if self.memory_limit.0 < LEAST_MEMORY {
            return Err(Error::property("Memory Limit", "it must be at least 1 MB"));
        }
        let (property, title, source) = match (self.script_file, self.script_body.filter(|body| !body.is_empty())) {
            (None, Some(body)) => ("Script Body", "script".to_owned(), body),
            (Some(path), None) => ("Script File", path.display().to_string(), read(&path).or_blame("Script File")?),
            _ => return Err(Error::property("Script Body", "give either this or `Script File`")),
        };
        let source = frame(source);
        check_syntax(&source, &title).or_blame(property)?;
        let patterns: Result<Vec<_>> = self.module_directory.into_iter().map(module_pattern).collect();
        Ok(Arc::new(Script {
            source,
            title,
            module_path: patterns.or_blame("Module Directory")?.join(";"),
            time_limit: self.time_limit,
            memory_limit: self.memory_limit.as_usize(),
            settings: self.settings,
            component: setup.name().to_owned(),
            dialect: setup.dialect(),
            property,
        }))
    }
}

fn read(path: &Path) -> Result<String> {
    let text = weir_api::policy::read_to_string(path).or_invalid(path.display())?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(if text.starts_with("#!") { format!("--{text}") } else { text.to_owned() })
}

fn check_syntax(source: &str, title: &str) -> Result<(), String> {
    match Lua::new().load(source).set_name(format!("@{title}")).set_mode(mlua::chunk::ChunkMode::Text).into_function() {
        Ok(_) => Ok(()),
        Err(mlua::Error::SyntaxError { message, .. }) => Err(format!("it is not valid Lua: {message}")),
        Err(other) => Err(other.to_string()),
    }
}

/// A file stands for its directory.
fn module_pattern(path: PathBuf) -> Result<String> {
    let is_directory = std::fs::metadata(&path).or_invalid(path.display())?.is_dir();
    let directory = path.parent().filter(|_| !is_directory).unwrap_or(&path);
    Ok(format!("{};{}", directory.join("?.lua").display(), directory.join("?/init.lua").display()))
}

impl Script {
    /// Runs the script once, unable to change files, to learn about the table that it puts in the variable `name`.
    pub fn inspect<T>(self: &Arc<Self>, name: &str, ask: impl FnOnce(&Lua, Table) -> mlua::Result<T>) -> Result<T> {
        let inspect = |engine: Engine| engine.call(|| ask(&engine.lua, define(&engine, name)?));
        Engine::new(self, Purpose::Inspecting).and_then(inspect).or_blame(self.property)
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::property(self.property, cause)
    }
}

/// Runs the script, and returns the table that it puts in the variable `name`.
pub fn define(engine: &Engine, name: &str) -> mlua::Result<Table> {
    engine.chunk.call::<()>(())?;
    let object = engine.lua.globals().get::<Option<Table>>(name).ok().flatten();
    object.ok_or_else(|| mlua::Error::runtime(format!("the script must set the global `{name}` to a table")))
}

pub fn method(object: &Table, name: &str) -> mlua::Result<Function> {
    let function = object.get::<Option<Function>>(name)?;
    function.ok_or_else(|| mlua::Error::runtime(format!("the script's table lacks the function `{name}`")))
}

pub fn call_if_defined<R: mlua::FromLua>(
    object: &Table,
    name: &str,
    arguments: impl mlua::IntoLuaMulti,
) -> mlua::Result<Option<R>> {
    if object.contains_key(name)? { object.call_method(name, arguments) } else { Ok(None) }
}

/// An interpreter that starts when it is first needed, and anew after it has run into a limit.
pub struct Interpreter {
    pub script: Arc<Script>,
    current: Mutex<Option<Arc<Engine>>>,
}

impl Interpreter {
    pub fn new(script: Arc<Script>) -> Self {
        Self { script, current: Mutex::default() }
    }

    pub fn engine(&self) -> Result<Arc<Engine>> {
        self.engine_after(|_| Ok(()))
    }

    /// `prepare` runs first in a new one.
    pub fn engine_after(&self, prepare: impl FnOnce(&Engine) -> mlua::Result<()>) -> Result<Arc<Engine>> {
        let mut current = self.current.lock();
        if let Some(engine) = current.take().filter(|engine| !engine.is_spent()) {
            return Ok(Arc::clone(current.insert(engine)));
        }
        let engine = Engine::new(&self.script, Purpose::Running)?;
        engine.call(|| prepare(&engine))?;
        Ok(Arc::clone(current.insert(Arc::new(engine))))
    }

    /// For a service: the table in the variable `name`, after its `onEnabled`. A service that cannot start is no item's
    /// fault, so they wait.
    pub fn service(&self, name: &str) -> Result<(Arc<Engine>, Table)> {
        let enable =
            |engine: &Engine| call_if_defined::<mlua::Value>(&define(engine, name)?, "onEnabled", &engine.context);
        let engine = self.engine_after(|engine| enable(engine).map(drop)).or_unavailable("the script cannot start")?;
        engine.call(|| engine.lua.globals().get(name)).map(|object| (Arc::clone(&engine), object))
    }
}
