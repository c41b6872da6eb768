//! ScriptedLookupService and SimpleScriptedLookupService.

use std::sync::Arc;

use mlua::{Function, Table};
use weir_api::Subject;
use weir_api::prelude::*;
use weir_record::{Entries, Lookup, LookupService, Record, Value};

use crate::engine::{Engine, attribute_table};
use crate::script::{Interpreter, ScriptProperties, call_if_defined, method};

const NAME: &str = "lookupService";

/// Answers look-ups with a Lua script, which may give any value.
///
/// The script sets the global `lookupService` to a table. See [Scripting](../scripting.md#lookup-services).
#[derive(Service)]
pub struct ScriptedLookupService {
    #[property(flatten)]
    script: ScriptProperties,
}

/// Answers look-ups with a Lua script, and gives its answers as text.
///
/// The script sets the global `lookupService` to a table. See [Scripting](../scripting.md#lookup-services).
#[derive(Service)]
pub struct SimpleScriptedLookupService {
    #[property(flatten)]
    script: ScriptProperties,
}

impl Provide for ScriptedLookupService {
    type Service = LookupService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<LookupService> {
        service(self.script, |value| value, setup)
    }
}

impl Provide for SimpleScriptedLookupService {
    type Service = LookupService;

    fn provide(self, setup: &mut Setup<'_>) -> Result<LookupService> {
        service(self.script, |value| value.to_text().as_ref().into(), setup)
    }
}

fn service(script: ScriptProperties, convert: fn(Value) -> Value, setup: &Setup<'_>) -> Result<LookupService> {
    let script = script.compile(setup)?;
    let keys = script
        .inspect(NAME, |_, object| method(&object, "lookup").and(call_if_defined(&object, "getRequiredKeys", ())))?;
    let keys = keys.unwrap_or_else(|| vec!["key".to_owned()]);
    Ok(Box::new(ScriptLookup { interpreter: Interpreter::new(script), keys, convert }))
}

struct ScriptLookup {
    interpreter: Interpreter,
    keys: Vec<String>,
    convert: fn(Value) -> Value,
}

impl Lookup for ScriptLookup {
    fn required_keys(&self) -> Vec<String> {
        self.keys.clone()
    }

    fn entries(&self, _contents: &Contents) -> Result<Arc<dyn Entries>> {
        let (engine, object) = self.interpreter.service(NAME)?;
        let lookup = engine.call(|| method(&object, "lookup"))?;
        let signature = lookup.info();
        let wants_attributes = signature.is_vararg || signature.num_params > 2;
        Ok(Arc::new(Answers { object, lookup, wants_attributes, convert: self.convert, engine }))
    }

    fn is_slow(&self) -> bool {
        true
    }
}

struct Answers {
    object: Table,
    lookup: Function,
    wants_attributes: bool,
    convert: fn(Value) -> Value,
    engine: Arc<Engine>,
}

impl Entries for Answers {
    fn find(&self, coordinates: &Record, item: &dyn Subject) -> Result<Option<Value>> {
        let answer = self.engine.call(|| {
            let attributes = self.wants_attributes.then(|| attribute_table(&self.engine.lua, item)).transpose()?;
            let mut exchange = self.engine.exchange();
            let coordinates = exchange.send(coordinates)?;
            exchange.receive(&self.lookup.call((&self.object, &coordinates, attributes))?)
        })?;
        Ok((!answer.is_null()).then(|| (self.convert)(answer)))
    }
}
