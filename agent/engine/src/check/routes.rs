//! A processor's outputs, and the names that they answer to.

use weir_api::host::{Blueprint, Built};
use weir_api::{Descriptor, Role, Task};
use weir_flow::{Dialect, advice, normalize};

use crate::plan::{Output, Target};

pub struct Routes {
    descriptor: &'static Descriptor,
    /// The declared routes, then the added ones.
    pub all: Vec<RouteState>,
    /// False if the processor could not be built, so that its added routes are a guess.
    pub are_certain: bool,
}

pub struct RouteState {
    pub output: Output,
    /// Whether these settings, in this dialect, send anything this way.
    pub is_used: bool,
    /// Whether a connection starts here, even one that leads nowhere.
    pub is_connected: bool,
}

impl Routes {
    pub fn new(blueprint: &Blueprint, built: Option<&Built<Task>>) -> Self {
        let Blueprint { descriptor, dialect, .. } = *blueprint;
        let state = |name: &str, role, is_used| RouteState {
            output: Output { name: name.to_owned(), role, target: Target::Unwired },
            is_used,
            is_connected: false,
        };
        let declared = descriptor.routes.iter().zip(0..).map(|(route, index)| {
            let exists =
                route.only.is_none_or(|only| only == dialect || (only, dialect) == (Dialect::Java, Dialect::Native));
            let is_unused = built.is_some_and(|built| built.unused_routes.iter().any(|unused| unused.0 == index));
            state(route.name, route.role, exists && !is_unused)
        });
        let added: Vec<_> = match built {
            Some(built) => built.added_routes.iter().map(|name| state(name, Role::Main, true)).collect(),
            None => blueprint.dynamic.iter().map(|(name, _)| state(name, Role::Main, false)).collect(),
        };
        Self { descriptor, all: declared.chain(added).collect(), are_certain: built.is_some() }
    }

    /// The routes that a name stands for: several where another agent has one relationship for them all.
    pub fn named(&self, written: &str) -> Result<Vec<usize>, String> {
        let declared = self.descriptor.routes;
        let mut added = declared.len()..self.all.len();
        let name = |index: usize| self.all[index].output.name.as_str();
        let mut found = Vec::from_iter(added.clone().find(|&index| name(index) == written));
        if found.is_empty() {
            found.extend((0..declared.len()).filter(|&index| declared[index].answers_to(written)));
        }
        if found.is_empty() {
            found.extend(added.find(|&index| normalize(name(index)) == normalize(written)));
        }
        if found.is_empty() {
            let names = self.all.iter().filter(|route| route.is_used).map(|route| route.output.name.as_str());
            let advice = advice(written, names, "`weir catalog` lists the outputs of each type");
            return Err(format!("{} has no output `{written}`; {advice}", self.descriptor.name));
        }
        Ok(found)
    }

    /// What the processor's bare name stands for: its one main output, or else the one for delivered items.
    pub fn main(&self, processor: &str) -> Result<Vec<usize>, String> {
        let with_role = |role| -> Vec<_> {
            (0..self.all.len())
                .filter(|&index| self.all[index].is_used && self.all[index].output.role == role)
                .collect()
        };
        let candidates = [Role::Main, Role::Done].map(with_role).into_iter().find(|it| !it.is_empty());
        match candidates.unwrap_or_default() {
            one if one.len() == 1 => Ok(one),
            none if none.is_empty() => Err(format!("`{processor}` has no main output; name one as `{processor}.NAME`")),
            several => {
                let names = several.iter().map(|&index| format!("`{processor}.{}`", self.all[index].output.name));
                Err(format!("`{processor}` has several outputs; choose from {}", names.collect::<Vec<_>>().join(", ")))
            }
        }
    }
}
