//! ExecuteScript.

use weir_api::prelude::*;

use crate::script::ScriptProperties;
use crate::session::{Entry, Trigger};

/// Runs a Lua script for each input, or without an input on its schedule.
///
/// The script defines `onTrigger(context, session)`, as in MiNiFi C++. See [Scripting](../scripting.md).
#[derive(Processor)]
#[processor(input = optional, serial)]
#[route(success, "What the script transfers to `REL_SUCCESS`.")]
#[route(
    failure,
    "What it transfers to `REL_FAILURE`. In a native flow also the unchanged input of a trigger that fails."
)]
#[route(original, "What it transfers to `REL_ORIGINAL`.", only = cpp)]
#[difference(
    java = "The script runs once to define `onTrigger`. The input of a trigger that fails is penalized and tried again.",
    cpp = "The whole script runs again before each trigger. The input of a trigger that fails is penalized and tried again."
)]
pub struct ExecuteScript {
    #[property(flatten)]
    script: ScriptProperties,
}

impl Build for ExecuteScript {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        let mut routes = vec![("success".to_owned(), Self::SUCCESS), ("failure".to_owned(), Self::FAILURE)];
        routes.extend((setup.dialect() == Dialect::Cpp).then(|| ("original".to_owned(), Self::ORIGINAL)));
        Trigger::task(self.script.compile(setup)?, Entry::Function, routes, setup)
    }
}
