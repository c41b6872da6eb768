//! InvokeScriptedProcessor.

use weir_api::normalize;
use weir_api::prelude::*;

use crate::script::{ScriptProperties, call_if_defined, method};
use crate::session::{Entry, Trigger};

/// Runs a processor that is written in Lua, names its own relationships and checks its own settings.
///
/// The script sets the global `processor` to a table. See [Scripting](../scripting.md#invokescriptedprocessor).
#[derive(Processor)]
#[processor(input = optional, serial)]
#[route(failure, "What the script transfers to it. In a native flow also the unchanged input of a trigger that fails.")]
pub struct InvokeScriptedProcessor {
    #[property(flatten)]
    script: ScriptProperties,
}

impl Build for InvokeScriptedProcessor {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let script = self.script.compile(setup)?;
        let (names, problems) = script.inspect("processor", |lua, processor| {
            method(&processor, "onTrigger")?;
            let names: Option<Vec<String>> = call_if_defined(&processor, "getRelationships", ())?;
            let context: mlua::Value = lua.globals().get("context")?;
            Ok((names, call_if_defined::<Vec<String>>(&processor, "validate", context)?.unwrap_or_default()))
        })?;
        if !problems.is_empty() {
            return Err(script.fault(problems.join("; ")));
        }
        let mut routes = Vec::<(String, Route)>::new();
        for name in names.unwrap_or_else(|| vec!["success".to_owned(), "failure".to_owned()]) {
            if routes.iter().any(|(known, _)| normalize(known) == normalize(&name)) {
                return Err(script.fault(format!("it names the relationship `{name}` twice")));
            }
            let route = if normalize(&name) == "failure" { Self::FAILURE } else { setup.add_route(&name) };
            routes.push((name, route));
        }
        if setup.dialect() != Dialect::Native && routes.iter().all(|&(_, route)| route != Self::FAILURE) {
            setup.remove_route(Self::FAILURE);
        }
        Trigger::task(script, Entry::Method, routes, setup)
    }
}
