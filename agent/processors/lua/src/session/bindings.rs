//! The session, flow files and the state manager, as a script sees them.

use mlua::{AnyUserData, FromLua, Lua, LuaString, ObjectLike, Table, UserData, UserDataMethods, Value};
use parking_lot::Mutex;
use weir_api::{ContentWriter, Item};

use super::transaction::{Fate, FlowFile, StateMap, Transaction};
use crate::engine::{Engine, attribute_table, nested};
use crate::streams::{InputStream, OutputStream, of_disk};

const MAX_STATE_SIZE: usize = 1024 * 1024;

/// Gives the script the global `session`, and its context a state manager.
pub fn install(engine: &Engine) -> mlua::Result<()> {
    engine.context.set("getStateManager", engine.lua.create_function(|_, ()| Ok(StateManager))?)?;
    engine.lua.globals().set("session", ScriptSession)
}

/// `work` must not call the script.
fn with_transaction<T>(lua: &Lua, work: impl FnOnce(&mut Transaction) -> mlua::Result<T>) -> mlua::Result<T> {
    let outside = || mlua::Error::runtime("the session and the state can be used only while the flow runs");
    work(&mut *lua.app_data_mut().ok_or_else(outside)?)
}

pub fn with_item<T>(lua: &Lua, file: &FlowFile, work: impl FnOnce(&mut Item) -> mlua::Result<T>) -> mlua::Result<T> {
    with_transaction(lua, |transaction| transaction.change(file, work)?)
}

impl FromLua for FlowFile {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        let file = value.as_userdata().and_then(|object| object.borrow::<Self>().ok()).map(|file| *file);
        file.ok_or_else(|| mlua::Error::runtime(format!("a flow file is expected, not {}", value.type_name())))
    }
}

/// Sets an attribute if `is_wanted` agrees, which is told whether it exists.
fn set_if(
    lua: &Lua,
    file: &FlowFile,
    (name, value): (LuaString, LuaString),
    is_wanted: fn(bool) -> bool,
) -> mlua::Result<bool> {
    let (name, value) = (name.to_str()?, value.to_str()?);
    with_item(lua, file, |item| Ok(is_wanted(item.get(&name).is_some()).then(|| item.set(&name, &*value)).is_some()))
}

impl UserData for FlowFile {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("getAttribute", |lua, file, name: LuaString| {
            let absent = with_transaction(lua, |transaction| Ok((!transaction.gives_nil_for_absent).then_some("")))?;
            with_item(lua, file, |item| lua.pack(item.get(&name.to_str()?).as_deref().or(absent)))
        });
        methods.add_method("getAttributes", |lua, file, ()| with_item(lua, file, |item| attribute_table(lua, item)));
        methods.add_method("getSize", |lua, file, ()| with_item(lua, file, |item| Ok(item.len())));
        methods.add_method("setAttribute", |lua, file, pair| set_if(lua, file, pair, |_| true));
        methods.add_method("addAttribute", |lua, file, pair| set_if(lua, file, pair, |exists| !exists));
        methods.add_method("updateAttribute", |lua, file, pair| set_if(lua, file, pair, |exists| exists));
        methods.add_method("removeAttribute", |lua, file, name: LuaString| {
            let name = name.to_str()?;
            with_item(lua, file, |item| Ok(item.get(&name).is_some().then(|| item.remove(&name)).is_some()))
        });
    }
}

struct ScriptSession;

impl UserData for ScriptSession {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("get", |lua, _, ()| with_transaction(lua, |transaction| Ok(transaction.take())));
        methods.add_method("create", |lua, _, parent: Option<FlowFile>| {
            let child = parent.map(|parent| with_item(lua, &parent, |item| Ok(item.child()))).transpose()?;
            with_transaction(lua, |transaction| transaction.create(child.unwrap_or_default()))
        });
        methods.add_method("clone", |lua, _, file: FlowFile| {
            let copy = with_item(lua, &file, |item| Ok(item.duplicate()))?;
            with_transaction(lua, |transaction| transaction.create(copy))
        });
        methods.add_method("putAttribute", |lua, _, (file, name, value): (FlowFile, _, _)| {
            set_if(lua, &file, (name, value), |_| true).map(|_| file)
        });
        methods.add_method("read", |lua, _, (file, callback)| read(lua, &file, callback));
        methods.add_method("write", |lua, _, (file, callback)| write(lua, &file, callback).map(|()| file));
        methods.add_method("transfer", |lua, _, (file, relationship)| transfer(lua, &file, &relationship));
        methods.add_method("remove", |lua, _, file| with_transaction(lua, |it| it.decide(&file, Fate::Removed)));
    }
}

fn transfer(lua: &Lua, file: &FlowFile, relationship: &LuaString) -> mlua::Result<()> {
    with_transaction(lua, |transaction| match transaction.routes.iter().find(|(name, _)| relationship == name) {
        Some(&(_, route)) => transaction.decide(file, Fate::Transferred(route)),
        None => Err(mlua::Error::runtime(format!("there is no relationship `{}`", relationship.display()))),
    })
}

fn read(lua: &Lua, file: &FlowFile, callback: Value) -> mlua::Result<()> {
    let stream =
        with_transaction(lua, |it| InputStream::new(&it.change(file, |item| item.content())?, it.memory_limit))?;
    process::<InputStream>(callback, &lua.create_userdata(stream)?).map(drop)
}

fn write(lua: &Lua, file: &FlowFile, callback: Value) -> mlua::Result<()> {
    let writer = with_transaction(lua, |transaction| Ok(transaction.contents.writer()))?;
    let stream = lua.create_userdata(OutputStream(Mutex::new(writer), u64::MAX))?;
    let content =
        process::<OutputStream<ContentWriter>>(callback, &stream)?.0.into_inner().finish().map_err(of_disk)?;
    with_transaction(lua, |transaction| transaction.change(file, |item| item.set_content(content)))
}

/// Lends a stream to a function, or to a table's `process`, and takes it back.
fn process<S: 'static>(callback: Value, stream: &AnyUserData) -> mlua::Result<S> {
    let outcome = nested(|| match callback {
        Value::Function(function) => function.call::<Value>(stream),
        Value::Table(object) => object.call_method("process", stream),
        other => Err(mlua::Error::runtime(format!("a callback is expected, not {}", other.type_name()))),
    });
    let stream = stream.take();
    if outcome?.as_i64().is_some_and(i64::is_negative) {
        return Err(mlua::Error::runtime("the callback returned a negative count"));
    }
    stream
}

struct StateManager;

impl UserData for StateManager {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("get", |lua, _, ()| {
            with_transaction(lua, |it| Ok(it.new_state.as_ref().or(it.state.as_ref()).cloned()))
        });
        methods.add_method("set", |lua, _, table: Table| {
            let (mut state, mut size) = (StateMap::new(), 0);
            table.for_each(|key: String, value: String| {
                size += key.len() + value.len();
                state.insert(key, value);
                if size > MAX_STATE_SIZE {
                    Err(mlua::Error::runtime("the state may have at most 1 MiB"))
                } else {
                    Ok(())
                }
            })?;
            with_transaction(lua, |transaction| {
                transaction.new_state = Some(state);
                Ok(true)
            })
        });
    }
}
